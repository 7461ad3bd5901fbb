"""What a model really learnt: where it looks, and which cues it cannot do without."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from copycar import images
from copycar.core import Command, CopycarError, Frame, Progress, no_progress
from copycar.doctor.attention import attention_map, attention_overlay
from copycar.doctor.explain_what_if import Reliance, WhatIf
from copycar.evaluate.scores import Scores
from copycar.files import StrPath, atomic, check_output
from copycar.model import BASE, Model, open_model
from copycar.recordings import Recording, read
from copycar.recordings.film import write_film
from copycar.vehicles import is_vehicle, open_vehicle

PICTURED, PICTURE_COLUMNS = 6, 3


@dataclass(frozen=True)
class Explanation:
    model: Model
    subject: str  # the track or recording that it was tried on
    usual: Scores | None  # its driving with nothing taken away
    what_ifs: list[WhatIf]  # what matters most comes first
    attention: dict[str, float]  # the share of it on each part of the view
    notes: list[str]
    views: list[tuple[Frame, Command]] = field(repr=False)  # spread along the drive
    clip: list[tuple[Frame, Command]] = field(repr=False)  # consecutive frames
    rate_hz: float = field(repr=False)

    @property
    def summary(self) -> str:
        cues_by_verb: dict[str, list[str]] = {}
        for each in self.what_ifs:
            if each.reliance is not Reliance.NONE:
                cues_by_verb.setdefault(each.verb, []).append(each.cue)
        sentences = [
            f"It {verb} {', '.join(others)}{' and ' if others else ''}{last}."
            for verb, (*others, last) in cues_by_verb.items()
        ]
        return " ".join(sentences) or ("It hangs on no single cue." if self.what_ifs else "No cue could be tested.")

    @property
    def attention_in_words(self) -> str:
        shares = ", ".join(f"{share:.0%} {part}" for part, share in self.attention.items())
        return f"Its attention lies {shares}." if shares else "It has no convolutions to show attention by."

    def pictures(self) -> list[Frame]:
        """A few frames along the drive, glowing where the model looks."""
        chosen = np.unique(np.linspace(0, len(self.views), PICTURED, endpoint=False).astype(int))
        return [attention_overlay(self.model, *self.views[index]) for index in chosen]

    def write_picture(self, path: StrPath) -> None:
        """`pictures` as one JPEG."""
        check_output(path, ".jpg")
        tiles = self.pictures()
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % PICTURE_COLUMNS)
        rows = [np.hstack(tiles[start : start + PICTURE_COLUMNS]) for start in range(0, len(tiles), PICTURE_COLUMNS)]
        with atomic(path) as scratch:
            scratch.write_bytes(images.encode(np.vstack(rows), 95))

    def write_film(self, path: StrPath) -> None:
        def frames() -> Iterator[Frame]:
            for frame, command in self.clip:
                yield attention_overlay(self.model, frame, command)

        write_film(frames(), path, self.rate_hz)

    def to_dict(self) -> dict[str, Any]:
        """What `copycar explain --json` prints."""
        told = "cue", "reliance", "conclusion", "per_km", "lane_error_m", "steering_change"
        return {
            "subject": self.subject,
            "summary": self.summary,
            "per_km": self.usual and self.usual.per_km,
            "lane_error_m": self.usual and self.usual.lane_error_m,
            "what_ifs": [{name: getattr(each, name) for name in told} for each in self.what_ifs],
            "attention": self.attention,
            "notes": self.notes,
        }


def explain(
    model: Model | StrPath, subject: StrPath | Recording | None = None, progress: Progress = no_progress
) -> Explanation:
    """Try a model on a recording or on `sim:TRACK`; by default, on the simulated track most like the one it knows."""
    if str(model) == BASE:
        subject = subject or "sim:lake"
    if subject is not None and not isinstance(subject, Recording) and not is_vehicle(str(subject)):
        subject = read(subject)
    if not isinstance(subject, Recording):
        from copycar.doctor.explain_sim import home_track, what_ifs_on_track

        if subject and not str(subject).lower().startswith("sim:"):
            raise CopycarError("Cues can be taken away only from sim:TRACK or a recording. Record that vehicle first.")
        if not isinstance(model, Model):
            model = open_model(model, open_vehicle(str(subject)).spec) if subject else Model(model)
        name = str(subject or home_track(model))
        trials = what_ifs_on_track(model, name, progress)
    else:
        from copycar.doctor.explain_recording import what_ifs_on_recording

        model = model if isinstance(model, Model) else open_model(model, subject)
        name, trials = str(subject.place), what_ifs_on_recording(model, subject, progress)
    order = list(Reliance)
    what_ifs = sorted(
        trials.what_ifs, key=lambda each: (order.index(each.reliance), -(each.per_km or 0), -each.steering_change)
    )
    attention = _attention_shares(model, trials.views)
    return Explanation(
        model, name, trials.usual, what_ifs, attention, trials.notes, trials.views, trials.clip, trials.rate_hz
    )


def _attention_shares(model: Model, views: list[tuple[Frame, Command]]) -> dict[str, float]:
    heat = np.mean([attention_map(model, *view) for view in views[:: 1 + len(views) // 60]], axis=0)
    if not heat.any():
        return {}
    thirds = np.array_split(heat, 3, axis=1)
    parts = dict(zip(("on the left", "in the middle", "on the right"), thirds, strict=True))
    return {part: float(values.sum() / heat.sum()) for part, values in parts.items()}
