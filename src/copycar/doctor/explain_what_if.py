"""What a what-if test found, and how two sets of runs become a conclusion."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from copycar.core import Command, Frame
from copycar.evaluate.scores import Scores
from copycar.evaluate.wording import counted, distance

CLIP_S = 30.0
LOST_SHARE = 0.2  # of the road's width: this far from its line on average, a car is in another lane
LEAST_AUTONOMY = 0.4
# Under either of these, a difference comes and goes with the starting point.
LANE_ERROR_GROWTH, LEAST_CHANGE = 1.3, 0.08


class Reliance(StrEnum):
    STRONG = "strong"  # it fails without
    SOME = "some"  # it drives worse, or differently
    NONE = "none"


# What is said of a cue that is taken away, and of a hindrance that is added.
OF_A_CUE = dict(zip(Reliance, ("needs", "uses", "does not need"), strict=True))
OF_A_HINDRANCE = dict(zip(Reliance, ("is thrown by", "is unsettled by", "copes with"), strict=True))


@dataclass(frozen=True)
class WhatIf:
    """One cue taken away, or one hindrance added. What was not measured is None."""

    cue: str
    reliance: Reliance
    verb: str  # "needs", "copes with"...
    evidence: str
    per_km: float | None  # interventions without the cue
    lane_error_m: float | None
    steering_change: float  # on the same frames, as a share of how much its steering varies
    picture: Frame = field(repr=False)  # the view without it

    @property
    def claim(self) -> str:
        return f"{self.verb.capitalize()} {self.cue}"

    @property
    def conclusion(self) -> str:
        return f"{self.claim}: {self.evidence}."


@dataclass(frozen=True)
class Trials:
    """All the what-if tests in one world."""

    usual: Scores | None  # with nothing taken away
    what_ifs: list[WhatIf]
    views: list[tuple[Frame, Command]] = field(repr=False)  # spread along the drive
    clip: list[tuple[Frame, Command]] = field(repr=False)  # consecutive frames
    rate_hz: float
    notes: list[str] = field(default_factory=list)


def steering_change(usual: np.ndarray, without: np.ndarray) -> float:
    return float(np.sqrt(np.mean((without - usual) ** 2)) / max(usual.std(), 1e-6))


def is_hopeless(usual: Scores) -> bool:
    """Whether it fails so often already that failing more would show nothing."""
    return (usual.interventions or 0) > 2 and (usual.autonomy or 0) < LEAST_AUTONOMY


def compare(usual: Scores, without: Scores, moved: float) -> tuple[Reliance, str]:
    """How much the driving suffered, and the evidence as a clause."""
    before, after = usual.interventions or 0, without.interventions or 0
    if after >= 2 * before + 2:
        clause = f"it leaves the road within {distance(1000 / (without.per_km or 1))} on average"
        return Reliance.STRONG, clause + (f", against {distance(1000 / usual.per_km)}" if usual.per_km else "")
    counts = f"{counted(after, 'intervention')} against {before or 'none'}"
    if moved > LEAST_CHANGE:
        if after and not before:
            return Reliance.SOME, f"it left the road once in {distance(1000 * (without.km or 0))}"
        if (without.lane_error_m or 0) > LANE_ERROR_GROWTH * (usual.lane_error_m or math.inf):
            kept = "stays on the road but " if not after else ""
            errors = f"{_short(without.lane_error_m)} from its line, against {_short(usual.lane_error_m)}"
            lost = (without.lane_error_m or 0) > LOST_SHARE * (without.each[0].road_width_m or math.inf)
            return Reliance.STRONG if lost else Reliance.SOME, f"it {kept}wanders {errors}"
    if after < before / 2 - 1:
        return Reliance.NONE, f"it drives better ({counts})"
    return Reliance.NONE, f"it drives much the same ({counts})" if after > before else "it drives about as well"


def _short(metres: float | None) -> str:
    assert metres is not None
    return f"{metres:.1f} m" if metres >= 1 else f"{100 * metres:.{1 if metres < 0.05 else 0}f} cm"
