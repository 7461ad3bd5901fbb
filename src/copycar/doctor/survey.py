"""One pass over a recording's images, which leaves a few numbers a frame for the checks to judge."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from copycar import motion, stillness
from copycar.core import Progress, no_progress
from copycar.recordings.recording import Recording

PIECE = 4096  # frames in memory at once
IDLE_THROTTLE = 0.05

Mask = NDArray[np.bool_]
Series = NDArray[np.float64]


def smooth(values: NDArray[np.floating] | Mask, frames: float) -> Series:
    """The running mean of what is finite, over an odd number of frames. NaN stays NaN."""
    known = np.isfinite(values)
    half = min(int(frames / 2), len(values))
    total, count = (
        np.cumsum(np.pad(part, (half + 1, half)), dtype=float) for part in (np.where(known, values, 0), known)
    )
    width = 2 * half + 1
    return np.where(known, (total[width:] - total[:-width]) / np.maximum(count[width:] - count[:-width], 1), np.nan)


@dataclass(frozen=True)
class Survey:
    """Each array has an entry for every frame of `recording`."""

    recording: Recording
    readable: Mask
    digest: NDArray[np.uint64]  # equal for equal pictures
    change: Series  # grey levels since the frame before; NaN at a break
    turn: Series  # frame widths to the right, until the next frame; NaN at a break
    light: Series  # frames x 5, as logarithms: brightness, contrast, warmth, and the first two of the road alone

    @property
    def rate_hz(self) -> float:
        return self.recording.spec.rate_hz

    @cached_property
    def usable(self) -> Mask:
        return self.readable & self.recording.labelled

    @cached_property
    def repeats(self) -> Mask:
        """The very same picture as the frame before."""
        return np.append(False, self.digest[1:] == self.digest[:-1]) & self.readable

    @cached_property
    def standing(self) -> Mask:
        speed, throttle = self.recording.speed, np.abs(self.recording.throttle)
        # Without a speedometer: the picture hardly changes. With the motor on, no change at all is a frozen camera.
        fresh = np.where(self.repeats & (throttle > IDLE_THROTTLE), np.nan, self.change)
        still = stillness.still(smooth(fresh, self.rate_hz / 2))
        measured = np.isfinite(speed) & stillness.has_speedometer(speed)
        return np.where(measured, stillness.slow(speed), still) & self.usable

    @cached_property
    def frozen(self) -> Mask:
        return self.repeats & self.usable & ~self.standing

    @cached_property
    def driving(self) -> Mask:
        """What training will learn from."""
        return self.usable & ~self.standing & ~self.frozen

    @cached_property
    def steering(self) -> Series:
        """The labels while driving, with taps evened out, and NaN elsewhere."""
        return smooth(np.where(self.driving, self.recording.steer, np.nan), self.rate_hz / 2)


def _brightness_and_contrast(grey: NDArray[np.int16]) -> tuple[Series, Series]:
    brightness = grey.mean(axis=1) + 5
    return brightness, (grey.std(axis=1) + 2) / brightness


def survey(recording: Recording, progress: Progress = no_progress) -> Survey:
    count = len(recording)
    readable, digest = np.zeros(count, bool), np.zeros(count, np.uint64)
    change, turn, light = np.full(count, np.nan), np.full(count, np.nan), np.zeros((count, 5))
    for start in range(0, count, PIECE):
        progress(f"Looking at {recording.name}", start / count)
        piece = slice(start, start + PIECE + 1)  # one frame more, to pair the last with
        frames, readable[piece] = recording[piece].frames(motion.SIZE)
        digest[piece] = np.frombuffer(b"".join(hashlib.sha1(frame).digest()[:8] for frame in frames), np.uint64)
        coarse = frames[:, ::3, ::3]
        grey = coarse[..., 1].reshape(len(frames), -1).astype(np.int16)
        change[piece][1:] = stillness.change(frames)[1:]
        turn[piece][:-1] = motion.visual_yaw(frames[:-1], frames[1:])
        red, blue = (coarse[..., channel].mean(axis=(1, 2)) + 5 for channel in (0, 2))
        road = grey[:, int(0.6 * grey.shape[1]) :]
        light[piece] = np.log([*_brightness_and_contrast(grey), red / blue, *_brightness_and_contrast(road)]).T
    progress(f"Looking at {recording.name}", 1.0)
    follows = readable[1:] & readable[:-1] & (np.diff(recording.episode) == 0)
    follows &= np.diff(recording.time) < 2.5 / recording.spec.rate_hz
    change[1:][~follows] = turn[:-1][~follows] = np.nan
    return Survey(recording, readable, digest, change, turn, light)
