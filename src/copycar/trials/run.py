"""A run: drive an episode, learn while the car is carried back, and test now and then."""

from __future__ import annotations

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from copycar import images
from copycar.cockpit import Cockpit
from copycar.core import CopycarError, Driver, End, Progress, Vehicle, no_progress
from copycar.files import StrPath, atomic, check_output
from copycar.learn import dqn_files
from copycar.learn.dqn import Explorer
from copycar.learn.dqn_memory import Verdict
from copycar.learn.dqn_recipes import RECIPES, Recipe, Reward
from copycar.learn.export import export
from copycar.learn.recipes import recipe_from
from copycar.model import SCRATCH, Model
from copycar.recordings import Recording, read, read_all
from copycar.trials.course import Course
from copycar.trials.journal import TEST_RUNS, Attempt, Journal
from copycar.trials.plot import chart_of, save_plot
from copycar.vehicles import VehicleOptions, open_vehicle

MOST_AUTO_EPISODES = 100
DEMONSTRATIONS_WORTH = 5  # episodes' updates, made before the car first moves
LEAST_LEARNING_S = 1.0  # before a go cuts it short; the rest is made up after the next episode
ENDINGS = {End.FINISHED: "finished", End.FAILED: "failed", End.TIMEOUT: "ran out of time", None: "was broken off"}


@dataclass(frozen=True)
class ReinforceResult:
    path: Path | None  # None if the run ended before anything was learnt
    folder: Path  # the recordings, the journal and the plot
    episodes: int
    episodes_to_solve: int | None
    interrupted: bool


@contextmanager
def at_the_page(cockpit: Cockpit) -> Iterator[None]:
    with cockpit.serve() as page:
        print(f"Open {page.link}", file=sys.stderr)
        yield


def reinforce(
    vehicle: str | Vehicle,
    output: StrPath,
    *,
    judge: str = "person",
    recipe: str | Recipe = "default",
    reward: Reward | None = None,
    start_from: StrPath | None = None,
    data: StrPath | Sequence[StrPath] = (),
    seed: int = 0,
    episodes: int | None = None,
    test_every: int = 5,
    test_part: str | None = None,
    seconds: float = 60.0,
    speed: float | None = None,
    weights: StrPath | None = None,
    attend: Callable[[Cockpit], AbstractContextManager[object]] = at_the_page,
    tell: Callable[[str], object] = lambda line: None,
    progress: Progress = no_progress,
) -> ReinforceResult:
    """Learns to drive a vehicle, named or entered, from a judge's keys. Given the same output again, it goes on.

    It ends when the test is solved, or after `episodes` in all if that is given. A person judges inside `attend`,
    which gives them the cockpit's keys. `tell` gets a line for each thing that happens.
    """
    check_output(output, ".onnx")
    if judge not in ("person", "auto"):
        raise CopycarError(f"There is no judge {judge!r}. Choose person or auto.")
    if seed < 0 or test_every < 1 or (episodes is not None and episodes < 1) or not 1 <= seconds < math.inf:
        raise CopycarError("--episodes, --test-every and --seconds must be 1 or more, and --seed 0 or more.")
    plan = recipe_from(RECIPES, recipe)
    plan = replace(plan, reward=reward or plan.reward)
    plan.earned(None, plan.value_scale)  # a faulty reward is found before the car moves
    with ExitStack() as stack:
        if isinstance(vehicle, str):
            vehicle = stack.enter_context(open_vehicle(vehicle, VehicleOptions(real_time=judge == "person")))
        settings = {
            "vehicle": vehicle.spec.name,
            "recipe": recipe.lower() if isinstance(recipe, str) else "custom",
            "seed": seed,
            "start": None if start_from is None else str(start_from),
        }
        journal = Journal(Path(output).with_name(f"{Path(output).stem}-run"), settings)
        course = Course(vehicle, judge == "auto", test_part, seconds, speed)
        run = Run(course, journal, plan, Path(output), speed, weights, tell, progress)
        stack.enter_context(dqn_files.fitting_threads(run.dqn))
        run.recall(data)
        interrupted = False
        try:
            with ExitStack() as attending:
                if judge == "person":
                    course.cockpit.stop()
                    attending.enter_context(attend(course.cockpit))
                run.go_on(episodes, test_every)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            path = run.write_up()
    return ReinforceResult(path, journal.folder, len(journal.episodes), journal.episodes_to_solve, interrupted)


