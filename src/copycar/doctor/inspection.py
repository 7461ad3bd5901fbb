"""What is in the data, and what is wrong with it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from copycar.core import CopycarError, Progress, no_progress
from copycar.doctor import coverage
from copycar.doctor.finding import Finding
from copycar.doctor.response import check_response
from copycar.doctor.survey import Survey, survey
from copycar.files import StrPath
from copycar.recordings import Recording, Skipped, read_all

ENOUGH_TO_JUDGE = 150  # frames of driving, below which "too little" is all there is to say of their variety


@dataclass(frozen=True)
class Inspection:
    """The figures count only frames that are readable, labelled and not excluded."""

    surveys: list[Survey] = field(repr=False)
    findings: list[Finding]  # worst first

    def column(self, name: str) -> NDArray[np.float64]:
        """One of a recording's columns, over all recordings."""
        return np.concatenate([getattr(seen.recording, name)[seen.usable] for seen in self.surveys]).astype(float)

    @property
    def frames(self) -> int:
        return sum(int(seen.usable.sum()) for seen in self.surveys)

    @property
    def episodes(self) -> int:
        return sum(len(np.unique(seen.recording.episode[seen.usable])) for seen in self.surveys)

    @property
    def seconds(self) -> float:
        return sum(int(seen.usable.sum()) / seen.rate_hz for seen in self.surveys)

    @property
    def steer_mean(self) -> float | None:
        return _mean(self.column("steer"))

    @property
    def speed_mean(self) -> float | None:
        return _mean(self.column("speed"))

    @property
    def skipped(self) -> list[Skipped]:
        """Every bad row and image, by name."""
        skips = []
        for seen in self.surveys:
            recording, name = seen.recording, seen.recording.name
            skips += [Skipped(f"{name}: {skip.where}", skip.why) for skip in recording.skipped]
            for row in recording.row[~seen.readable].tolist():
                skips.append(Skipped(f"{name}: row {row}", recording.image_fault(row)))
        return skips

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("frames", "episodes", "seconds", "steer_mean", "speed_mean")}
        findings = [finding.to_dict() for finding in self.findings]
        return {**figures, "findings": findings, "skipped": [vars(skip) for skip in self.skipped]}


def _mean(values: NDArray[np.float64]) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def inspect(
    *data: StrPath | Recording | list[StrPath] | list[Recording], progress: Progress = no_progress
) -> Inspection:
    """Looks at every frame of the data, taken together as training would take it."""
    given = [item for entry in data for item in (entry if isinstance(entry, list | tuple) else [entry])]
    surveys = [survey(recording, progress) for recording in read_all(given)]
    if not any(seen.readable.any() for seen in surveys):
        raise CopycarError(f"No image in {surveys[0].recording.path} can be read. Copy the images again.")
    return Inspection(surveys, diagnose(surveys))


def diagnose(surveys: list[Survey]) -> list[Finding]:
    responses = [check_response(seen) for seen in surveys]
    findings = [finding for response in responses for finding in response.findings]
    steering = [seen.steering - response.pull for seen, response in zip(surveys, responses, strict=True)]
    for check in (coverage.check_amount, coverage.check_damage, coverage.check_repeats, coverage.check_commands):
        findings += check(surveys)
    findings += coverage.check_standing(surveys)
    if sum(seen.driving.sum() for seen in surveys) >= ENOUGH_TO_JUDGE:
        findings += [*coverage.check_bias(surveys, steering), *coverage.check_hard_turns(surveys, steering)]
        findings += [
            *coverage.check_recovery(surveys, [response.pushes for response in responses]),
            *coverage.check_light(surveys),
        ]
    return sorted(findings, key=lambda finding: -finding.severity)
