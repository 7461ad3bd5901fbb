"""`score`: from a driver and the names of some targets to their scores."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from copycar.control import DriverLike, as_driver
from copycar.core import Command, CopycarError, Driver, Progress, Spec, Vehicle, no_progress
from copycar.evaluate.attempt import attempt
from copycar.evaluate.farm import can_travel, farm
from copycar.evaluate.recorded import score_recording
from copycar.evaluate.run import Run
from copycar.evaluate.scores import Scores
from copycar.evaluate.suites import SUITES
from copycar.files import StrPath, atomic, writing
from copycar.model import BASE, Model, open_model
from copycar.recordings import Recording, read_all
from copycar.vehicles import VehicleOptions, is_vehicle, open_vehicle

Target = StrPath | Recording | Vehicle
Speed = float | Callable[[Spec], float | None] | None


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
    pilot: Driver | None = None  # the base, which is fitted to each target
    if str(driver) != BASE:
        pilot = Model(driver) if isinstance(driver, str | os.PathLike) else as_driver(driver)
    terms = _Terms(speed, VehicleOptions(host, route=tuple(route)), seconds, filmed=videos is not None)
    trials = [trial for target in _once_each(targets) for trial in _trials(target)]
    if videos is not None:
        with writing(videos):
            Path(videos).mkdir(parents=True, exist_ok=True)

    runs: dict[int, Run] = {}

    def keep(index: int, run: Run, film: bytes | None) -> None:
        runs[index] = run
        run.target = trials[index].target
        if film and videos is not None:
            run.video = _keep_film(film, Path(videos), run.name)

    simulated = [index for index, trial in enumerate(trials) if trial.simulated]
    if len(simulated) > 1 or (simulated and (cluster or workers is not None)):  # else here, where its progress shows
        progress("Driving", 0.0)
        if not can_travel(pilot):
            if cluster:
                raise CopycarError(
                    "This driver cannot be sent to a cluster. Give a model file, or leave the cluster out."
                )
            workers = 1
        for at, outcome in farm(partial(_try, pilot, terms), [trials[i] for i in simulated], cluster, workers):
            keep(simulated[at], *outcome)
            progress("Driving", len(runs) / len(simulated))
    for index, trial in enumerate(trials):
        if index not in runs:
            keep(index, *_try(pilot, terms, trial, progress))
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
    name: str
    subject: str | Recording | Vehicle
    seed: int = 0

    @property
    def simulated(self) -> bool:
        return isinstance(self.subject, str) and self.subject.lower().startswith("sim:")


def _once_each(targets: Sequence[Target]) -> list[Target]:
    """The same run twice would narrow the intervals and prove nothing more."""
    return list({target if isinstance(target, str) else id(target): target for target in targets}.values())


def _trials(target: Target) -> list[_Trial]:
    if isinstance(target, Vehicle):
        return [_Trial(target.spec.name, target.spec.name, target)]
    if isinstance(target, str):
        name, _, options = target.removeprefix("suite:").partition(",")
        if name in SUITES or is_vehicle(target):
            _refuse_if_also_data(target)
        if name in SUITES:
            suite = SUITES[name]
            return [
                _Trial(target, f"{vehicle} (start {start + 1})" if start else vehicle, vehicle, start)
                for vehicle in suite.with_options(options)
                for start in range(suite.starts)
            ]
        if is_vehicle(target):
            shown = re.sub(r"(?<=://)(?:[^/]*@)?([^/?#]*).*", r"\1", target)  # a car's link holds its token
            return [_Trial(shown, shown, target)]
        if not os.path.exists(os.path.expanduser(target)):
            raise CopycarError(
                f"There is nothing at {target}, and it is neither a suite ({', '.join(SUITES)}) nor a vehicle, "
                "such as sim:lake." + "".join(f" Did you mean {close}?" for close in _close_to(name))
            )
    return [_Trial(str(each.place), str(each.place), each) for each in read_all(target)]


def _close_to(name: str) -> list[str]:
    tracks = {track.removeprefix("sim:"): track for track in (*SUITES["tracks"].vehicles, "sim:paper", "sim:garden")}
    return [tracks.get(close, close) for close in get_close_matches(name, [*SUITES, *tracks], 1, 0.75)]


def _refuse_if_also_data(name: str) -> None:
    recordings = []
    if os.path.isdir(name):
        with suppress(CopycarError):
            recordings = read_all(name)
    if recordings:
        other = f"suite:{name} for the suite" if name in SUITES else f"{name}: for the vehicle"
        raise CopycarError(f"{name} is also a folder of recordings here. Write ./{name} for the folder, or {other}.")


def _try(
    pilot: Driver | None, terms: _Terms, trial: _Trial, progress: Progress = no_progress
) -> tuple[Run, bytes | None]:
    with ExitStack() as stack:
        video = Path(stack.enter_context(TemporaryDirectory()), "drive.mp4") if terms.filmed else None
        subject = trial.subject
        if isinstance(subject, str):  # a caller's own vehicle is the caller's to enter and leave
            progress(f"Driving {trial.name}", 0.0)
            subject = stack.enter_context(open_vehicle(subject + ",rescue" * trial.simulated, terms.options))
        pilot = pilot or open_model(BASE, subject if isinstance(subject, Recording) else subject.spec)
        if isinstance(subject, Recording):
            run = score_recording(pilot, subject, video, progress)
        else:
            speed = terms.speed(subject.spec) if callable(terms.speed) else terms.speed
            run = attempt(trial.name, subject, pilot, trial.seed, speed, terms.seconds, video, progress)
        return run, run.video.read_bytes() if run.video else None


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
