"""From any recording to our own file, a Udacity folder or a Donkeycar tub. JPEGs are copied as they are."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np

from copycar import images
from copycar.core import MPH, Action, Command, CopycarError, Observation, Progress, Step, no_progress
from copycar.files import StrPath, scratch_name, writing
from copycar.recordings import clock
from copycar.recordings.drive_file import read_steps
from copycar.recordings.edits import Edit, add_edit
from copycar.recordings.locate import SUFFIX
from copycar.recordings.note import write_note
from copycar.recordings.reading import Behaviors, read
from copycar.recordings.recorder import Recorder
from copycar.recordings.recording import CENTRE, LEFT, LOG_NAME, RIGHT, Recording, runs
from copycar.recordings.tub import COMMAND_KEY

Format = Literal["copycar", "udacity", "tub"]
CATALOG_LENGTH = 1000


@dataclass(frozen=True)
class Converted:
    frames: int
    left_out: int  # excluded or damaged, or unlabelled where the format cannot say so


def convert(
    data: StrPath | Recording,
    output: StrPath,
    to: Format | None = None,
    behaviors: Behaviors | None = None,
    progress: Progress = no_progress,
) -> Converted:
    """Writes a new recording, whole or not at all, with the edits applied."""
    target = Path(output).absolute()
    if to is None and target.suffix.lower() != SUFFIX:
        raise CopycarError(f"Say which format {output} is to have: --to udacity, --to tub, or a name in {SUFFIX}.")
    write = {"udacity": _write_udacity, "tub": _write_tub}.get(to or "", _write_drive)
    fills_folder = write is not _write_drive and os.path.isdir(target)
    _check_free(target, fills_folder)
    source = data if isinstance(data, Recording) else read(data, behaviors)
    if (np.diff(source.row) <= 0).any():
        raise CopycarError("The frames to convert must be in the order driven, each once.")
    readable = source.each_frame(lambda index, frame: None, size=(8, 8), progress=progress)
    # Donkeycar trains on every record, whoever drove, so a model's frames would teach it to go straight.
    kept = source[readable & (source.labelled if to in ("udacity", "tub") else ~source.excluded)]
    if not len(kept):
        raise CopycarError(f"{source.place} has no frame to convert: each is excluded, damaged or driven by a model.")
    episode = clock.episodes_of(kept.time, np.diff(kept.episode) != 0, kept.spec.rate_hz)
    kept = replace(kept, episode=episode)

    # An empty folder is filled where it stands, for it may be the current one, or a whole disk.
    scratch = (target if fills_folder else target.parent) / scratch_name(target)
    with writing(output):
        scratch.mkdir(parents=True)
        try:
            write(kept, made := scratch / "made", progress)
            _check_free(target, fills_folder)
            for part in sorted(made.iterdir(), key=Path.is_file) if fills_folder else [made]:
                part.rename(target / part.name if fills_folder else target)
        finally:
            shutil.rmtree(scratch)
    return Converted(len(kept), len(source) - len(kept))


def _check_free(target: Path, fills_folder: bool) -> None:
    with writing(target):
        if any(name[0] != "." for name in os.listdir(target)) if fills_folder else os.path.lexists(target):
            raise CopycarError(f"{target} exists already, and is never overwritten. Choose another name.")


def _indexes(recording: Recording, progress: Progress) -> Iterator[int]:
    for index in range(len(recording)):
        yield index
        progress("Writing", (index + 1) / len(recording))


def _write_drive(recording: Recording, path: Path, progress: Progress) -> None:
    whole_steps = read_steps(recording.path) if recording.kind == "copycar" else None
    with Recorder(path, recording.spec, may_drop=False) as recorder:
        for index in _indexes(recording, progress):
            if whole_steps:
                step = next(step for row, step in whole_steps if row >= recording.row[index])
            else:
                step = _step(recording, index)
            starts = index == 0 or recording.episode[index] != recording.episode[index - 1]
            command = Command(recording.command[index])
            seen = replace(step.observation, time=recording.time[index], command=command, resumed=bool(starts))
            recorder.append(replace(step, observation=seen), [recording.jpeg(index, side) for side in (LEFT, RIGHT)])


def _step(recording: Recording, index: int) -> Step:
    jpeg = recording.jpeg(index) or b"\0"
    speed, throttle = float(recording.speed[index]), float(np.nan_to_num(recording.throttle[index]))
    seen = Observation(images.decode(jpeg, (8, 8)), recording.time[index], speed, jpeg=jpeg)
    applied = Action(float(np.nan_to_num(recording.applied[index])), throttle)
    labelled = np.isfinite(recording.steer[index])
    return Step(
        seen, None if labelled else applied, Action(recording.steer[index], throttle) if labelled else None, applied
    )


def _start_folder(recording: Recording, folder: Path, image_folder: str) -> list[int]:
    """Returns each frame's time in milliseconds since 1970: all different, and with breaks that readers will see."""
    (folder / image_folder).mkdir(parents=True)
    least_break_s = max(2 * clock.BREAK_S, 4 / recording.spec.rate_hz)
    times = clock.running_on(recording.time, recording.episode, least_break_s)
    is_calendar_time = 1e9 < times[0] < 1e10
    milliseconds = np.round(1000 * (times if is_calendar_time else times - times[0] + round(time.time())))
    count = np.arange(len(times))
    distinct = list(map(int, np.maximum.accumulate(milliseconds - count) + count))
    write_note(recording, distinct, folder)
    return distinct