class Run:
    """What to do next is always read off the journal, so going on after a break is the same as never stopping."""

    def __init__(
        self,
        course: Course,
        journal: Journal,
        recipe: Recipe,
        output: Path,
        speed: float | None,
        weights: StrPath | None,
        tell: Callable[[str], object],
        progress: Progress,
    ) -> None:
        self.course, self.journal, self.recipe, self.output, self.speed = course, journal, recipe, output, speed
        self.cockpit, self.spec, self.seed = course.cockpit, course.cockpit.vehicle.spec, journal.settings["seed"]
        self._tell, self._progress = tell, progress
        self._weights, self._tested, self._solved = (
            journal.folder / name for name in ("weights.safetensors", "latest.onnx", "solved.onnx")
        )
        start = journal.settings["start"] or SCRATCH
        journal.settings["start"] = start
        if journal.attempts and self._weights.exists():
            self.dqn = dqn_files.resume(self._weights, self.spec, recipe, self.seed)
        else:
            self.dqn = dqn_files.begin(self.spec, recipe, start, self.seed, speed, weights)
        self._last: Attempt | None = None  # which a late key still amends
        self._exported: tuple[int, Model] | None = None
        self._frames = np.zeros((1, self.spec.camera.height, self.spec.camera.width, 3), np.uint8)

    def recall(self, data: StrPath | Sequence[StrPath]) -> None:
        """Fills the replay memory from demonstrations and from the run's own recordings."""
        journal, camera = self.journal, self.spec.camera
        demonstrations = read_all(data or journal.data) if data or journal.data else []
        for number, recording in enumerate(demonstrations, 1):
            theirs = recording.spec.camera
            if not images.same_shape((theirs.width, theirs.height), (camera.width, camera.height)):
                raise CopycarError(
                    f"{recording.path} is from a {theirs.width}x{theirs.height} camera, and {self.spec.name} has one "
                    f"of {camera.width}x{camera.height}, another shape. Record the demonstrations with this vehicle."
                )
            self._remember(recording, Verdict())
            self._progress("reading", number / len(demonstrations))
        journal.data = [str(recording.path.resolve()) for recording in demonstrations]
        for attempt in journal.episodes:
            try:
                self._remember_attempt(attempt)
            except CopycarError as unreadable:
                if attempt.end:
                    self._tell(f"Episode {attempt.episode} is left out. {unreadable}")
                else:  # the power went before its first frame was kept
                    journal.attempts.remove(attempt)
        if journal.episodes:
            self._tell(f"Going on from episode {len(journal.episodes)}, kept in {journal.folder}.")
        if self.course.tests_where_it_learns:
            self._tell("There is no other part to test on, so the tests use the road that it learns on.")

    def go_on(self, episodes: int | None, test_every: int) -> None:
        def next_attempt() -> str | None:
            done, test = len(self.journal.episodes), self.journal.latest_test
            limit = episodes or (MOST_AUTO_EPISODES if self.course.auto else math.inf)
            due = done > 0 and (done % test_every == 0 or done >= limit)
            if (not test.decided) if test else due:
                return "test"
            return None if done >= limit or (self.journal.episodes_to_solve and not episodes) else "episode"

        while (kind := next_attempt()) and not self.cockpit.finished:
            if not (kind == "test" and self.journal.latest_test):  # all of a test's runs are by one model
                self._learn()
            driver = self._model() if kind == "test" else None
            if self._wait_for_go(kind):
                self._attempt(driver)

    def write_up(self) -> Path | None:
        """The output is the latest model, except that one which solved the test gives way only to another."""
        if self.journal.episodes:
            save_plot(self.journal, self.journal.folder / "distance.png")
        if self.journal.episodes_to_solve and self._solved.exists():
            return _copy(self._solved, self.output)
        return _copy(self._model().path, self.output) if self.dqn.updates else None

    def _learn(self) -> None:
        """Only ever while the car stands still."""
        dqn, journal = self.dqn, self.journal
        owed = self.recipe.updates * (len(journal.episodes) + DEMONSTRATIONS_WORTH * bool(journal.data)) - dqn.updates
        if owed <= 0 or not len(dqn.memory):
            return
        self._show("Learning…")
        began = time.monotonic()
        try:
            for done in range(1, owed + 1):
                dqn.update()
                self._progress("learning", done / owed)
                wanted_back = not (self.course.auto or self.cockpit.held) or self.cockpit.finished
                if wanted_back and time.monotonic() - began > LEAST_LEARNING_S:
                    break
        finally:
            journal.save()
            dqn_files.save(dqn, self._weights)

    def _wait_for_go(self, kind: str) -> bool:
        """False if the person has finished instead, or changed their verdict and so perhaps what comes next."""
        test = self.journal.latest_test
        what = f"episode {len(self.journal.episodes) + 1}"
        if kind == "test":
            what = f"test run {1 + len(test.runs) if test else 1} of up to {TEST_RUNS}"
        if self.course.auto:
            self.cockpit.release()
            return True
        part = "test" if kind == "test" else "training"
        place = "" if self.course.places_the_car else f" Put the car at the start of the {part} part."
        self._show(f"Ready for {what}.{place}")
        self._tell(f"Ready for {what}.{place}")
        while True:
            held = self.cockpit.held
            if self._amend():
                return False
            if not held or self.cockpit.finished:
                self._show(f"Driving {what}.")
                return not self.cockpit.finished
            time.sleep(0.02)

    def _amend(self) -> bool:
        """Whether a key pressed since the last attempt ended has changed its verdict."""
        if self._last is None:
            self.cockpit.presses()
            return False
        before = self._last.end
        if changed := self.course.hear(self._last) and self._last.end != before:
            self._settle(self._last)
        return changed

    def _attempt(self, model: Model | None) -> None:
        journal = self.journal
        rng = np.random.default_rng([self.seed, len(journal.attempts)])
        clueless = journal.settings["start"] == SCRATCH and not self.dqn.updates
        driver: Driver = model or Explorer(self.dqn, 1.0 if clueless else self.recipe.epsilon, rng, self.speed)
        attempt = journal.open_attempt(test=model is not None)
        if self.course.auto:
            self._progress("driving", 0.0)
        try:
            self.course.drive(attempt, driver, journal.folder / attempt.file, rng)
        finally:
            if not attempt.seconds:  # the car never moved
                journal.attempts.remove(attempt)
            journal.save()
        if self.course.auto:
            self._progress("driving", 1.0)
        if attempt.seconds:
            self._last = attempt
            self._settle(attempt)

    def _settle(self, attempt: Attempt) -> None:
        """Acts on a verdict, be it the first or a correction."""
        self.journal.save()
        reach = f"{attempt.seconds:.1f} s" + ("" if attempt.metres is None else f" and {attempt.metres:.1f} m")
        name = "A test run" if attempt.test else f"Episode {attempt.episode}"
        if not (attempt.test and self.course.auto):
            self._tell(f"{name} {ENDINGS[attempt.end]} after {reach}{', with help' if attempt.helped else ''}.")
        if not attempt.test:
            self._remember_attempt(attempt)
        elif (test := self.journal.latest_test) and test.decided:
            self._tell(f"Test after episode {test.episode}: passed {test.passes} of {len(test.runs)}.")
            if test.solved:
                _copy(self._model().path, self._solved)
            self.write_up()

    def _remember_attempt(self, attempt: Attempt) -> None:
        recording = read(self.journal.folder / attempt.file)
        attempt.seconds = attempt.seconds or len(recording) / self.spec.rate_hz
        self._remember(recording, Verdict(attempt.end, attempt.late_s), attempt.paces)

    def _remember(self, recording: Recording, verdict: Verdict, paces: Sequence[float | None] = ()) -> None:
        self.dqn.memory.remember(recording, verdict, self.speed or self.spec.cruise_speed, paces)
        if recording.spec.camera == self.spec.camera:
            with suppress(ValueError):  # none of its images can be read
                self._frames = recording.some_frames(16)

    def _model(self) -> Model:
        """Tests drive the model file itself, so what they find holds for what is written."""
        dqn = self.dqn
        if self._exported is None or self._exported[0] != dqn.updates:
            settings = self.journal.settings
            made = {
                "recipe": f"reinforce {settings['recipe']}",
                "seed": self.seed,
                "from": Path(settings["start"]).name,
            }
            made |= {"episodes": len(self.journal.episodes), "updates": dqn.updates}
            export(dqn.q, replace(dqn.info, made=made), self._tested, self._frames)
            self._exported = dqn.updates, Model(self._tested, self.speed)
        return self._exported[1]

    def _show(self, note: str) -> None:
        chart = chart_of(self.journal)
        chart.note = note
        self.cockpit.chart = chart


def _copy(source: Path, target: Path) -> Path:
    with atomic(target) as scratch:
        shutil.copyfile(source, scratch)
    return target
