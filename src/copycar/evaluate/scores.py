"""Runs added up, with 95% intervals."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from copycar.evaluate.run import Run

Z = 1.96
SECONDS_AN_INTERVENTION = 6.0  # NVIDIA's figure for taking over, centring the car and handing back
Interval = tuple[float, float]


@dataclass(frozen=True)
class Scores:
    """Figures over some runs. What could not be measured is None."""

    km: float | None
    interventions: int | None
    per_km: float | None
    autonomy: float | None  # 0 to 1
    runs: int | None  # that had an end to reach
    completed: int | None  # of those, without help
    junctions: int | None
    junctions_correct: int | None
    kerb_touches: int | None
    lane_error_m: float | None
    jitter: float | None
    lap_time_s: float | None
    reward: float | None
    frames: int | None  # this and the next three: against a recording's labels
    mse: float | None
    mae: float | None
    constant_mse: float | None
    intervals: dict[str, Interval]  # `completed` and `junctions_correct` as shares
    each: Sequence[Run] = field(repr=False)

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Scores:
        judged = [run for run in runs if run.interventions is not None]
        measured = [run for run in judged if run.metres]
        copied = [run.copying for run in runs if run.copying]
        metres, seconds = _sum(run.metres for run in runs), _sum(run.seconds for run in judged)
        interventions = _sum(run.interventions for run in judged)
        outcomes = [run.completed for run in runs if run.completed is not None]
        junctions, correct = _sum(run.junctions for run in runs), _sum(run.junctions_correct for run in runs)

        intervals: dict[str, Interval] = {}
        per_km = autonomy = None
        if measured:
            per_km, intervals["per_km"] = rate([(run.interventions or 0, (run.metres or 0) / 1000) for run in measured])
        if seconds:
            per_second, (low, high) = rate([(run.interventions or 0, run.seconds or 0) for run in judged])
            autonomy, intervals["autonomy"] = _autonomy(per_second), (_autonomy(high), _autonomy(low))
        if outcomes:
            intervals["completed"] = share_interval(sum(outcomes), len(outcomes))
        if junctions:
            intervals["junctions_correct"] = share_interval(correct, junctions)
        means: dict[str, Any] = {}
        for name in ("lane_error_m", "jitter", "lap_time_s", "reward"):
            values = [getattr(run, name) for run in runs if getattr(run, name) is not None]
            means[name] = float(np.mean(values)) if values else None
            if len(values) >= 5:
                intervals[name] = mean_interval(values)
        frames = _sum(copying.frames for copying in copied)
        for name in ("mse", "mae", "constant_mse"):
            means[name] = sum(getattr(each, name) * each.frames for each in copied) / frames if frames else None
        return cls(
            km=None if metres is None else metres / 1000,
            interventions=interventions,
            per_km=per_km,
            autonomy=autonomy,
            runs=len(outcomes) or None,
            completed=_sum(outcomes),
            junctions=junctions,
            junctions_correct=correct,
            kerb_touches=_sum(run.kerb_touches for run in runs),
            frames=frames,
            intervals=intervals,
            each=runs,
            **means,
        )

    @property
    def never_steer(self) -> Scores | None:
        """The same runs with the wheel held straight."""
        runs = [run.never_steer for run in self.each if run.never_steer]
        return Scores.of(runs) if runs else None

    @property
    def targets(self) -> dict[str, Scores]:
        """The scores on each suite, vehicle or recording."""
        names = dict.fromkeys(run.target for run in self.each)
        return {name: Scores.of([run for run in self.each if run.target == name]) for name in names}

    def to_dict(self) -> dict[str, Any]:
        """What `copycar evaluate --json` prints."""
        targets = [
            {"target": name, **scores._with_baseline(), "each": [_describe(run) for run in scores.each]}
            for name, scores in self.targets.items()
        ]
        return {**self._with_baseline(), "targets": targets}

    def _figures(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.repr}

    def _with_baseline(self) -> dict[str, Any]:
        baseline = self.never_steer
        return {**self._figures(), "never_steer": baseline._figures() if baseline else None}


def share_interval(successes: int, trials: int) -> Interval:
    """Wilson's, which stays honest at none and at all."""
    middle = (successes + Z**2 / 2) / (trials + Z**2)
    reach = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return (middle - reach if successes else 0.0), (middle + reach if successes < trials else 1.0)


def rate(events_and_exposures: Sequence[tuple[int, float]]) -> tuple[float, Interval]:
    """Events a unit of exposure, with a Poisson interval (Byar's) that widens when they bunch in a few runs."""
    events, exposures = np.array(events_and_exposures, float).T
    mean = float(events.sum() / exposures.sum())
    bunching = 1.0
    if mean and len(events) > 1:
        bunching = max(
            1.0, float(((events - mean * exposures) ** 2).sum() / events.sum()) * len(events) / (len(events) - 1)
        )
    count, scale = float(events.sum()) / bunching, bunching / float(exposures.sum())

    def bound(count: float, z: float) -> float:
        return scale * count * max(0.0, 1 - 1 / (9 * count) + z / (3 * math.sqrt(count))) ** 3 if count else 0.0

    return mean, (bound(count, -Z), bound(count + 1, Z))


def mean_interval(values: Sequence[float]) -> Interval:
    """By a seeded bootstrap."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _autonomy(interventions_a_second: float) -> float:
    return max(0.0, 1 - SECONDS_AN_INTERVENTION * interventions_a_second)


def _sum(values: Iterable[float | None]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _describe(run: Run) -> dict[str, Any]:
    described = {entry.name: getattr(run, entry.name) for entry in fields(run) if entry.repr and entry.name != "target"}
    described["video"] = run.video and str(run.video)
    if copying := run.copying:
        described["copying"] = {entry.name: getattr(copying, entry.name) for entry in fields(copying) if entry.repr}
        described["copying"]["worst"] = [{"row": failure.row, "what": failure.what} for failure in copying.worst]
    described["failures"] = [
        {"what": failure.what, "row": failure.row}
        | {name: _number(run.trace[name][failure.step]) for name in ("seconds", "metres")}
        for failure in run.failures
    ]
    return described


def _number(value: float) -> float | None:
    return round(float(value), 2) if math.isfinite(value) else None
