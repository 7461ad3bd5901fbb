"""From a path that a user gives to the recordings there."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from copycar.core import Command, CopycarError
from copycar.files import StrPath
from copycar.recordings.edits import with_edits
from copycar.recordings.locate import locate, locate_one, read_unedited
from copycar.recordings.recording import Recording, Skipped
from copycar.recordings.sources import NothingUsable

Behaviors = Mapping[str, Command]


def read(path: StrPath, behaviors: Behaviors | None = None) -> Recording:
    """One recording of any kind, with its edits applied. `behaviors` turns a tub's own labels into commands."""
    return with_edits(read_unedited(locate_one(path), behaviors))


def read_all(
    data: StrPath | Recording | Iterable[StrPath | Recording], behaviors: Behaviors | None = None
) -> list[Recording]:
    """Every recording at the paths, each once. A folder of recordings gives them all."""
    recordings, seen = [], set[Path]()
    for item in [data] if isinstance(data, str | os.PathLike | Recording) else data:
        if isinstance(item, Recording):
            recordings.append(item)
            continue
        places = [found for _, found in locate(item) if found.resolve() not in seen]
        seen.update(found.resolve() for found in places)
        good, refusals = [], []
        for found in places:
            try:
                good.append(read(found, behaviors))
            except NothingUsable as refusal:  # Donkeycar leaves an empty tub whenever it is started and not driven
                refusals.append((found, refusal))
        if refusals and not good:
            raise refusals[0][1]
        for found, _ in refusals:
            good[0].skipped.append(Skipped(str(found), "it has no usable frame"))
        recordings += good
    if not recordings:
        raise CopycarError("No data was given. Name a recording, a Udacity folder or a Donkeycar tub.")
    return recordings


def parse_behaviors(pairs: Iterable[str]) -> dict[str, Command]:
    """From words such as Left_Lane=left, as typed on a command line."""
    behaviors = {}
    for pair in pairs:
        label, _, command = pair.rpartition("=")
        if not label or command.strip().upper() not in Command.__members__:
            raise CopycarError(f"{pair!r} is not LABEL=COMMAND, with follow, left, right or straight as the command.")
        behaviors[label] = Command[command.strip().upper()]
    return behaviors
