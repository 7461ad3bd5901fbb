"""One drive, watched and measured."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from copycar import images
from copycar.core import Driver, End, Frame, Progress, Step, Truth, Vehicle, no_progress
from copycar.loop import drive

PICTURES_BEFORE_S = (2.0, 1.0, 0.0)  # of each failure
STALLED_S, LEAST_PROGRESS_M = 30.0, 0.1
MOST_PICTURED = 8  # failures in one run
TRACE = np.dtype([(name, np.float32) for name in ("seconds", "metres", "x", "y", "offset", "steer", "speed")])


@dataclass(frozen=True)
class Failure:
    """One intervention."""

    step: int  # in the run's trace
    what: str
    row: int | None = None  # of a recording
    jpegs: tuple[bytes, ...] = ()  # what the driver saw, `PICTURES_BEFORE_S` earlier


@dataclass(frozen=True)
class Copying:
    """How close the driver's steering is to a recording's labels, frame by frame."""

    frames: int
    mse: float
    mae: float
    constant_mse: float  # of the best constant
    never_steer_mse: float
    correlation: float | None
    real_response: float | None  # steering drawn by the real side cameras / by views reprojected to the same places
    label: NDArray[np.float32] = field(repr=False)  # for every frame; NaN where there is none
    steer: NDArray[np.float32] = field(repr=False)
    worst: tuple[Failure, ...] = field(repr=False)  # stretches of most disagreement; `step` is the frame's index


@dataclass
class Run:
    """What was measured of one drive. What could not be is None."""

    name: str
    target: str = ""  # the suite, vehicle or recording that it belongs to
    metres: float | None = None
    seconds: float | None = None
    interventions: int | None = None
    completed: bool | None = None  # reached the end without help
    kerb_touches: int | None = None
    lane_error_m: float | None = None  # mean distance from the line to keep
    jitter: float | None = None  # mean change in steering from one frame to the next
    lap_time_s: float | None = None
    junctions: int | None = None
    junctions_correct: int | None = None
    reward: float | None = None
    notes: list[str] = field(default_factory=list)
    copying: Copying | None = None
    never_steer: Run | None = field(default=None, repr=False)
    failures: list[Failure] = field(default_factory=list, repr=False)
    trace: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, TRACE), repr=False)  # NaN where unknown
    roads: list[NDArray[np.float32]] = field(default_factory=list, repr=False)  # centre lines, each N x 2
    road_width_m: float = field(default=0.0, repr=False)
    video: Path | None = None


def measure(
    name: str,
    vehicle: Vehicle,
    driver: Driver,
    seed: int = 0,
    seconds: float = math.inf,
    video: Path | None = None,
    progress: Progress = no_progress,
) -> Run:
    """Drive an entered vehicle to the end of its episode, or for so many seconds, and film it if asked."""
    watch = _Watch(vehicle.spec.rate_hz)
    with closing(drive(vehicle, driver, seed=seed)) as steps:
        watched = watch.follow(steps, seconds, partial(progress, f"Driving {name}"))
        if video is None:
            deque(watched, maxlen=0)
        else:
            from copycar.evaluate.dashboard import with_dashboard
            from copycar.recordings.film import write_film

            write_film(with_dashboard(watched), video, vehicle.spec.rate_hz)
    run = watch.run(name)
    run.video = video
    return run


class _Watch:
    def __init__(self, rate_hz: float) -> None:
        self.rate_hz = rate_hz
        self.recent: deque[Frame] = deque(maxlen=1 + round(max(PICTURES_BEFORE_S) * rate_hz))
        self.rows: list[tuple[float | None, ...]] = []
        self.resumed: list[bool] = []
        self.failures: list[Failure] = []
        self.rewards: list[float] = []
        self.kerb_touches = 0
        self.truth: Truth | None = None
        self.end: End | None = None
        self.furthest: tuple[float, float] | None = None  # how far, and since when

    def follow(
        self, steps: Generator[Step, None, None], seconds: float, report: Callable[[float], None]
    ) -> Iterator[Step]:
        start = None
        for step in steps:
            start = step.observation.time if start is None else start
            self._see(step, step.observation.time - start)
            report(max((step.observation.time - start) / seconds, (step.truth and step.truth.laps) or 0.0))
            yield step
            if step.observation.time - start >= seconds or self._has_stalled(step):
                return

    def _has_stalled(self, step: Step) -> bool:
        """Or a driver who stands still would keep us waiting for ever, and earn full autonomy."""
        if step.truth is None or step.end is not None:
            return False
        now = step.observation.time
        if self.furthest is None or step.truth.distance_m > self.furthest[0] + LEAST_PROGRESS_M:
            self.furthest = step.truth.distance_m, now
        if now - self.furthest[1] < STALLED_S:
            return False
        self.failures.append(Failure(len(self.rows) - 1, "stood still", jpegs=self._pictures()))
        return True

    def _see(self, step: Step, seconds: float) -> None:
        truth, before = step.truth, self.truth or Truth()
        self.recent.append(step.observation.image)
        if what := _trouble(step, before):
            self.failures.append(Failure(len(self.rows), what, jpegs=self._pictures()))
        if truth and truth.on_kerb and not before.on_kerb:
            self.kerb_touches += 1
        if step.reward is not None:
            self.rewards.append(step.reward)
        place = (truth.distance_m, truth.x, truth.y, truth.offset_m) if truth else (None,) * 4
        self.rows.append((seconds, *place, (step.proposed or step.applied).steer, step.observation.speed))
        self.resumed.append(step.observation.resumed)
        self.truth, self.end = truth or self.truth, step.end

    def _pictures(self) -> tuple[bytes, ...]:
        if len(self.failures) >= MOST_PICTURED:
            return ()
        ages = (min(round(before * self.rate_hz), len(self.recent) - 1) for before in PICTURES_BEFORE_S)
        return tuple(images.encode(self.recent[-1 - age], 80) for age in ages)

    def run(self, name: str) -> Run:
        columns = np.array(self.rows, float)
        trace = columns.astype(np.float32).view(TRACE)[:, 0]
        unbroken = ~np.array(self.resumed[1:], bool)
        durations = np.r_[np.where(unbroken, np.diff(columns[:, 0]), 1 / self.rate_hz), 1 / self.rate_hz]
        run = Run(name, seconds=float(durations.sum()), failures=self.failures, trace=trace)
        run.jitter = _mean(np.abs(np.diff(trace["steer"]))[unbroken])
        run.lane_error_m = _mean(np.abs(trace["offset"]))
        run.reward = sum(self.rewards) if self.rewards else None
        if self.truth is not None:
            run.metres = max(0.0, self.truth.distance_m)
        elif np.isfinite(trace["speed"]).any():
            run.metres = float(np.nansum(np.abs(trace["speed"]) * durations))
        if self.truth is not None or self.end in (End.FINISHED, End.FAILED):
            run.interventions = len(self.failures)
        else:
            run.notes.append("It does not tell when the car leaves the road, so interventions cannot be counted.")
        if self.end is End.FINISHED or self.failures:
            run.completed = self.end is End.FINISHED and not self.failures
        if self.truth is not None and self.truth.laps is not None:
            run.kerb_touches = self.kerb_touches
            run.lap_time_s = run.seconds if run.completed else None
        if self.truth is not None and self.truth.junctions:
            run.junctions, run.junctions_correct = self.truth.junctions, self.truth.junctions_correct
        return run


def _trouble(step: Step, before: Truth) -> str | None:
    truth = step.truth
    if step.end is End.FAILED or (truth and truth.intervened):
        if truth is None:
            return "failed"
        if truth.junctions - truth.junctions_correct > before.junctions - before.junctions_correct:
            return "missed its turn"
        if not truth.offset_m:
            return "left the road"
        if truth.laps is not None and not truth.off_road:
            return "got stuck or turned round"
        return f"strayed to the {'right' if truth.offset_m > 0 else 'left'}"
    if step.end is End.TIMEOUT and truth and truth.laps is not None:
        return "ran out of time"
    return None


def _mean(values: NDArray[np.floating]) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None
