"""`score`: from a driver and the names of some targets to their scores."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from copycar.control import Autopilot, DriverLike, as_driver
from copycar.core import Action, Command, CopycarError, Driver, Observation, Progress, Spec, Vehicle, no_progress
from copycar.evaluate.farm import can_travel, farm
from copycar.evaluate.recorded import place_of, score_recording
from copycar.evaluate.run import Run, measure
from copycar.evaluate.scores import Scores
from copycar.evaluate.suites import SUITES
from copycar.files import StrPath, atomic
from copycar.model import Model
from copycar.recordings import Recording, read_all
from copycar.vehicles import VehicleOptions, is_vehicle, open_vehicle

Target = StrPath | Recording | Vehicle
Speed = float | Callable[[Spec], float | None] | None

LIVE_SECONDS = 120.0  # on a vehicle whose episodes may never end
BLIND = "width=8,height=4"  # the baseline looks at nothing, so next to nothing is drawn for it


def score(
    driver: DriverLike | StrPath,
    *targets: Target,
    speed: Speed = None,
    route: Sequence[Command] = (),
    seconds: float | None = None,
    videos: StrPath | None = None,
    cluster: str | None = None,
    workers: int | None = None,
    host: str = VehicleOptions.host,
    progress: Progress = no_progress,
) -> Scores:
    """Score a model file, a `Driver` or a function of the frame on vehicles, suites and recordings.

    `speed` is in m/s, or a function of the vehicle's spec. `seconds` cuts each run on a vehicle short, and `videos`
    is a folder for a film of each. Simulated runs go to `workers` processes, or to the Ray `cluster` at an address.
    """
    if not targets:
        raise CopycarError(f"Name something to score on: a recording, sim:TRACK, or a suite ({', '.join(SUITES)}).")
    if seconds is not None and not seconds > 0:
        raise CopycarError(f"A run must last more than zero seconds, not {seconds}.")
    pilot = Model(driver) if isinstance(driver, str | os.PathLike) else as_driver(driver)
    terms = _Terms(speed, VehicleOptions(host, route=tuple(route)), seconds, filmed=videos is not None)
    trials = [trial for target in _once_each(targets) for trial in _trials(target)]
    if videos is not None:
        Path(videos).mkdir(parents=True, exist_ok=True)

    runs: dict[int, Run] = {}

    def keep(index: int, run: Run, film: bytes | None) -> None:
        runs[index] = run
        run.target = trials[index].target
        if film and videos is not None:
            run.video = _keep_film(film, Path(videos), run.name)

    simulated = [index for index, trial in enumerate(trials) if trial.simulated]
    if simulated:
        progress("Driving", 0.0)
        sent = _ModelFile(pilot.path.name, pilot.path.read_bytes(), pilot.speed) if type(pilot) is Model else pilot
        if not can_travel(sent):
            if cluster:
                raise CopycarError(
                    "This driver cannot be sent to a cluster. Give a model file, or leave the cluster out."
                )
            workers = 1
        for at, outcome in farm(partial(_attempt, sent, terms), [trials[i] for i in simulated], cluster, workers):
            keep(simulated[at], *outcome)
            progress("Driving", len(runs) / len(simulated))
    for index, trial in enumerate(trials):
        if not trial.simulated:
            keep(index, *_attempt(pilot, terms, trial, progress))
    return Scores.of([runs[index] for index in range(len(trials))])


@dataclass(frozen=True)
class _Terms:
    speed: Speed
    options: VehicleOptions
    seconds: float | None
    filmed: bool


@dataclass(frozen=True)
class _Trial:
    target: str
    subject: str | Recording | Vehicle
    speed: float | None = None  # the suite's

    @property
    def simulated(self) -> bool:
        return isinstance(self.subject, str) and self.subject.lower().startswith("sim:")


@dataclass(frozen=True)
class _ModelFile:
    """A model by its contents, since another machine has no such path."""

    name: str
    graph: bytes
    speed: float | None


@lru_cache(maxsize=2)
def _open_model(file: _ModelFile) -> Model:
    with TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(file.graph)
        model = Model(Path(folder, "model.onnx"), file.speed)
    model.path = Path(file.name)
    return model


def _once_each(targets: Sequence[Target]) -> list[Target]:
    """The same run twice would narrow the intervals and prove nothing more."""
    return list({target if isinstance(target, str) else id(target): target for target in targets}.values())


def _trials(target: Target) -> list[_Trial]:
    if isinstance(target, Vehicle):
        return [_Trial(target.spec.name, target)]
    if isinstance(target, str):
        name, _, options = target.removeprefix("suite:").partition(",")
        if name in SUITES or is_vehicle(target):
            _refuse_if_also_data(target)
        if name in SUITES:
            return [_Trial(target, vehicle, SUITES[name].speed) for vehicle in SUITES[name].with_options(options)]
        if is_vehicle(target):
            return [_Trial(target.partition("?")[0], target)]  # a car's link holds its token
        if not os.path.exists(os.path.expanduser(target)):
            raise CopycarError(
                f"There is nothing at {target}, and it is neither a suite ({', '.join(SUITES)}) nor a vehicle, "
                "such as sim:lake."
            )
    return [_Trial(str(place_of(recording)), recording) for recording in read_all(target)]


def _refuse_if_also_data(name: str) -> None:
    recordings = []
    if os.path.isdir(name):
        with suppress(CopycarError):
            recordings = read_all(name)
    if recordings:
        other = f"suite:{name} for the suite" if name in SUITES else f"{name}: for the vehicle"
        raise CopycarError(f"{name} is also a folder of recordings here. Write ./{name} for the folder, or {other}.")


def _attempt(
    driver: Driver | _ModelFile, terms: _Terms, trial: _Trial, progress: Progress = no_progress
) -> tuple[Run, bytes | None]:
    pilot = _open_model(driver) if isinstance(driver, _ModelFile) else driver
    with TemporaryDirectory() as folder:
        video = Path(folder, "drive.mp4") if terms.filmed else None
        if isinstance(trial.subject, Recording):
            run = score_recording(pilot, trial.subject, video, progress)
        elif isinstance(trial.subject, Vehicle):  # its owner enters and leaves it
            run = _drive(pilot, terms, trial, trial.subject, video)
        else:
            with open_vehicle(trial.subject, terms.options) as vehicle:
                run = _drive(pilot, terms, trial, vehicle, video)
        return run, run.video.read_bytes() if run.video else None


def _drive(pilot: Driver, terms: _Terms, trial: _Trial, vehicle: Vehicle, video: Path | None) -> Run:
    name = (trial.subject if isinstance(trial.subject, str) else vehicle.spec.name).partition("?")[0]
    if vehicle.spec.physical:
        raise CopycarError(
            f"{name} is a real car, which cannot tell when it leaves the road. Drive it with `copycar drive`, ready to "
            "stop it, or score the model on a recording from it."
        )
    speed = terms.speed(vehicle.spec) if callable(terms.speed) else terms.speed
    if isinstance(pilot, Autopilot):
        speed = speed or pilot.speed or trial.speed
        pilot = _AtSpeed(pilot, speed) if speed != pilot.speed else pilot
    seconds = terms.seconds or (math.inf if trial.simulated or not vehicle.spec.real_time else LIVE_SECONDS)
    run = measure(name, vehicle, pilot, seconds=seconds, video=video)
    return run


class _AtSpeed(Driver):
    """Lends a pilot a speed for one run, and leaves the caller's object as it was."""

    def __init__(self, pilot: Autopilot, speed: float | None) -> None:
        self.pilot, self.speed = pilot, speed

    def reset(self, spec: Spec) -> None:
        own, self.pilot.speed = self.pilot.speed, self.speed
        try:
            self.pilot.reset(spec)
        finally:
            self.pilot.speed = own

    def act(self, observation: Observation) -> Action:
        return self.pilot.act(observation)


def _keep_film(film: bytes, folder: Path, name: str) -> Path:
    """Under a name not yet taken: the folder may hold films of the user's own."""
    stem = re.sub(r"[^\w.]+", "-", name).strip("-.")[-80:]
    path, number = folder / f"{stem}.mp4", 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}.mp4"
    with atomic(path) as scratch:
        scratch.write_bytes(film)
    return path
