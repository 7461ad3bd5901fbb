"""Trimming and labelling that destroys nothing: edits are only ever appended, and applied on reading.

Our own recording holds its edits. Other programs' data gets a file of ours beside it, and data that cannot be written
to gets one in the user's home folder.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from copycar.core import Command, CopycarError
from copycar.files import StrPath, writing
from copycar.formats import MALFORMED, check_format, parsing
from copycar.recordings import drive_file, sources
from copycar.recordings.locate import Place, locate_one, read_unedited
from copycar.recordings.recording import Recording, Skipped

FORMAT = 1


@dataclass(frozen=True)
class Edit:
    """A change to the rows from first to last, both included. Later edits override earlier ones."""

    kind: Literal["exclude", "restore", "command"]
    first_row: int
    last_row: int
    command: Command | None = None

    def __post_init__(self) -> None:
        rows = (self.first_row, self.last_row)
        if self.kind not in ("exclude", "restore", "command"):
            raise CopycarError("An edit is one of exclude, restore and command.")
        if not all(isinstance(row, int | np.integer) for row in rows) or not 0 <= rows[0] <= rows[1] < 2**63:
            raise CopycarError("An edit's rows are whole numbers from 0, the first no later than the last.")
        if self.kind == "command" and self.command not in list(Command):
            raise CopycarError("A command edit needs a command: 0 follow, 1 left, 2 right or 3 straight on.")
        object.__setattr__(self, "first_row", int(self.first_row))
        object.__setattr__(self, "last_row", int(self.last_row))
        object.__setattr__(self, "command", Command(self.command or 0) if self.kind == "command" else None)

    def values(self) -> tuple[Any, ...]:
        """For the edits table of our own file."""
        return time.time(), self.kind, self.first_row, self.last_row, self.command and int(self.command)


@dataclass(frozen=True)
class _Stored:
    made: float
    edit: Edit
    times: tuple[float, float] | None = None  # of its first and last frame, which outlast a log's line numbers


def add_edit(data: StrPath, edit: Edit) -> None:
    """Keeps an edit, synced to the disk before this returns."""
    place = kind, path = locate_one(data)
    own = path.resolve() if kind == "copycar" else _beside(place)
    writable = os.access(own.parent, os.W_OK) and (not own.exists() or os.access(own, os.W_OK))
    if kind == "copycar" and writable:
        with drive_file.opened(path, to_write=True) as db, db:
            db.execute(drive_file.INSERT_EDIT, edit.values())
        return
    row, clock = _clock(place, max(os.stat(part).st_mtime_ns for part in (path, path / "images") if part.exists()))
    covered = clock[(row >= edit.first_row) & (row <= edit.last_row)]
    if not len(covered):
        return
    fields = dict(zip(("made", "kind", "first_row", "last_row", "command"), edit.values(), strict=True))
    line = json.dumps({"format": FORMAT, **fields, "times": [covered[0], covered[-1]]})
    with writing(own):
        if writable and (_is_plain_file(own) or not os.path.lexists(own)):
            with suppress(PermissionError):  # Windows calls every folder writable
                return _append(own, line)
    with writing(_at_home(path)):
        _append(_at_home(path), line)


def _is_plain_file(path: Path) -> bool:
    """Not a link, which might lead anywhere, nor a pipe."""
    return os.path.isfile(path) and not path.is_symlink()


def _append(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        # The newline comes first, so that a line torn by a power cut cannot swallow this one.
        file.write(f"\n{line}")
        file.flush()
        os.fsync(file.fileno())


def read_edits(data: StrPath) -> list[Edit]:
    """All edits, oldest first."""
    return [stored.edit for stored in _stored(locate_one(data), [])]


def with_edits(recording: Recording) -> Recording:
    excluded, command, skipped = recording.excluded.copy(), recording.command.copy(), list(recording.skipped)
    for stored in _stored((recording.kind, recording.path), skipped):
        frames = _frames_of(stored, recording)
        if stored.edit.command is not None:
            command[frames] = stored.edit.command
        else:
            excluded[frames] = stored.edit.kind == "exclude"
    return replace(recording, excluded=excluded, command=command, skipped=skipped)


def _frames_of(stored: _Stored, recording: Recording) -> slice | NDArray[np.bool_]:
    start, stop = np.searchsorted(recording.row, [stored.edit.first_row - 1, stored.edit.last_row], "right")
    if stored.times is None or (start < stop and (recording.time[start], recording.time[stop - 1]) == stored.times):
        return slice(start, stop)
    # Rows have been added or removed since, or this is another recording in the same place.
    return (recording.time >= stored.times[0]) & (recording.time <= stored.times[1])


@lru_cache(1)
def _clock(place: Place, changed_at: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    recording = read_unedited(place)
    return recording.row, recording.time


def _beside(place: Place) -> Path:
    kind, path = place
    return path / "copycar.edits" if kind == "tub" else path.with_name(f"{path.name}.copycar.edits")


def _at_home(path: Path) -> Path:
    home = Path(os.environ.get("COPYCAR_HOME") or os.path.expanduser("~/.copycar"))
    return home / "edits" / f"{hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]}.edits"


def _stored(place: Place, skipped: list[Skipped]) -> list[_Stored]:
    kind, path = place
    if kind == "copycar":
        with drive_file.opened(path) as db:
            rows = db.execute("SELECT * FROM edits").fetchall()
        with parsing(path, drive_file.REMEDY, CopycarError):
            own = [_Stored(float(made), Edit(*edit)) for made, *edit in rows]
    else:
        own = _read_file(_beside(place), skipped)
    at_home = _read_file(_at_home(path), skipped)
    # Sorted only if need be, for a car without a network has no sound clock.
    return sorted(own + at_home, key=lambda stored: stored.made) if own and at_home else own + at_home


def _read_file(path: Path, skipped: list[Skipped]) -> list[_Stored]:
    edits = []
    for number, line in enumerate(sources.read_lines(path) if _is_plain_file(path) else [], 1):
        fields = sources.parse_json(line)
        with suppress(*MALFORMED):
            check_format(fields["format"], FORMAT, path, "edit")
        try:
            edit = Edit(fields["kind"], fields["first_row"], fields["last_row"], fields["command"])
            first, last = map(float, fields["times"])
            edits.append(_Stored(float(fields["made"]), edit, (first, last)))
        except (*MALFORMED, CopycarError):
            if line.strip():
                skipped.append(Skipped(f"{path.name} line {number}", "not a whole edit"))
    return edits
