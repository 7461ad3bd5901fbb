"""Recordings, decoded once into one array of small frames with their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar import stillness
from copycar.core import CopycarError, Frame, Progress
from copycar.learn import labels
from copycar.learn.geometry import View, survey
from copycar.learn.recipes import Recipe
from copycar.recordings.recording import CENTRE, LEFT, RIGHT, Recording

MEMORY_BYTES = 1_000_000_000  # for frames; beyond it, an even sample of them is kept
TAP_SMOOTHING_S = 0.18
MIN_FRAMES = 10


@dataclass(frozen=True)
class Stated:
    """What the user says instead of leaving it to be worked out."""

    crop_rows: tuple[int, int] | None = None
    correction: float | None = None  # steering for a view one camera height off the line
    mirror: bool | None = None


@dataclass(frozen=True)
class Source:
    """A recording, and how its frames are used."""

    recording: Recording
    view: View
    unreadable: int = 0  # centre images


@dataclass(frozen=True)
class Examples:
    """Columns with one entry a frame. A stored image is the crop at the net's size, with `pad` rows above and below."""

    views: list[View]
    stored: NDArray[np.uint8]
    pad: int
    slots: NDArray[np.int64]  # where in `stored` the centre, left and right images are; -1 if missing
    view: NDArray[np.int64]
    steer: NDArray[np.float32]
    command: NDArray[np.int8]
    part: NDArray[np.int8]

    def inputs(self, frames: NDArray[np.intp]) -> NDArray[np.uint8]:
        """Just as the model file will show them to the net."""
        return self.stored[self.slots[frames, CENTRE], self.pad : self.stored.shape[1] - self.pad]


def view_of(recording: Recording, recipe: Recipe, stated: Stated) -> View:
    found = survey(recording)
    geometry, height = found.geometry, recording.spec.camera.height
    by_recipe = recipe.crop and (round(recipe.crop[0] * height), round(recipe.crop[1] * height))
    top, bottom = stated.crop_rows or by_recipe or geometry.crop_rows
    if not 0 <= top <= bottom - 8 <= height - 8:
        raise CopycarError(f"Rows {top} to {bottom} are no crop of {recording.path}, whose frames have {height} rows.")
    look_ahead = (2 * geometry.turn_radius / stated.correction) ** 0.5 if stated.correction else geometry.look_ahead
    mirror = recipe.augmentation.mirror and not (recipe.mend and found.keeps_to_one_side)
    return View(geometry, (top, bottom), look_ahead, mirror if stated.mirror is None else stated.mirror)


def _lessons(recording: Recording, recipe: Recipe) -> Recording:
    """The frames worth learning from, with mended labels."""
    rate = recording.spec.rate_hz
    usable = recording.labelled
    if recipe.mend:
        usable &= ~stillness.slow(recording.speed)
    steer = np.where(usable, recording.steer, np.float32("nan"))
    if recipe.mend and not recipe.discrete:
        steer = labels.smooth(steer, recording.episode, labels.tappiness(steer) * TAP_SMOOTHING_S * rate)
    command = labels.widen_commands(recording.command, recording.episode, rate)
    return replace(recording, steer=steer, command=command)[usable]