def _decimal(value: Any) -> str:
    return np.format_float_positional(np.float32(value), trim="-") if np.isfinite(value) else ""


def _write_udacity(recording: Recording, folder: Path, progress: Progress) -> None:
    milliseconds = _start_folder(recording, folder, "IMG")
    with (folder / LOG_NAME).open("w", encoding="utf-8", newline="") as log:
        for index in _indexes(recording, progress):
            stamp = clock.time_in_name(clock.EPOCH + timedelta(milliseconds=milliseconds[index]))
            cells = []
            for camera, side in ((CENTRE, "center"), (LEFT, "left"), (RIGHT, "right")):
                jpeg = recording.jpeg(index, camera)
                cells.append(f"IMG/{side}_{stamp}.jpg" if jpeg else "")
                if jpeg:
                    (folder / cells[-1]).write_bytes(jpeg)
            pedals = np.maximum(recording.throttle[index] * np.array([1, -1]), 0) + 0.0
            cells += map(_decimal, [recording.steer[index], *pedals, recording.speed[index] / MPH])
            log.write(",".join(cells) + "\n")
    for command in (Command.LEFT, Command.RIGHT, Command.STRAIGHT):
        for start, stop in runs(recording.command == command):
            add_edit(folder / LOG_NAME, Edit("command", start + 1, stop, command))


def _write_tub(recording: Recording, folder: Path, progress: Progress) -> None:
    """Donkeycar finds a record by its position, so indexes have no gaps and sidecars give each line's length."""
    milliseconds = _start_folder(recording, folder, "images")
    types = {"cam/image_array": "image_array", "user/angle": "float", "user/throttle": "float", "user/mode": "str"}
    types |= {"enc/speed": "float"} if np.isfinite(recording.speed).any() else {}
    types |= {COMMAND_KEY: "int"} if recording.command.any() else {}
    created, day = time.time(), time.strftime("%y-%m-%d")
    lines = []
    for index in _indexes(recording, progress):
        name = f"{index}_cam_image_array_.jpg"
        (folder / "images" / name).write_bytes(recording.jpeg(index) or b"")
        values = {
            "cam/image_array": name,
            "user/angle": float(_decimal(recording.steer[index])),
            "user/throttle": float(_decimal(recording.throttle[index]) or 0),
            "user/mode": "user",
            "enc/speed": float(speed) if (speed := _decimal(recording.speed[index])) else None,
            COMMAND_KEY: int(recording.command[index]),
        }
        record = {key: values[key] for key in types if values[key] is not None}
        record |= {"_index": index, "_session_id": f"{day}_{recording.episode[index]}"}
        lines.append(json.dumps(record | {"_timestamp_ms": milliseconds[index]}, sort_keys=True))
    catalogs: list[str] = []
    for start in range(0, len(lines), CATALOG_LENGTH):
        catalogs.append(name := f"catalog_{len(catalogs)}.catalog")
        part = lines[start : start + CATALOG_LENGTH]
        lengths = [len(line) + 1 for line in part]
        sidecar = {"created_at": created, "line_lengths": lengths, "path": f"{name}_manifest", "start_index": start}
        _write_lines(folder / name, part)
        _write_lines(folder / f"{name}_manifest", [json.dumps(sidecar)])
    ids = [f"{day}_{episode}" for episode in range(recording.episode[-1] + 1)]
    about = {"created_at": created, "sessions": {"all_full_ids": ids, "last_id": len(ids) - 1, "last_full_id": ids[-1]}}
    contents = {"paths": catalogs, "current_index": len(lines), "max_len": CATALOG_LENGTH, "deleted_indexes": []}
    _write_lines(folder / "manifest.json", list(map(json.dumps, [[*types], [*types.values()], {}, about, contents])))


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
