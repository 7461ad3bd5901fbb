"""Recordings, decoded once into one array of small frames with their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.core import CopycarError, Frame, Progress
from copycar.learn import labels
from copycar.learn.geometry import Geometry, survey
from copycar.learn.recipes import Recipe
from copycar.recordings.recording import CENTRE, LEFT, RIGHT, Recording

MEMORY_BYTES = 1_000_000_000  # for frames; beyond it, an even sample of them is kept
TAP_SMOOTHING_S = 0.2
STANDING_SHARE = 0.05  # of the usual speed
MIN_FRAMES = 10


@dataclass(frozen=True)
class Stated:
    """What the user says instead of leaving it to be worked out."""

    crop_rows: tuple[int, int] | None = None
    correction: float | None = None  # steering for a view one camera height off the line
    mirror: bool | None = None


@dataclass(frozen=True)
class Source:
    """One recording's camera, and the part of its frames that is kept."""

    recording: Recording
    geometry: Geometry
    crop_rows: tuple[int, int]
    look_ahead: float
    mirror: bool
    unreadable: int = 0  # centre images

    @property
    def correction(self) -> float:
        """Steering for a view one camera height off the line."""
        return 2 * self.geometry.turn_radius / self.look_ahead**2


@dataclass(frozen=True)
class Examples:
    """Columns with one entry a frame. A stored image is the crop at the net's size, with `pad` rows above and below."""

    sources: list[Source]
    stored: NDArray[np.uint8]
    pad: int
    slots: NDArray[np.int64]  # where in `stored` the centre, left and right images are; -1 if missing
    source: NDArray[np.int64]
    steer: NDArray[np.float32]
    command: NDArray[np.int8]
    part: NDArray[np.int8]

    def inputs(self, frames: NDArray[np.intp]) -> NDArray[np.uint8]:
        """Just as the model file will show them to the net."""
        return self.stored[self.slots[frames, CENTRE], self.pad : self.stored.shape[1] - self.pad]


def _source(recording: Recording, recipe: Recipe, stated: Stated) -> Source:
    found = survey(recording)
    geometry, height = found.geometry, recording.spec.camera.height
    by_recipe = recipe.crop and (round(recipe.crop[0] * height), round(recipe.crop[1] * height))
    top, bottom = stated.crop_rows or by_recipe or geometry.crop_rows
    if not 0 <= top <= bottom - 8 <= height - 8:
        raise CopycarError(f"Rows {top} to {bottom} are no crop of {recording.path}, whose frames have {height} rows.")
    look_ahead = (2 * geometry.turn_radius / stated.correction) ** 0.5 if stated.correction else geometry.look_ahead
    mirror = recipe.augmentation.mirror and not (recipe.mend and found.keeps_to_one_side)
    return Source(recording, geometry, (top, bottom), look_ahead, mirror if stated.mirror is None else stated.mirror)


def _lessons(recording: Recording, recipe: Recipe) -> Recording:
    """The frames worth learning from, with mended labels."""
    rate = recording.spec.rate_hz
    usable = recording.labelled
    if recipe.mend and np.isfinite(recording.speed[usable]).any():
        usual = np.nanquantile(np.abs(recording.speed[usable]), 0.75)
        usable &= ~(np.abs(recording.speed) <= STANDING_SHARE * usual)
    steer = np.where(usable, recording.steer, np.float32("nan"))
    if recipe.mend and not recipe.discrete:
        steer = labels.smooth(steer, recording.episode, labels.tappiness(steer) * TAP_SMOOTHING_S * rate)
    command = labels.widen_commands(recording.command, recording.episode, rate)
    return replace(recording, steer=steer, command=command)[usable]


