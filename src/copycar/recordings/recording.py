"""A recording of any kind, as columns."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from copycar import images
from copycar.core import Frame, Progress, Spec, no_progress

CENTRE, LEFT, RIGHT = 0, 1, 2
LOG_NAME = "driving_log.csv"
SAMPLE_BYTES = 128 * 2**20
COLUMNS = ("row", "time", "episode", "steer", "applied", "throttle", "speed", "command", "excluded")


def decoded(jpeg: bytes | None, at_least: tuple[int, int] = (0, 0)) -> Frame | None:
    """None for an image that is missing or damaged."""
    try:
        return images.decode(jpeg, at_least) if jpeg else None
    except ValueError:
        return None


def runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and stop index of each stretch that is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


@dataclass(frozen=True)
class Skipped:
    """A row or an image that could not be used."""

    where: str
    why: str


@dataclass(frozen=True)
class Recording:
    """One entry a frame, in the order driven. What was not measured is NaN. Images are read only on demand."""

    path: Path
    kind: str  # copycar, udacity or tub
    spec: Spec
    row: NDArray[np.int64]  # the frame's lasting number in its source, which edits refer to
    time: NDArray[np.float64]
    episode: NDArray[np.int32]  # a new one after each break in time
    steer: NDArray[np.float32]  # the label; NaN where a model drove
    applied: NDArray[np.float32]  # the steering that reached the wheels
    throttle: NDArray[np.float32]
    speed: NDArray[np.float32]
    command: NDArray[np.int8]
    excluded: NDArray[np.bool_]  # by an edit
    load: Callable[[int, int], bytes | None]  # a row and a camera to a JPEG, or None; safe from any thread
    skipped: list[Skipped] = field(default_factory=list)
    image_fault: Callable[[int], str] = "image {} is damaged".format  # why a row's image cannot be read

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: slice | NDArray[Any]) -> Recording:
        """Some of the frames, by slice, indexes or mask."""
        return replace(self, **{name: getattr(self, name)[which] for name in COLUMNS})

    @property
    def name(self) -> str:
        return self.place.resolve().name

    @property
    def place(self) -> Path:
        """What a user would call it: Udacity's logs all have one name, so they go by their folders."""
        return self.path.parent if self.path.name.lower() == LOG_NAME else self.path

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """The frames to learn from."""
        return np.isfinite(self.steer) & ~self.excluded

    def jpeg(self, index: int, camera: int = CENTRE) -> bytes | None:
        return self.load(int(self.row[index]), camera)

    def frame(self, index: int, camera: int = CENTRE, size: tuple[int, int] | None = None) -> Frame | None:
        """The image at a width and height (the camera's own by default), or None if it is missing or damaged."""
        size = size or (self.spec.camera.width, self.spec.camera.height)
        frame = decoded(self.jpeg(index, camera), size)
        return None if frame is None else images.resize(frame, size)

    def some_frames(self, count: int) -> NDArray[np.uint8]:
        """Up to so many readable images from all over the recording, the same ones each time."""
        count = min(count, max(2, SAMPLE_BYTES // (3 * self.spec.camera.width * self.spec.camera.height)))
        frames = (self.frame(index) for index in np.random.default_rng(0).permutation(len(self)))
        return np.stack(list(islice((frame for frame in frames if frame is not None), count)))

    def each_frame(
        self,
        use: Callable[[int, Frame], None],
        camera: int = CENTRE,
        size: tuple[int, int] | None = None,
        progress: Progress = no_progress,
    ) -> NDArray[np.bool_]:
        """Calls `use(index, frame)` for every readable frame, on all cores. Returns which were readable."""
        readable = np.zeros(len(self), bool)

        def read(start: int) -> None:
            for index in range(start, min(start + 256, len(self))):
                if (frame := self.frame(index, camera, size)) is not None:
                    use(index, frame)
                    readable[index] = True

        starts = range(0, len(self), 256)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for done, _ in enumerate(pool.map(read, starts), 1):
                progress(f"Reading {self.name}", done / len(starts))
        return readable

    def frames(self, size: tuple[int, int], camera: int = CENTRE) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """All images at a width and height, black where unreadable, and which were readable."""
        stack = np.zeros((len(self), size[1], size[0], 3), np.uint8)
        return stack, self.each_frame(stack.__setitem__, camera, size)
