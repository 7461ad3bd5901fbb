"""What the readers of other programs' recordings share: limits, image folders, and clocks."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from copycar import images
from copycar.core import CopycarError, Spec
from copycar.recordings.recording import Skipped

MAX_ROWS = 2_000_000
MAX_TEXT_BYTES = 512 * 2**20
MAX_LINE_CHARS = 2**20
MAX_IMAGE_BYTES = 32 * 2**20
BREAK_S = 1.0  # a longer wait for a frame starts a new episode


class NothingUsable(CopycarError):
    """A recording without a single frame."""


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, without the NUL bytes that a power cut leaves."""
    if not path.is_file():
        raise CopycarError(f"{path} is not a file.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise CopycarError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB. Split the recording.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.startswith("\ufffd\ufffd") and "\0" in text[:8]:
        raise CopycarError(f"{path} is saved as UTF-16. Save it again as UTF-8.")
    check_rows(text.count("\n"), path)
    return text.replace("\0", "").split("\n")


def check_rows(count: int, path: Path) -> None:
    if count > MAX_ROWS:
        raise CopycarError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split the recording.")


class ImageFinder:
    """Finds images by the paths that another machine wrote, and only ever inside the recording's folder.

    A written path is never opened. Its parts are looked up in listings of the folders, whatever their case.
    """

    def __init__(self, root: Path, usual_folder: str) -> None:
        self._root = root
        self._usual = usual_folder
        self._listings: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        self._places: dict[str, list[dict[str, str]]] = {}

    def find(self, written: str) -> str | None:
        folder, _, name = written.lower().replace("\\", "/").rpartition("/")
        if folder not in self._places:
            parts = [part for part in folder.split("/") if part][-4:]
            tails = [parts[start:] for start in range(len(parts))] + [[self._usual.lower()], []]
            self._places[folder] = [files for tail in tails if (files := self._files_in(tail))]
        for files in self._places[folder]:
            if name in files:
                return files[name]
        return None

    def _files_in(self, parts: list[str]) -> dict[str, str]:
        files, folders = self._list(str(self._root))
        for part in parts:
            if part not in folders:
                return {}
            files, folders = self._list(folders[part])
        return files

    def _list(self, folder: str) -> tuple[dict[str, str], dict[str, str]]:
        if folder not in self._listings:
            files, folders = {}, {}
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_symlink() or self._may_follow(entry):
                        if entry.is_file():
                            files[entry.name.lower()] = entry.path
                        elif entry.is_dir():
                            folders[entry.name.lower()] = entry.path
            self._listings[folder] = files, folders
        return self._listings[folder]

    def _may_follow(self, link: os.DirEntry[str]) -> bool:
        # People do keep the image folder itself on another disk.
        is_image_folder = Path(link.path) == self._root / self._usual
        return is_image_folder or Path(os.path.realpath(link.path)).is_relative_to(self._root.resolve())


def read_image(path: str | None) -> bytes | None:
    if path is None:
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read() if os.fstat(file.fileno()).st_size <= MAX_IMAGE_BYTES else None
    except OSError:
        return None


def usual_size(paths: list[str], where: Path) -> tuple[int, int]:
    """The commonest width and height among a sample of the images."""
    sizes: Counter[tuple[int, int]] = Counter()
    why = ""
    for sample in (paths[:: max(1, len(paths) // 9)], paths[:: max(1, len(paths) // 1000)]):
        for path in sample:
            try:
                sizes[images.size_of(read_image(path) or b"\0")] += 1
            except ValueError as error:
                why = f"{Path(path).name}: {error}"
        if sizes:
            return sizes.most_common(1)[0][0]
    raise CopycarError(f"{where} has no readable JPEG image ({why}). Copy the images again, as JPEG.")


def nothing_usable(where: Path, wanted: str, skipped: Iterable[Skipped]) -> NothingUsable:
    reasons = "".join(f"\n  {skip.where}: {skip.why}" for skip in list(skipped)[:3])
    return NothingUsable(f"{where} has no usable frame. Looked for {wanted}.{reasons}")


def checked_spec(fields: Any, where: Path) -> Spec:
    """A spec from a file, whose numbers others will size arrays by and divide by."""
    try:
        spec = Spec.from_dict(fields)
        camera = spec.camera
        sizes = [camera.width, camera.height]
        positive = [camera.focal_px, camera.height_m, camera.bonnet_row, spec.wheelbase_m, spec.lock_rad]
        signed = [camera.pitch_rad or 0, camera.ahead_m, *(camera.sides_m or ()), spec.cruise_speed or 0]
        if (
            all(isinstance(side, int) and 0 < side <= images.MAX_SIDE_PX for side in sizes)
            and all(value is None or 0 < value < 1e6 for value in positive)
            and all(abs(value) < 1e6 for value in signed)
            and 0.01 <= spec.rate_hz < 1e6
        ):
            return spec
    except (KeyError, TypeError, AttributeError):
        pass
    raise CopycarError(f"{where} describes its camera or vehicle wrongly. Copy it again from where it was made.")


def without_sides(spec: Spec) -> Spec:
    return replace(spec, camera=replace(spec.camera, sides_m=None))


def parse_json(text: str) -> Any:
    """None for anything but JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def rate_of(time: NDArray[np.float64], otherwise: float) -> float:
    """Frames a second while recording, which breaks and dropped frames do not lower."""
    waits = np.diff(time)
    waits = waits[waits > 0]
    if not len(waits):
        return otherwise
    steady = waits[waits < 1.75 * np.median(waits)]
    return round(1 / float(steady.mean()), 2)


def episodes_of(
    time: NDArray[np.float64], breaks: NDArray[np.bool_] | None = None, nominal_hz: float = 20.0
) -> NDArray[np.int32]:
    """Numbers the stretches of unbroken time. `breaks` marks more frames, from the second on, that start one."""
    waits = np.diff(time)
    rate_hz = rate_of(time, nominal_hz) if len(time) > 10 else nominal_hz
    starts = (waits < 0) | (waits > max(BREAK_S, 3 / min(rate_hz, nominal_hz)))
    return np.concatenate([[0], np.cumsum(starts if breaks is None else starts | breaks)]).astype(np.int32)


def running_on(time: NDArray[np.float64], episode: NDArray[np.int32], least_break_s: float) -> NDArray[np.float64]:
    """The clock, put forward where an episode starts too soon after the last, as when a vehicle resets it."""
    short_by = np.where(np.diff(episode) != 0, np.maximum(0, least_break_s - np.diff(time)), 0)
    return time + np.concatenate([[0], np.cumsum(short_by)])


def fill_clock(time: NDArray[np.float64], row: NDArray[np.int64], nominal_hz: float) -> NDArray[np.float64]:
    """Gives frames without a time one, counted on from the nearest earlier frame that has one."""
    known = np.isfinite(time)
    if not known.any():
        return row / nominal_hz
    anchor = np.maximum.accumulate(np.where(known, np.arange(len(time)), np.argmax(known)))
    return time[anchor] + (row - row[anchor]) / rate_of(time[known], nominal_hz)


_STAMP = re.compile(r"(\d{4}_\d\d_\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})")


def time_in_name(moment: datetime) -> str:
    return moment.strftime("%Y_%m_%d_%H_%M_%S_%f")[:-3]


def times_in_names(names: Iterable[str]) -> NDArray[np.float64]:
    """Seconds from names such as center_2016_12_01_13_40_43_230.jpg, and NaN for other names."""
    midnights: dict[str, float] = {}
    times = []
    for name in names:
        if not (stamp := _STAMP.search(name, name.rfind(os.sep) + 1)):
            times.append(np.nan)
            continue
        day, hour, minute, second, milli = stamp.groups()
        if day not in midnights:
            midnights[day] = np.nan
            with suppress(ValueError):
                midnights[day] = float(np.datetime64(day.replace("_", "-"), "s").astype(np.int64))
        times.append(midnights[day] + int(hour) * 3600 + int(minute) * 60 + int(second) + int(milli) / 1000)
    return np.array(times, np.float64)
