"""The recording as a person sees it: on or off, how much there is, and what steering it holds."""

from __future__ import annotations

import logging
import math
import threading
from collections import deque
from typing import TYPE_CHECKING, Any

from copycar.core import Step

if TYPE_CHECKING:
    from copycar.recordings import StepWriter

BINS = 21
ERASE_S = 5.0
STANDING_M_S = 0.02
COASTING_S = 1.5  # without a speed sensor, a car is taken to roll this long after the throttle is let go

log = logging.getLogger(__name__)


class Tape:
    """Passes steps to a writer while it is `on`. Safe from any thread."""

    def __init__(self, writer: StepWriter) -> None:
        self.on = True
        self.rolling = False
        self._lock = threading.Lock()
        self._pushed_at = -math.inf
        self._begin(writer)

    def _begin(self, writer: StepWriter) -> None:
        from copycar.recordings.recorder import ERASABLE_FRAMES

        self.writer = writer
        self.histogram = [0] * BINS
        self._frames, self._seconds = 0, 0.0
        self._last_time = -math.inf
        self._kept: deque[tuple[int, int | None, float]] = deque(maxlen=ERASABLE_FRAMES)  # row, bin and duration
        self._erased: list[list[tuple[int, int | None, float]]] = []

    @property
    def labels(self) -> int:
        return sum(self.histogram)

    def append(self, step: Step, only_moving: bool = False) -> None:
        """A person at the wheel is recorded `only_moving`, since a parked car teaches nothing."""
        seen = step.observation
        if step.applied.throttle:
            self._pushed_at = seen.time
        moving = abs(seen.speed) > STANDING_M_S if seen.speed is not None else seen.time - self._pushed_at < COASTING_S
        if not self.on or (only_moving and not moving):
            self.skip()
            return
        with self._lock:
            row = self.writer.frames
            self.writer.append(step)
            if self.writer.frames > row:  # and not dropped
                took = seen.time - self._last_time
                steering = None if step.label is None else round((step.label.steer + 1) / 2 * (BINS - 1))
                self._kept.append((row, steering, took if 0 < took < 0.5 else 1 / self.writer.spec.rate_hz))
                self._count(self._kept[-1], 1)
            elif self.writer.dropped == 1:
                log.warning("The disk is too slow, so frames are NOT being recorded. Use a faster card or disk.")
            self.rolling, self._last_time = True, seen.time

    def skip(self) -> None:
        """A step has gone by unrecorded."""
        self.rolling, self._last_time = False, -math.inf
        self.writer.cut()

    def erase(self) -> int:
        with self._lock:
            erased = [self._kept.pop() for _ in range(self.writer.erase(ERASE_S))]
            for frame in erased:
                self._count(frame, -1)
            if erased:
                self._erased.append(erased)
            return len(erased)

    def undo_erase(self) -> int:
        with self._lock:
            restored = self._erased.pop() if self.writer.undo_erase() else []
            for frame in restored:
                self._count(frame, 1)
            self._kept = deque(sorted([*self._kept, *restored]), self._kept.maxlen)
            return len(restored)

    def swap(self, writer: StepWriter) -> StepWriter:
        """Goes on with another writer, and returns the old one for the caller to close."""
        with self._lock:
            old = self.writer
            self._begin(writer)
            return old

    def _count(self, frame: tuple[int, int | None, float], times: int) -> None:
        _, steering, seconds = frame
        self._frames += times
        self._seconds += times * seconds
        if steering is not None:
            self.histogram[steering] += times

    def to_dict(self) -> dict[str, Any]:
        dropped = self.writer.dropped
        return {
            "name": self.writer.path.name,
            "on": self.on,
            "rolling": self.rolling,
            "frames": self._frames,
            "seconds": max(0, round(self._seconds)),
            "histogram": list(self.histogram),
            "canUndo": bool(self._erased),
            "trouble": f"The disk is too slow: {dropped} frames were dropped." if dropped else None,
        }
