"""What `convert` leaves beside a log or a tub, because those formats have no place for it."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from copycar.formats import check_format, checked_spec, parsing
from copycar.recordings import sources
from copycar.recordings.recording import Recording

NAME = "copycar.json"
FORMAT = 1


def write_note(recording: Recording, milliseconds: list[int], folder: Path) -> None:
    """The vehicle, and the time, label and applied steering of each frame in which the two differ."""
    pushed = np.flatnonzero(np.abs(recording.applied - recording.steer) > 0)
    pushes = [[milliseconds[at], float(recording.steer[at]), float(recording.applied[at])] for at in pushed]
    (folder / NAME).write_text(json.dumps({"format": FORMAT, "spec": recording.spec.to_dict(), "pushes": pushes}))


def with_note(recording: Recording, folder: Path, has_sides: bool = False) -> Recording:
    """Takes from the note only what still fits the data, which the user may have changed since."""
    if not (path := folder / NAME).is_file():
        return recording
    with parsing(path, "Delete it: the recording reads without it."):
        note = json.loads("".join(sources.read_lines(path)))
        check_format(note["format"], FORMAT, path, "note")
        spec = checked_spec(note["spec"])
        pushes = {int(time): (float(label), float(steer)) for time, label, steer in note.get("pushes", [])}
    applied = recording.applied.copy()
    for at, time in enumerate(np.round(1000 * recording.time).tolist()):
        if (push := pushes.get(time)) and abs(push[0] - float(recording.steer[at])) < 1e-6 and abs(push[1]) <= 1:
            applied[at] = push[1]
    seen = recording.spec
    if (spec.camera.width, spec.camera.height) != (seen.camera.width, seen.camera.height):
        return replace(recording, applied=applied)
    spec = replace(spec if has_sides else sources.without_sides(spec), rate_hz=seen.rate_hz)
    return replace(recording, spec=spec, applied=applied)
