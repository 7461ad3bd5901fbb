"""Donkeycar's tubs, versions 1 and 2."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import numpy as np

from copycar.core import Camera, Command, CopycarError, Spec
from copycar.recordings import clock, sources
from copycar.recordings.note import with_note
from copycar.recordings.recording import CENTRE, Recording, Skipped

NOMINAL_HZ = 20.0
FASTEST_CAMERA_HZ = 130  # timestamps closer than this tell when a tub was copied, not when it was driven
MODES = ("user", "local_angle", "local", "pilot")  # who drove; in all but the first, a model steered
COMMAND_KEY = "copycar/command"

_V1_RECORD = re.compile(r"record_(\d{1,15})\.json", re.IGNORECASE)
_CATALOG = re.compile(r"catalog_\d+\.catalog", re.IGNORECASE)


class _Record(NamedTuple):
    """All that is kept of a record, which may also hold a lidar's whole scan."""

    image: str
    mode: str
    session: str
    behavior: tuple[str, str]  # its label, and its state's number
    command: int
    numbers: tuple[float, ...]  # time, label, applied steering, throttle and speed

    @classmethod
    def of(cls, fields: dict[str, Any]) -> _Record:
        get = fields.get
        mode = intern(str(get("user/mode") or "user").strip().lower()[:40])
        steer = _number(get("user/angle", get("user/steering")))
        # While the pilot drives, user/* holds the idle stick.
        label, applied = (steer, steer) if mode == "user" else (math.nan, _number(get("pilot/angle")))
        throttle = _number(get("pilot/throttle" if mode in ("local", "pilot") else "user/throttle"))
        return cls(
            str(get("cam/image_array"))[-1000:],
            mode,
            intern(str(get("_session_id"))[:40]),
            (intern(str(get("behavior/label"))), intern(str(get("behavior/state")))),
            int(command) if (command := get(COMMAND_KEY, 0)) in (1, 2, 3) else 0,
            (_time(fields), label, applied, throttle, _number(get("enc/speed"))),
        )


def is_tub(names: list[str]) -> bool:
    return any(_is_catalog(name) or _V1_RECORD.fullmatch(name) for name in names)


def _is_catalog(name: str) -> bool:
    return name.lower().endswith(".catalog") and not name.startswith(".")


def read_tub(folder: Path, behaviors: Mapping[str, Command] | None = None) -> Recording:
    skipped: list[Skipped] = []
    names = os.listdir(folder)
    catalogs = list(filter(_is_catalog, names))
    records = _version_2(folder, catalogs, skipped) if catalogs else _version_1(folder, names, skipped)
    finder = sources.ImageFinder(folder, "images")
    paths: dict[int, str] = {}
    for index, record in sorted(records.items()):
        if record.mode not in MODES:
            skipped.append(Skipped(f"record {index}", f"user/mode {record.mode!r} is none of {', '.join(MODES)}"))
        elif record.mode == "user" and not abs(record.numbers[1]) <= 1.001:
            skipped.append(Skipped(f"record {index}", "user/angle is not a number from -1 to 1"))
        elif path := finder.find(record.image):
            paths[index] = path
        else:
            skipped.append(Skipped(f"record {index}", f"image {record.image[-200:]} is missing"))
    if not paths:
        raise sources.nothing_usable(folder, "records with user/angle and an image in cam/image_array", skipped)

    row = np.array(list(paths), np.int64)
    kept = [records[index] for index in paths]
    time, *numbers = np.array([record.numbers for record in kept]).T
    label, applied, throttle = np.where(np.abs(numbers[:3]) < 2, np.clip(numbers[:3], -1, 1), np.nan).astype(np.float32)
    if clock.rate_of(time, math.inf) > FASTEST_CAMERA_HZ or np.mean(np.diff(time, prepend=-1) == 0) > 0.5:
        time[:] = math.nan
    time = clock.fill_clock(time, row, NOMINAL_HZ)
    sessions = np.array([record.session for record in kept], object)
    files = sources.ImageFiles(
        lambda row, camera: paths.get(row) if camera == CENTRE else None, [*paths.values()], folder
    )
    recording = Recording(
        path=folder,
        kind="tub",
        spec=Spec("donkeycar", Camera(*files.size), clock.rate_of(time, NOMINAL_HZ)),
        row=row,
        time=time,
        episode=clock.episodes_of(time, sessions[1:] != sessions[:-1]),
        steer=label,
        applied=applied,
        throttle=throttle,
        speed=np.where(np.abs(numbers[3]) < 1000, numbers[3], np.nan).astype(np.float32),
        command=np.array(_commands(kept, behaviors, folder), np.int8),
        excluded=np.zeros(len(row), bool),
        load=files.load,
        skipped=skipped,
        image_fault=files.fault,
    )
    return with_note(recording, folder)