class Shelf:
    """Keeps one view's frames in an array: cropped, at the net's size, with `pad` more rows above and below."""

    def __init__(self, view: View, into: NDArray[np.uint8], pad: int) -> None:
        self._into, rows, self._columns = into, into.shape[1] - 2 * pad, into.shape[2]
        width, height = view.geometry.width, view.geometry.height
        top, bottom = view.crop_rows
        # A frame decodes, or renders, faster at a half or a quarter of its size.
        enough = (n for n in (4, 2) if width >= n * self._columns and bottom - top >= 0.9 * n * rows)
        shrink = next((n for n in enough if width % n == height % n == 0), 1)
        self.frame_size = width // shrink, height // shrink
        # The bonnet stays out even as padding: it sits differently in each camera and would give the label away.
        floor = max(bottom, view.geometry.crop_rows[1])
        row_at = top + (np.arange(-pad, rows + pad) + 0.5) * (bottom - top) / rows
        row_at = (np.minimum(row_at, floor - 0.5 * shrink) / shrink - 0.5).astype(np.float32)
        across, down = np.meshgrid(np.arange(self._columns, dtype=np.float32), row_at)
        self._whole, self._fraction = cv2.convertMaps(across, down, cv2.CV_16SC2)

    def keep(self, index: int, frame: Frame) -> None:
        narrow = cv2.resize(frame, (self._columns, len(frame)), interpolation=cv2.INTER_AREA)
        cv2.remap(narrow, self._whole, self._fraction, cv2.INTER_LINEAR, self._into[index], cv2.BORDER_REPLICATE)


def prepare(
    recordings: Sequence[Recording], recipe: Recipe, size: tuple[int, int], stated: Stated, progress: Progress
) -> tuple[Examples, list[Source]]:
    useful = [(whole, lessons) for whole in recordings if len(lessons := _lessons(whole, recipe))]
    pad = recipe.augmentation.spare_rows(size[0])
    shape = (size[0] + 2 * pad, size[1], 3)
    cameras = [
        (CENTRE, LEFT, RIGHT) if recipe.augmentation.sides and whole.spec.camera.sides_m else (CENTRE,)
        for whole, _ in useful
    ]
    wanted = sum(len(lessons) * len(used) for (_, lessons), used in zip(useful, cameras, strict=True))
    share = min(1.0, MEMORY_BYTES / max(wanted * int(np.prod(shape)), 1))
    stored = np.zeros((int(wanted * share) + 3 * len(useful), *shape), np.uint8)
    sources: list[Source] = []
    columns, filled = [], 0
    for (whole, lessons), used in zip(useful, cameras, strict=True):
        progress("reading", filled / len(stored))
        view, unreadable = view_of(whole, recipe, stated), 0
        part = labels.split_by_time(len(lessons), whole.spec.rate_hz, recipe.shares)
        chosen = _thin(lessons, share)
        lessons, slots = lessons[chosen], np.full((len(chosen), 3), -1)
        for camera in used:
            shelf = Shelf(view, stored[filled : filled + len(lessons)], pad)
            readable = lessons.each_frame(shelf.keep, camera, shelf.frame_size)
            if camera == CENTRE:
                unreadable = int((~readable).sum())
                if recipe.mend:
                    readable &= ~stillness.still(stillness.change(stored[filled : filled + len(lessons)]))
            slots[readable, camera] = filled + np.flatnonzero(readable)
            filled += len(lessons)
            progress("reading", filled / len(stored))
        entry = slots, np.full(len(lessons), len(sources)), lessons.steer, lessons.command, part[chosen]
        columns.append([column[slots[:, CENTRE] >= 0] for column in entry])
        sources.append(Source(whole, view, unreadable))
    progress("reading", 1.0)
    if (count := sum(len(entry[0]) for entry in columns)) < MIN_FRAMES:
        raise CopycarError(
            f"Only {count} frames have a readable image, a driver's own steering and a moving car, and training "
            f"needs {MIN_FRAMES} at the very least. `copycar inspect` says what became of the others."
        )
    joined = (np.concatenate(column) for column in zip(*columns, strict=True))
    return Examples([source.view for source in sources], stored, pad, *joined), sources


def _thin(lessons: Recording, share: float) -> NDArray[np.intp]:
    """An even share of the frames, in which the scarce ones with a command count five times."""
    if share == 1:
        return np.arange(len(lessons))
    worth = np.cumsum(np.where(lessons.command > 0, 5, 1))
    return np.unique(np.searchsorted(worth, np.linspace(1, worth[-1], max(1, int(share * len(lessons))))))
