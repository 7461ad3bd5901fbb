"""Batches, augmented afresh, with the steering that each change of view calls for."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from copycar.learn import kernel, labels
from copycar.learn.examples import Examples
from copycar.learn.geometry import View
from copycar.learn.recipes import Augmentation

CHUNK_PIXELS = 3_300_000  # a thread's piece of work: long enough to hide Python, short enough for the cache
BEND_REACH = 1.6  # look-aheads; the road is bent no further, or the horizon would fly apart
Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Batch:
    images: NDArray[np.uint8]
    steer: NDArray[np.float32]
    command: NDArray[np.int64]


class Warp(NamedTuple):
    """For each sample: the camera moved and turned to the right, and the road bent to the right and widened."""

    offset: Floats
    yaw: Floats
    bend: Floats
    stretch: Floats


class Augmenter:
    """`weights` say how often each frame is drawn."""

    in_a_row = 1  # samples of each frame that is drawn, all mirrored or none

    def __init__(self, examples: Examples, limits: Augmentation, weights: Floats) -> None:
        self.examples, self.limits = examples, limits
        self._cumulative = np.cumsum(weights) / weights.sum()
        self.rows, self.columns = examples.stored.shape[1] - 2 * examples.pad, examples.stored.shape[2]
        views = examples.views
        self._to_input = np.stack([self._input_from_frame(view) @ view.geometry.to_pixel() for view in views])
        self._to_ray = np.linalg.inv(self._to_input)
        self._cameras = np.array([(0.0, *(view.geometry.sides or (0.0, 0.0))) for view in views])
        self._mirror = np.array([view.mirror for view in views])
        self._radius, self._lock, self._ahead, self._look_ahead = np.array(
            [(v.geometry.turn_radius, v.geometry.lock_rad, v.geometry.ahead, v.look_ahead) for v in views]
        ).T

    def _input_from_frame(self, view: View) -> Floats:
        top, bottom = view.crop_rows
        across, down = self.columns / view.geometry.width, self.rows / (bottom - top)
        return np.array([[across, 0, (across - 1) / 2], [0, down, (0.5 - top) * down - 0.5], [0, 0, 1]])

    def batches(self, size: int, count: int, seed: tuple[int, ...], threads: int, ahead: bool) -> Iterator[Batch]:
        """The same batches for a seed, however many threads make them. `ahead` overlaps them with a GPU's work."""
        per_chunk = max(1, CHUNK_PIXELS // (size * self.rows * self.columns))
        sizes = [size * min(per_chunk, count - done) for done in range(0, count, per_chunk)]
        with ThreadPoolExecutor(threads) as pool:

            def begin(first: int) -> Iterator[Batch]:
                chunks = range(first, min(first + threads, len(sizes)))
                return pool.map(lambda chunk: self.sample(sizes[chunk], np.random.default_rng([*seed, chunk])), chunks)

            coming = None
            for first in range(0, len(sizes), threads):
                ready = list(coming or begin(first))
                coming = begin(first + threads) if ahead else None
                for chunk in ready:
                    for start in range(0, len(chunk.steer), size):
                        piece = slice(start, start + size)
                        yield Batch(chunk.images[piece], chunk.steer[piece], chunk.command[piece])

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        examples, limits = self.examples, self.limits

        def chance_for_each_frame() -> Floats:
            return rng.random(count // self.in_a_row).repeat(self.in_a_row)

        frame = np.searchsorted(self._cumulative, chance_for_each_frame(), "right").clip(max=len(examples.steer) - 1)
        view = examples.view[frame]
        camera = rng.integers(0, 3, count)
        camera[examples.slots[frame, camera] < 0] = 0

        def within(limit: float) -> Floats:
            return rng.uniform(-limit, limit, count)

        def draw_warp() -> Warp:
            strength = rng.random(count) ** 0.5  # mostly near the line, where the car will spend its time
            offset, yaw, bend = (strength * within(x) for x in (limits.offset, limits.yaw_rad, limits.bend))
            return Warp(offset, yaw, bend / self._radius[view], 1 + within(limits.stretch))

        warp, shift_x, shift_y = draw_warp(), within(limits.shift[0]), within(limits.shift[1])
        starts, strides = self._rows_under(warp, view)
        margins = np.zeros((count, self.rows))
        if limits.offset or limits.yaw_rad:
            # A warp drags in pixels from beyond the frame, and a net would read its label off those streaks. So
            # both ends of a row get the same streak, which is sometimes that of a warp that never happened.
            decoy = self._overhang(*self._rows_under(draw_warp(), view)) * (rng.random((count, 1)) < 0.5)
            margins = np.maximum(self._overhang(starts, strides), decoy)
        jolt = self._jolt(view, within(limits.roll_rad), shift_x, shift_y)
        starts, strides = starts @ jolt, (strides[:, None] @ jolt)[:, 0]
        steer = self.label(frame, camera, warp, shift_x).astype(np.float32)

        mirrored = self._mirror[view] & (chance_for_each_frame() < 0.5)
        starts[mirrored] += (self.columns - 1) * strides[mirrored, None]
        strides[mirrored] *= -1
        steer[mirrored] *= -1
        command = np.where(mirrored, labels.MIRRORED_COMMAND[examples.command[frame]], examples.command[frame])
        images = np.empty((count, self.rows, self.columns, 3), np.uint8)
        light = self._light(count, rng)
        kernel.render(examples.stored, examples.slots[frame, camera], starts, strides, margins, light, out=images)
        if limits.colour_mixes or limits.tone_curves:
            kernel.repaint(images, self._tone_curves(count, rng), self._colour_mixes(count, rng))
        return Batch(images, steer, command.astype(np.int64))

    def label(self, frame: NDArray[np.intp], camera: NDArray[np.int64], warp: Warp, shift_x: Floats) -> Floats:
        """Pure pursuit: the steering for the arc that rejoins the driver's line one look-ahead on."""
        limits, view = self.limits, self.examples.view[frame]
        radius, lock, ahead, look_ahead = (
            each[view] for each in (self._radius, self._lock, self._ahead, self._look_ahead)
        )
        steer, beside = self.examples.steer[frame] + limits.shift_steer * shift_x, self._cameras[view, camera]
        if limits.side_steer is not None:
            steer, beside = steer + limits.side_steer * np.array([0, 1, -1])[camera], np.zeros(len(frame))
        astray = warp.stretch * beside + warp.offset + (look_ahead - ahead) * warp.yaw
        reach = np.clip(1 - ahead / look_ahead, 0.3, 1)  # the bend starts at the camera, and the arc at the axle
        turn = np.tan(steer.clip(-1, 1) * lock) / np.tan(lock) * warp.stretch
        turn += radius * (warp.bend * reach - 2 * astray / look_ahead**2)
        return np.clip(np.arctan(turn * np.tan(lock)) / lock, -1, 1)

    def _rows_under(self, warp: Warp, view: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """Where each row of the warped picture starts in the real one, and how it advances."""
        offset, yaw, bend, stretch = warp
        left_edge = np.stack([np.zeros(self.rows), np.arange(self.rows), np.ones(self.rows)])
        rays, step = self._to_ray[view] @ left_edge, self._to_ray[view, :, 0]
        down, forward = rays[:, 1].clip(min=0), rays[:, 2]
        distance = np.minimum(forward / np.maximum(down, 1e-6), BEND_REACH * self._look_ahead[view, None])
        rays[:, 0] += offset[:, None] * down - bend[:, None] * distance * forward / 2
        cos, sin, zero, one = np.cos(yaw), np.sin(yaw), np.zeros_like(yaw), np.ones_like(yaw)
        turn = np.array([[cos / stretch, zero, sin / stretch], [zero, one, zero], [-sin, zero, cos]])
        to_input = self._to_input[view] @ turn.transpose(2, 0, 1)
        return (to_input @ rays).transpose(0, 2, 1), (to_input @ step[:, :, None])[:, :, 0]

    def _overhang(self, starts: Floats, strides: Floats) -> Floats:
        """How many pixels of each row, at its worse end, fall outside the real view."""
        last = self.columns - 1
        step_x, step_w = strides[:, None, 0], strides[:, None, 2]
        enters, leaves = -starts[..., 0] / step_x, (last * starts[..., 2] - starts[..., 0]) / (step_x - last * step_w)
        return np.maximum(enters, last - leaves).clip(0, 0.4 * last)

    def _jolt(self, view: NDArray[np.int64], roll: Floats, shift_x: Floats, shift_y: Floats) -> Floats:
        """Rolls and shifts row vectors of the input about its middle, and moves them onto the padded image."""
        squash = np.abs(self._to_input[view, 1, 1] / self._to_input[view, 0, 0])
        jolt = np.tile(np.eye(3), (len(roll), 1, 1))
        jolt[:, 1, 0], jolt[:, 0, 1] = -roll / squash, roll * squash
        jolt[:, 2, 0] = -jolt[:, 1, 0] * (self.rows - 1) / 2 - shift_x * self.columns
        jolt[:, 2, 1] = -jolt[:, 0, 1] * (self.columns - 1) / 2 + shift_y * self.rows + self.examples.pad
        return jolt

    def _light(self, count: int, rng: np.random.Generator) -> NDArray[np.float32]:
        limits = self.limits
        light = np.zeros((count, kernel.LIGHT_COLUMNS), np.float32)
        light[:, kernel.LIGHTNESS] = rng.uniform(*limits.lightness, count)
        light[:, kernel.SATURATION] = rng.uniform(*limits.saturation, count)
        light[:, kernel.RED : kernel.BLUE + 1] = np.exp(rng.normal(0, limits.tint, (count, 3)))
        angle, through = rng.uniform(0, np.pi, count), rng.random((2, count))
        light[:, kernel.SHADE] = rng.uniform(0.2, 0.8, count) * (rng.random(count) < limits.shadows)
        light[:, kernel.SHADOW_X], light[:, kernel.SHADOW_Y] = np.cos(angle), np.sin(angle)
        light[:, kernel.SHADOW_AT] = np.cos(angle) * through[0] + np.sin(angle) * through[1]
        light[:, kernel.SHADOW_HALF] = rng.uniform(0.04, 0.45, count)
        light[:, kernel.FOG] = rng.uniform(0.3, 1.0, count) * (rng.random(count) < limits.fog)
        light[:, kernel.FOG_GREY] = rng.uniform(90, 230, count)
        return light

    def _tone_curves(self, count: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """What black, mid-grey and white become, in any order, but always far enough apart to show the road."""
        tones = rng.random((count, 3))
        tones = 25 + 200 * (tones - tones.min(1, keepdims=True)) / np.ptp(tones, axis=1, keepdims=True)
        tones[rng.random(count) >= self.limits.tone_curves] = 0, 127.5, 255
        return tones.astype(np.float32)

    def _colour_mixes(self, count: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """Each row sums to 1, so greys stay. The rows share most of their change, which makes a colour pale or dark."""
        change = rng.normal(0, 2, (count, 1, 3)) + rng.normal(0, 0.8, (count, 3, 3))
        change[rng.random(count) >= self.limits.colour_mixes] = 0
        return (np.eye(3) + change - change.mean(2, keepdims=True)).astype(np.float32)