def _store(source: Source, lessons: Recording, camera: int, into: NDArray[np.uint8], pad: int) -> NDArray[np.bool_]:
    rows, columns = into.shape[1] - 2 * pad, into.shape[2]
    width, height = source.geometry.width, source.geometry.height
    top, bottom = source.crop_rows
    # JPEG decodes faster at a half or a quarter of its size.
    shrink = next(n for n in (4, 2, 1) if n == 1 or (width >= n * columns and bottom - top >= 0.9 * n * rows))
    shrink = shrink if width % shrink == height % shrink == 0 else 1
    # Rows of the bonnet stay out even as padding: it sits differently in each camera and would give the label away.
    floor = max(bottom, source.geometry.crop_rows[1])
    row_at = top + (np.arange(-pad, rows + pad) + 0.5) * (bottom - top) / rows
    row_at = (np.minimum(row_at, floor - 0.5 * shrink) / shrink - 0.5).astype(np.float32)
    grid = cv2.convertMaps(*np.meshgrid(np.arange(columns, dtype=np.float32), row_at), cv2.CV_16SC2)

    def keep(index: int, frame: Frame) -> None:
        narrow = cv2.resize(frame, (columns, len(frame)), interpolation=cv2.INTER_AREA)
        cv2.remap(narrow, *grid, cv2.INTER_LINEAR, into[index], cv2.BORDER_REPLICATE)

    return lessons.each_frame(keep, camera, (width // shrink, height // shrink))


def _still(images: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Frames that barely differ from the one before: a car that stands, or a camera that froze."""
    sample = images[:, ::4, ::4, 1].astype(np.int16)
    change = np.abs(np.diff(sample, axis=0)).mean(axis=(1, 2))
    return np.append(False, change < 0.15 * np.quantile(change, 0.75)) if len(change) else np.zeros(len(images), bool)


def prepare(
    recordings: Sequence[Recording], recipe: Recipe, size: tuple[int, int], stated: Stated, progress: Progress
) -> Examples:
    useful = [(whole, lessons) for whole in recordings if len(lessons := _lessons(whole, recipe))]
    pad = int(np.ceil(size[0] * recipe.augmentation.shift[1])) + 1
    shape = (size[0] + 2 * pad, size[1], 3)
    cameras = [
        (CENTRE, LEFT, RIGHT) if recipe.augmentation.sides and whole.spec.camera.sides_m else (CENTRE,)
        for whole, _ in useful
    ]
    wanted = sum(len(lessons) * len(used) for (_, lessons), used in zip(useful, cameras, strict=True))
    share = min(1.0, MEMORY_BYTES / max(wanted * int(np.prod(shape)), 1))
    stored = np.zeros((int(wanted * share) + 3 * len(useful), *shape), np.uint8)
    sources, columns, filled = [], [], 0
    for (whole, lessons), used in zip(useful, cameras, strict=True):
        progress("reading", filled / len(stored))
        source = _source(whole, recipe, stated)
        part = labels.split_by_time(len(lessons), whole.spec.rate_hz, recipe.shares)
        chosen = _thin(lessons, share)
        lessons, slots = lessons[chosen], np.full((len(chosen), 3), -1)
        for camera in used:
            readable = _store(source, lessons, camera, stored[filled : filled + len(lessons)], pad)
            if camera == CENTRE:
                source = replace(source, unreadable=int((~readable).sum()))
                readable &= ~(_still(stored[filled : filled + len(lessons)]) & recipe.mend)
            slots[readable, camera] = filled + np.flatnonzero(readable)
            filled += len(lessons)
            progress("reading", filled / len(stored))
        entry = slots, np.full(len(lessons), len(sources)), lessons.steer, lessons.command, part[chosen]
        columns.append([column[slots[:, CENTRE] >= 0] for column in entry])
        sources.append(source)
    progress("reading", 1.0)
    if (count := sum(len(entry[0]) for entry in columns)) < MIN_FRAMES:
        raise CopycarError(
            f"Only {count} frames have a readable image, a driver's own steering and a moving car, and training "
            f"needs {MIN_FRAMES} at the very least. `copycar inspect` says what became of the others."
        )
    return Examples(sources, stored, pad, *(np.concatenate(column) for column in zip(*columns, strict=True)))


def _thin(lessons: Recording, share: float) -> NDArray[np.intp]:
    """An even share of the frames, in which the scarce ones with a command count five times."""
    if share == 1:
        return np.arange(len(lessons))
    worth = np.cumsum(np.where(lessons.command > 0, 5, 1))
    return np.unique(np.searchsorted(worth, np.linspace(1, worth[-1], max(1, int(share * len(lessons))))))
