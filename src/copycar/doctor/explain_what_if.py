"""What a what-if test found, and how two sets of runs become a conclusion."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from copycar.core import Command, Frame
from copycar.evaluate.scores import Scores
from copycar.evaluate.wording import distance

CLIP_S = 30.0
LEAST_AUTONOMY = 0.4
LANE_ERROR_GROWTH = 1.5  # more than this is a change in how it drives; less comes and goes with the starting point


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
    views: list[tuple[Frame, Command]] = field(repr=False)  # spread along the drive; the first is the tests' picture
    clip: list[tuple[Frame, Command]] = field(repr=False)  # consecutive frames
    rate_hz: float
    notes: list[str] = field(default_factory=list)


def is_hopeless(usual: Scores) -> bool:
    """Whether it fails so often already that failing more would show nothing."""
    return (usual.interventions or 0) > 2 and (usual.autonomy or 0) < LEAST_AUTONOMY


def compare(usual: Scores, without: Scores) -> tuple[Reliance, str]:
    """How much the driving suffered, and the evidence as a clause."""
    before, after = usual.interventions or 0, without.interventions or 0
    if after >= 2 * before + 2:
        clause = f"it leaves the road within {distance(1000 / (without.per_km or 1))} on average"
        return Reliance.STRONG, clause + (f", against {distance(1000 / usual.per_km)}" if usual.per_km else "")
    if usual.lane_error_m and without.lane_error_m and without.lane_error_m > LANE_ERROR_GROWTH * usual.lane_error_m:
        return (
            Reliance.SOME,
            f"it wanders {without.lane_error_m:.2f} m from its line, against {usual.lane_error_m:.2f} m",
        )
    if after > before:
        return Reliance.NONE, f"it drives much the same ({after} interventions against {before})"
    return Reliance.NONE, "it drives about as well"
