"""What a study is made of."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from copycar.core import CopycarError
from copycar.learn.recipes import Recipe

MEASURES = {
    "per_km": "interventions a kilometre",
    "kerb_per_km": "kerb touches a kilometre",
    "lane_error_m": "mean distance from the road's centre, m",
    "offset_m": "mean place right of the road's centre, m",
    "completed": "share of runs finished unaided",
}


@dataclass(frozen=True)
class Laps:
    """A scripted driver's demonstration. `recovery` steers the car off its line now and then, unlabelled."""

    vehicle: str
    driver: str = "keyboard"
    count: float = 1
    recovery: bool = False


@dataclass(frozen=True)
class Arm:
    """One way to make a model, always from scratch. `tests` are its own, in place of the study's."""

    laps: Sequence[Laps]
    recipe: str | Recipe = "default"
    net: str | None = None
    steps: int | None = None
    tests: Sequence[str] = ()


@dataclass(frozen=True)
class Study:
    """Arms to compare on the same `tests` (simulated vehicles or suites), by some of MEASURES."""

    name: str
    claim: str
    arms: dict[str, Arm]
    tests: Sequence[str]
    measures: Sequence[str] = ("per_km", "kerb_per_km")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]*", self.name):
            raise CopycarError(f"A study's name becomes a file's, so {self.name!r} needs letters, digits and - only.")
        if not self.arms or isinstance(self.tests, str) or not self.tests:
            raise CopycarError(f"The study {self.name} needs at least one arm and a list of tests.")
        if not self.measures or not set(self.measures) <= set(MEASURES):
            raise CopycarError(f"The study {self.name} must choose its measures from: {', '.join(MEASURES)}.")
