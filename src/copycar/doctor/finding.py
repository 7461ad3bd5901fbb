"""What the doctor says."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from copycar.doctor.survey import Mask, Survey
from copycar.recordings.recording import Recording, runs


class Severity(IntEnum):
    MENDED = 0  # training deals with it
    WARNING = 1  # the model will be worse for it
    SERIOUS = 2  # the model will not drive


@dataclass(frozen=True)
class Stretch:
    """Frames `start` to `stop` of a recording, as a slice would take them."""

    recording: Recording = field(repr=False)
    start: int
    stop: int

    @property
    def rows(self) -> tuple[int, int]:
        return int(self.recording.row[self.start]), int(self.recording.row[self.stop - 1])


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    title: str
    evidence: str
    remedy: str
    stretches: list[Stretch] = field(default_factory=list, repr=False)  # none if it is about the data as a whole

    @property
    def mended(self) -> bool:
        return self.severity is Severity.MENDED

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """The first and last row of each stretch concerned."""
        return [stretch.rows for stretch in self.stretches]

    def longest(self, count: int) -> list[Stretch]:
        """In their order in the data."""
        chosen = sorted(enumerate(self.stretches), key=lambda entry: entry[1].start - entry[1].stop)[:count]
        return [stretch for _, stretch in sorted(chosen)]

    def to_dict(self) -> dict[str, Any]:
        ranges: dict[str, list[tuple[int, int]]] = {}
        for stretch in self.stretches:
            ranges.setdefault(str(stretch.recording.path), []).append(stretch.rows)
        texts = {"title": self.title, "evidence": self.evidence, "remedy": self.remedy}
        return {
            "kind": self.kind,
            "severity": self.severity.name.lower(),
            "mended": self.mended,
            **texts,
            "rows": ranges,
        }


def stretches(surveys: Iterable[Survey], masks: Iterable[Mask]) -> list[Stretch]:
    """Where the masks are true, joined across gaps too short to be worth naming."""
    found: list[Stretch] = []
    for seen, mask in zip(surveys, masks, strict=True):
        for start, stop in runs(mask):
            if found and found[-1].recording is seen.recording and start - found[-1].stop < seen.rate_hz / 4:
                start = found.pop().start
            found.append(Stretch(seen.recording, start, stop))
    return found
