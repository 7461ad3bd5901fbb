"""DAgger, gated by the teacher (Kelly et al., 2019): the model drives, and learns from each take-over."""

from __future__ import annotations

import itertools
import math
import shutil
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from copycar.cockpit.chart import Chart
from copycar.cockpit.controls import Mode
from copycar.cockpit.live import Cockpit
from copycar.cockpit.teacher import Corrector
from copycar.cockpit.worker import Worker
from copycar.core import CopycarError, Driver, End, Progress, Step, Vehicle, no_progress
from copycar.files import StrPath, atomic, check_output
from copycar.model import Model
from copycar.recordings import Recorder, read_all

FEWEST_STEPS, MOST_STEPS = 50, 300  # of training, a round; between them, one for each labelled frame
ROUND_S = 60.0  # of driving, after which a person's corrections are learnt without being asked
FEWEST_LABELS = 30
SAME_TAKEOVER_S = 1.5  # taps of a key closer than this are one correction
SHORTEST_RATED_S = 10.0


@dataclass
class Round:
    """How one model drove."""

    seconds: float = 0.0
    takeovers: int = 0

    @property
    def per_minute(self) -> float:
        return 60 * self.takeovers / max(self.seconds, SHORTEST_RATED_S)


class Coach:
    """A context manager. `run` coaches, and `cockpit.serve()` gives the page for a person to do it from.

    Each better model replaces `output`. The drives are kept in the folder `corrections` beside it, and are learnt
    together with `data`, the recordings that the model should not forget. A scripted `teacher` plays the person.
    A model with a net of your own needs it named again as `net`, since a model file must never choose what code runs.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        model: Model,
        output: StrPath,
        data: Sequence[StrPath] = (),
        teacher: Driver | None = None,
        seed: int = 0,
        progress: Progress = no_progress,
        net: str | None = None,
    ) -> None:
        check_output(output, ".onnx")
        model.check_camera(vehicle.spec.camera.width, vehicle.spec.camera.height)
        model.net_to_train(net)  # refused now, rather than after the first corrections
        self.vehicle, self.model, self.output = vehicle, model, Path(output)
        self.corrections = self.output.with_name(f"{self.output.stem}-corrections")
        self.rounds = [Round()]
        self.chart = Chart("Interventions", "round", "take-overs a minute")
        earlier = read_all(data) if data else []
        self._data = [str(recording.path) for recording in earlier]
        self._labels = sum(int(recording.labelled.sum()) for recording in earlier)
        self._teacher = Corrector(teacher) if teacher else None
        self._seed, self._net, self._progress = seed, net, progress
        self._training: Future[Model] | None = None
        self._asked = False
        self._unlearnt = False  # corrections that were put by, and that no model has been taught yet
        self._hands_off_s, self._last_time = math.inf, -math.inf

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.cockpit = Cockpit(
                self.vehicle,
                self.model,
                recorder=self._next_file(),
                standby=self._teacher,
                speed=self.model.speed,
                chart=self.chart,
            )
            assert self.cockpit.tape
            self._tape = self.cockpit.tape
            stack.callback(self._close_files)
            self._background = stack.enter_context(ThreadPoolExecutor(1))
            self._worker = stack.enter_context(closing(Worker() if self.vehicle.spec.real_time else Worker(niceness=0)))
            self._background.submit(self._worker.run, "warm up")
            self._cleanup = stack.pop_all()
        self.cockpit.orders["retrain"] = self._ask
        self.chart.note = "Take over when it goes wrong. It learns from each minute that has corrections."
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def has_unlearnt(self) -> bool:
        return self._unlearnt or self._tape.labels > 0

    def run(self, rounds: int | None = None) -> list[Round]:
        """Until the person finishes, a scripted teacher sees a clean lap, or it has retrained `rounds` times."""
        while not self.cockpit.finished and (rounds is None or len(self.rounds) <= rounds):
            if self._teacher:
                self._coach_a_lap()
            else:
                self._coach_live(rounds)
        if len(self.rounds) == 1:  # it had nothing to learn
            with atomic(self.output) as scratch:
                shutil.copyfile(self.model.path, scratch)
        return self.rounds

    def _coach_a_lap(self) -> None:
        """A simulator can wait, so each lap is one model's, and the rounds compare."""
        assert self._teacher
        for step in self.cockpit.run(laps=1):
            self._teacher.watch(step.truth)
            self._count(step)
            laps = (step.truth and step.truth.laps) or 0.0
            self._progress(f"round {len(self.rounds)}: driving", min(1.0, laps))
        if self._tape.labels < FEWEST_LABELS:
            self.cockpit.finished = True
        else:
            self._start_training()
            self._swap_in()

    def _coach_live(self, rounds: int | None) -> None:
        """The old model drives on while the new one learns."""
        due_at = ROUND_S
        with closing(self.cockpit.run()) as steps:
            for step in steps:
                self._count(step)
                if self._training and self._training.done() and step.label is None:
                    try:
                        self._swap_in()
                    except CopycarError as error:
                        self.chart.note = f"The old model drives on. {error}"
                    due_at = self.rounds[-1].seconds + ROUND_S
                    if rounds is not None and len(self.rounds) > rounds:
                        return
                due = self.rounds[-1].seconds > due_at and self._hands_off_s > SAME_TAKEOVER_S
                if (self._asked or due) and self._training is None and self._tape.labels >= FEWEST_LABELS:
                    self._start_training()
        if self._training:
            self._swap_in()
        if self._tape.labels >= FEWEST_LABELS:
            self._start_training()
            self._swap_in()

    def _ask(self) -> None:
        if self._tape.labels < FEWEST_LABELS:
            self.cockpit.say("There is too little to learn from. Take over for a few seconds first.")
        else:
            self._asked = True

    def _count(self, step: Step) -> None:
        before, now = self._last_time, step.observation.time
        self._last_time = now
        if self.cockpit.vehicle.held or self.cockpit.controls.mode is Mode.MANUAL:
            return
        seconds = now - before if 0 < now - before < 1 else 0.0
        this = self.rounds[-1]
        this.seconds += seconds
        needed_help = step.label is not None or step.end is End.FAILED or bool(step.truth and step.truth.intervened)
        this.takeovers += needed_help and self._hands_off_s > SAME_TAKEOVER_S
        self._hands_off_s = 0.0 if needed_help else self._hands_off_s + seconds
        self.chart.add(len(self.rounds), round(this.per_minute, 1))

    def _start_training(self) -> None:
        self._asked, self._unlearnt = False, True
        self._training = self._background.submit(self._retrain)

    def _retrain(self) -> Model:
        self._labels += self._tape.labels
        latest = self._tape.swap(self._next_file())
        latest.close()
        self._data.append(str(latest.path))
        name = f"round {len(self.rounds)}"

        def report(what: str, share: float) -> None:
            self.chart.note = f"Learning from the corrections: {what}, {share:.0%}"
            self._progress(f"{name}: {what}", share)

        steps = min(MOST_STEPS, max(FEWEST_STEPS, self._labels))
        files = {"data": self._data, "output": str(self.output), "start_from": str(self.model.path)}
        self._worker.run("training", report, **files, net=self._net, steps=steps, seed=self._seed)
        return Model(self.output, self.model.speed)

    def _swap_in(self) -> None:
        assert self._training
        training, self._training = self._training, None
        self.cockpit.driver = self.model = training.result()
        self.rounds.append(Round())
        self._unlearnt, self._hands_off_s = False, math.inf
        self.chart.note = f"Round {len(self.rounds)}: the new model drives, and is saved as {self.output.name}."
        self.cockpit.say("The new model is driving.")

    def _next_file(self) -> Recorder:
        names = (self.corrections / f"{number:03}.drive" for number in itertools.count(1))
        return Recorder(next(name for name in names if not name.exists()), self.vehicle.spec)

    def _close_files(self) -> None:
        self._tape.writer.close()
        with suppress(OSError):  # unless it holds something
            self.corrections.rmdir()
