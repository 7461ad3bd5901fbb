"""Which kind of recording lies at a path."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from copycar.core import Command, CopycarError
from copycar.files import StrPath, reading
from copycar.recordings.drive_file import read_drive
from copycar.recordings.recording import LOG_NAME, Recording
from copycar.recordings.tub import is_tub, read_tub
from copycar.recordings.udacity import LOG_SUFFIXES, read_udacity

SUFFIX = ".drive"
DEPTH = 2  # enough for mycar/data/tub_1

Place = tuple[str, Path]  # the kind, and our file, the log or the tub's folder


def locate(path: StrPath) -> list[Place]:
    """The recording at a path, or else those in the folders below it."""
    given = Path(os.path.expanduser(path))
    if not os.path.exists(given):
        raise CopycarError(f"There is nothing at {given}. Check the path.")
    if given.is_dir():
        places = recordings_in(given)
    elif given.suffix.lower() in LOG_SUFFIXES:
        places = [("udacity", given)]
    elif given.suffix in {".json", ".catalog"} and is_tub(os.listdir(given.parent)):
        places = [("tub", given.parent)]
    elif given.suffix.lower() in {".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"}:
        raise CopycarError(f"{given} is an archive. Unpack it, and give the folder.")
    elif given.suffix.lower() in {".xlsx", ".xls", ".ods"}:
        raise CopycarError(f"{given} is a spreadsheet. Save it as {LOG_NAME} beside IMG.")
    else:
        places = [("copycar", given)]
    if not places:
        raise CopycarError(
            f"{given} holds no recording. Looked for a {SUFFIX} file, Udacity's {LOG_NAME}, "
            "and a Donkeycar tub's catalog_N.catalog or record_N.json."
        )
    return places


def locate_one(path: StrPath) -> Place:
    first, *others = locate(path)
    if others:
        raise CopycarError(f"{path} holds {len(others) + 1} recordings. Name one of them, such as {first[1]}.")
    return first


def read_unedited(place: Place, behaviors: Mapping[str, Command] | None = None) -> Recording:
    kind, path = place
    with reading(path):
        if kind == "tub":
            return read_tub(path, behaviors)
        return read_udacity(path) if kind == "udacity" else read_drive(path)


def recordings_in(folder: Path) -> list[Place]:
    """Each once, however many links lead to it."""
    with reading(folder):
        places = _in_folder(folder, DEPTH) or owners_of(folder)
    return list({os.path.realpath(path): (kind, path) for kind, path in reversed(places)}.values())[::-1]


def owners_of(folder: Path) -> list[Place]:
    """The log or tub that this folder is, or holds the images of."""
    if (named := Path(os.path.abspath(folder))).name.lower() in {"img", "images"}:
        return _own(folder, os.listdir(folder)) or _own(named.parent, os.listdir(named.parent))
    return _own(folder, os.listdir(folder))


def _own(folder: Path, names: list[str]) -> list[Place]:
    if is_tub(names):
        return [("tub", folder)]
    tables = sorted(name for name in names if name.lower().endswith(LOG_SUFFIXES) and not name.startswith("."))
    logs = [name for name in tables if name.lower() == LOG_NAME]
    if not logs and any(name.lower() == "img" for name in names):
        logs = [name for name in tables if name.lower().endswith(".csv") or name.lower().startswith("driving_log")]
    return [("udacity", folder / name) for name in logs]


def _in_folder(folder: Path, depth: int) -> list[Place]:
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing if not entry.name.startswith((".", "__"))}
    if places := _own(folder, list(entries)):
        return places
    for name, entry in sorted(entries.items()):
        if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
            places += [("copycar", folder / name)] if name.lower().endswith(SUFFIX) else []
            continue
        # Unpacking an archive wraps it in a folder that holds nothing else, which does not count as a level.
        below = depth - (len(entries) > 1 or entry.is_symlink())
        if below >= 0 and os.access(entry, os.R_OK):
            places += _in_folder(folder / name, below)
    return places