def _number(value: object) -> float:
    try:
        return float(value) if isinstance(value, float | int | str) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def _time(record: dict[str, Any]) -> float:
    milliseconds = _number(record.get("_timestamp_ms", record.get("milliseconds")))
    if abs(milliseconds) < 1000 * clock.LATEST_S:
        return milliseconds / 1000
    try:
        return (datetime.fromisoformat(record["timestamp"]).replace(tzinfo=None) - clock.EPOCH).total_seconds()
    except (KeyError, TypeError, ValueError):
        return math.nan


def _index(value: object) -> int | None:
    number = _number(value)
    return int(number) if 0 <= number < 2**53 and number.is_integer() else None


def _indexes(values: object) -> set[int]:
    return {index for value in values if (index := _index(value)) is not None} if isinstance(values, list) else set()


def _version_2(folder: Path, catalogs: list[str], skipped: list[Skipped]) -> dict[int, _Record]:
    """Trusts each record's own index. Of two with one index, the later one's image overwrote the other's."""
    # Copying one tub into another leaves `catalog_0 2.catalog`, whose records name the other tub's images.
    own = set(filter(_CATALOG.fullmatch, catalogs)) or set(catalogs)
    skipped += [Skipped(name, "a copy, or another tub's catalog") for name in sorted(catalogs) if name not in own]
    records: dict[int, _Record] = {}
    for catalog in (folder / name for name in sorted(own, key=lambda name: (len(name), name))):
        for number, line in enumerate(sources.read_lines(catalog), 1):
            if len(line) > sources.MAX_LINE_CHARS:
                skipped.append(Skipped(f"{catalog.name} line {number}", sources.LONG_LINE))
                continue
            record = sources.parse_json(line)
            if record is None and '{"' in line:  # after an unclean stop, a whole record may follow a torn one
                skipped.append(Skipped(f"{catalog.name} line {number}", "a record is cut short"))
                if (record := sources.parse_json(line[line.rfind('{"') :])) is None:
                    continue
            if isinstance(record, dict) and (index := _index(record.get("_index"))) is not None:
                records[index] = _Record.of(record)
            elif line.strip():
                skipped.append(Skipped(f"{catalog.name} line {number}", "not a record with an _index"))
        sources.check_rows(len(records) + len(skipped), folder)
    for index in _deleted(folder / "manifest.json", skipped):
        records.pop(index, None)
    return records


def _deleted(manifest: Path, skipped: list[Skipped]) -> set[int]:
    text = "\n".join(sources.read_lines(manifest)) if manifest.is_file() else ""
    # Found by pattern, so that a manifest cut short or laid out by an editor still gives what it holds.
    listed = re.search(r'"deleted_indexes"\s*:\s*\[([\d,.\s"]*)(\]?)', text)
    if listed is None or not listed[2]:
        skipped.append(Skipped(manifest.name, "missing or cut short, so frames deleted in Donkeycar may be back"))
    if listed is None:
        return set()
    indexes = listed[1].replace('"', "").split(",")
    return _indexes(indexes if listed[2] else indexes[:-1])


def _version_1(folder: Path, names: list[str], skipped: list[Skipped]) -> dict[int, _Record]:
    files = {int(named[1]): name for name in names if (named := _V1_RECORD.fullmatch(name))}
    sources.check_rows(len(files), folder)
    excluded: set[int] = set()
    if (exclude := folder / "exclude.json").is_file():
        if not isinstance(listed := sources.parse_json("".join(sources.read_lines(exclude))), list):
            skipped.append(Skipped(exclude.name, "not a list of indexes, so frames excluded in Donkeycar are back"))
        excluded = _indexes(listed)
    records = {}
    for index in sorted(files.keys() - excluded):
        try:
            record = sources.parse_json("".join(sources.read_lines(folder / files[index])))
        except CopycarError:
            record = None
        if isinstance(record, dict):
            records[index] = _Record.of(record)
        else:
            skipped.append(Skipped(files[index], "not a whole record"))
    return records


def _commands(records: list[_Record], behaviors: Mapping[str, Command] | None, folder: Path) -> list[int]:
    """A behaviour is named by its label or by its state's number."""
    if not behaviors:
        return [record.command for record in records]
    names = [record.behavior for record in records]
    labels = {label if label != "None" else state for label, state in set(names)} - {"None"}
    if labels and not any(name in behaviors for pair in set(names) for name in pair):
        raise CopycarError(f"{folder} has none of those behaviours. It has: {', '.join(sorted(labels)[:20])}.")
    return [behaviors.get(label, behaviors.get(state, Command.FOLLOW)) for label, state in names]
