"""Noise, and the grain of each kind of surface. All of it is made here: the package ships no pictures."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.sim.layout import GRAIN_LEVELS, GRAIN_SIDE

Field = NDArray[np.float32]
GRAINS = ("asphalt", "grass", "cobbles", "smooth", "planks", "tiles", "gravel")


def noise(rng: np.random.Generator, shape: tuple[int, ...], size: float, octaves: int = 3) -> Field:
    """Smooth noise with a spread of about 1, whose largest blobs are `size` samples across."""
    rows, columns = shape
    total = np.zeros((2, 2), np.float32)
    for octave in range(octaves):
        spacing = size / 2**octave
        grid = rng.standard_normal((int(rows / spacing) + 2, int(columns / spacing) + 2), np.float32)
        total = stretched(total, grid.shape) + grid * 0.5**octave
    return stretched(total, shape)


def stretched(field: NDArray, shape: tuple[int, ...]) -> Field:
    return np.asarray(cv2.resize(field, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def blurred(field: NDArray, sigma: float) -> Field:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma), np.float32)


def ramp(value: NDArray, start: float | NDArray, end: float | NDArray) -> Field:
    """Eases from 0 at `start` to 1 at `end`."""
    share = np.clip((value - start) / (end - start), 0, 1).astype(np.float32, copy=False)
    return share * share * (3 - 2 * share)


def corners_of(field: NDArray) -> NDArray:
    """Each sample with its right, upper and upper-right neighbours, side by side in one word four times as wide."""
    padded = np.pad(field, ((0, 1), (0, 1)), "edge")
    merged = cv2.merge([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]])
    return merged.view(f"<u{4 * field.itemsize}")[..., 0]


def tiling(rng: np.random.Generator, shape: tuple[int, int], falloff: float, stretch: float = 1.0) -> Field:
    """Noise that wraps round, with a spread of 1. A `falloff` of 1 is equally rough at every scale."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]) * stretch)
    strength = (frequency + 3 / max(shape)) ** -falloff * np.exp(-6 * frequency**2) * (frequency > 0)
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(shape)) * strength, shape)
    return (field / field.std()).astype(np.float32)


def blocks(rng: np.random.Generator, shape: tuple[int, int], tall: int, long: int, staggered: bool = True) -> Field:
    """Courses of bricks, planks or tiles, each of its own shade, with dark joints."""
    y, x = np.indices(shape)
    x = (x + rng.integers(long, size=shape[0])[y // tall] * staggered) % shape[1]
    shades = rng.normal(0.2, 0.55, (shape[0] // tall + 1, shape[1] // long + 1))[y // tall, x // long]
    return np.where((y % tall == 0) | (x % long == 0), -1.9, shades).astype(np.float32)


def _grain(kind: str, rng: np.random.Generator) -> Field:
    shape = GRAIN_SIDE, GRAIN_SIDE
    match kind:
        case "asphalt":
            speckle = tiling(rng, shape, 0.3)
            return 0.65 * tiling(rng, shape, 0.95) + 0.55 * speckle + 0.7 * np.maximum(speckle - 1.2, 0)
        case "cobbles":
            return blocks(rng, shape, 8, 16) + 0.35 * tiling(rng, shape, 0.9)
        case "planks":
            return blocks(rng, shape, 32, 256) + 0.4 * tiling(rng, shape, 1.0, stretch=12)
        case "tiles":
            return blocks(rng, shape, 64, 64, staggered=False) + 0.2 * tiling(rng, shape, 1.2)
    return tiling(rng, shape, {"grass": 1.05, "smooth": 1.7, "gravel": 0.65}[kind])


@cache
def grain_table() -> NDArray[np.uint16]:
    """Each grain's levels of detail, one after another. A word holds a texel, and the next level's value there."""
    words = []
    for slot, kind in enumerate(GRAINS):
        level = 128 + 46 * _grain(kind, np.random.default_rng(slot)).astype(np.float32)
        for _ in range(GRAIN_LEVELS):
            side = len(level)
            coarser = level.reshape(side // 2, 2, side // 2, 2).mean(axis=(1, 3))
            enlarged = stretched(np.pad(coarser, 2, "wrap"), (side + 8, side + 8))[4:-4, 4:-4]
            words.append(np.stack([level, enlarged], axis=-1).clip(0, 255).astype(np.uint8).view(np.uint16).reshape(-1))
            level = coarser
    return np.concatenate([*words, words[-1]])  # the last texel needs a neighbour too
