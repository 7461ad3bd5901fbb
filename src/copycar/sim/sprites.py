"""Pictures of trees, walls and furniture, painted from seeded strokes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from copycar.sim.layout import SPRITE_LEVELS
from copycar.sim.textures import blocks, noise, tiling

BARK = (84, 62, 44)


class Canvas:
    """RGBA, with y up. Places and sizes are shares of its height, and x is from its middle."""

    def __init__(self, width: int, height: int, seed: int) -> None:
        self.pixels = np.zeros((height, width, 4), np.uint8)
        self.rng = np.random.default_rng(seed)
        self.half = width / height / 2

    def _places(self, points: ArrayLike) -> NDArray[np.int32]:
        return np.rint(np.add(points, (self.half, 0)) * len(self.pixels)).astype(np.int32)

    def stroke(self, points: ArrayLike, colour: ArrayLike, thickness: float) -> None:
        width = max(1, round(thickness * len(self.pixels)))
        cv2.polylines(self.pixels, [self._places(points)], False, (*np.asarray(colour).tolist(), 255), width)

    def box(self, left: float, bottom: float, right: float, top: float, colour: ArrayLike) -> None:
        first, second = self._places([(left, bottom), (right, top)]).tolist()
        cv2.rectangle(self.pixels, first, second, (*np.asarray(colour).tolist(), 255), -1)

    def foliage(self, x: float, y: float, wide: float, tall: float, colour: ArrayLike, leaves: int) -> None:
        """A clump of leaves, lit from above and to one side."""
        spots = self.rng.normal(0, 0.45, (leaves, 2)).clip(-1, 1)
        light = 0.85 + 0.55 * spots[:, 1] + 0.2 * spots[:, 0] + self.rng.normal(0, 0.14, leaves)
        colours = (
            np.outer(light.clip(0.25), np.asarray(colour)) + np.outer(np.maximum(light - 1, 0), (50, 25, 0))
        ).clip(0, 255)
        places = self._places(spots * (wide, tall) + (x, y)).tolist()
        for place, leaf, size in zip(places, colours.tolist(), self.rng.integers(1, 4, leaves).tolist(), strict=True):
            cv2.circle(self.pixels, place, size, (*leaf, 255), -1)

    def fronds(self, x: float, y: float, reach: float, angles: ArrayLike, droop: float) -> None:
        """Arching stems with a leaflet hanging from each side, for palms and ferns."""
        t = np.linspace(0, 1, 23)[:, None]
        for angle in np.asarray(angles):
            heading = np.array([math.cos(angle), math.sin(angle)])
            spine = (x, y) + reach * self.rng.uniform(0.8, 1) * (heading * t - (0, droop) * t**2)
            green = np.array((62, 82, 38)) * self.rng.uniform(0.5, 1.5)
            across = np.gradient(spine, axis=0)[:, ::-1] * (-1, 1) * 4.6 * np.sin(0.4 + 2.5 * t)
            for side in (-1, 1):
                leaflets = self._places(np.stack([spine, spine + side * across - (0, 0.07 * reach)], axis=1))
                cv2.polylines(
                    self.pixels, list(leaflets), False, (*(green * (1 + 0.15 * side)).tolist(), 255), 1 + (side > 0)
                )
            self.stroke(spine, green * 1.2, 0.008)

    def wash(self, colour: ArrayLike, shades: NDArray, mask: NDArray | bool = True) -> None:
        self.pixels[..., :3] = (shades[..., None] * colour).clip(0, 255)
        self.pixels[..., 3] = 255 * mask


def _pine(canvas: Canvas) -> None:
    canvas.stroke([(0, 0), (0.008, 0.5), (0, 0.93)], BARK, 0.022)
    for y in np.linspace(0.38, 0.93, 22):
        x = canvas.rng.uniform(-1, 1) * 0.26 * (1.02 - y)
        canvas.stroke([(0, y - 0.04), (x, y)], BARK, 0.006)
        canvas.foliage(x, y, 0.05 + 0.06 * (1 - y), 0.05, (80, 88, 44), 60)


def _fir(canvas: Canvas) -> None:
    canvas.stroke([(0, 0), (0, 0.95)], BARK, 0.022)
    for y in np.linspace(0.2, 0.96, 15):
        canvas.foliage(0, y, 0.28 * (1.02 - y), 0.035, (54, 84, 50), int(20 + 150 * (1 - y)))


def _oak(canvas: Canvas) -> None:
    canvas.stroke([(0, 0), (0.01, 0.45)], BARK, 0.05)
    for angle, reach in canvas.rng.uniform((0, 0.02), (math.tau, 1), (24, 2)):
        x, y = 0.34 * reach**0.5 * math.cos(angle), 0.62 + 0.25 * reach**0.5 * math.sin(angle)
        canvas.foliage(x, y, 0.13, 0.11, np.array((72, 106, 44)) * (0.45 + 0.8 * y), 130)


def _palm(canvas: Canvas, lean: float = 0.02) -> None:
    t = np.linspace(0, 1, 8)
    canvas.stroke(np.column_stack([lean * (t**2 - 0.8), 0.7 * t]), (70, 60, 46), 0.028)
    canvas.stroke(np.column_stack([lean * (t**2 - 0.8) + 0.007, 0.7 * t]), (116, 102, 78), 0.008)
    canvas.fronds(0.2 * lean, 0.7, 0.46, canvas.rng.permutation(np.linspace(-0.3, 3.45, 17)), 0.48)


def _bush(canvas: Canvas) -> None:
    for x in canvas.rng.permutation(np.linspace(-0.65, 0.65, 9)):
        canvas.foliage(x, 0.5 - 0.45 * abs(x), 0.3, 0.45, (60, 80, 36), 260)


def _flowers(canvas: Canvas) -> None:
    _bush(canvas)
    for x, y in canvas.rng.uniform((-0.7, 0.25), (0.7, 0.8), (36, 2)):
        petals = [(228, 70, 96), (244, 212, 70), (236, 232, 240), (160, 100, 214)][canvas.rng.integers(4)]
        canvas.foliage(x, y, 0.035, 0.035, petals, 7)


def _boulder(canvas: Canvas) -> None:
    shape = canvas.pixels.shape[:2]
    y, x = np.indices(shape) / shape[0]
    lumps = noise(canvas.rng, shape, 40, 5)
    shades = 0.6 + 0.45 * y + 0.12 * (x - 1) - 2.2 * np.gradient(lumps, axis=0) + 0.05 * lumps
    canvas.wash((156, 150, 134), shades, np.abs(x - 1) ** 2.6 + y**2.6 + 0.07 * lumps < 0.72)


def _post(canvas: Canvas) -> None:
    canvas.box(-0.02, 0, 0.02, 0.9, (225, 225, 225))
    canvas.box(-0.11, 0.87, 0.11, 0.99, (235, 235, 235))
    for y in (0.885, 0.95):
        canvas.box(-0.1, y, 0.1, y + 0.025, (214, 60, 64))


def _stone_wall(canvas: Canvas) -> None:
    shades = 1 + 0.16 * blocks(canvas.rng, (64, 128), 13, 32) + 0.07 * tiling(canvas.rng, (64, 128), 1)
    shades[-9:] = 0.6 * shades[-9:] + 0.6
    canvas.wash((138, 130, 118), shades)


def _rail(canvas: Canvas) -> None:
    canvas.box(-0.05, 0, 0.05, 0.9, (96, 98, 100))
    for y, shade in ((0.55, 130), (0.66, 200), (0.77, 140), (0.88, 214)):
        canvas.box(-1, y, 1, y + 0.11, (shade, shade, shade + 6))


def _fence(canvas: Canvas) -> None:
    for y in (0.35, 0.72):
        canvas.box(-1, y, 1, y + 0.12, (150, 116, 78))
    canvas.box(-0.07, 0, 0.07, 0.99, (116, 88, 60))


def _posters(canvas: Canvas, count: int = 3) -> None:
    canvas.wash((240, 240, 240), 0.95 + 0.02 * tiling(canvas.rng, canvas.pixels.shape[:2], 1.6))
    for left, bottom, wide, tall in canvas.rng.uniform((-canvas.half, 0.1, 0.15, 0.1), (0, 0.5, 0.7, 0.4), (count, 4)):
        canvas.box(left, bottom, left + wide, bottom + tall, canvas.rng.uniform(30, 240, 3))


def _wall(canvas: Canvas) -> None:
    _posters(canvas, 0)
    canvas.box(-1, 0, 1, 0.035, (150, 140, 128))


def _door(canvas: Canvas) -> None:
    _wall(canvas)
    canvas.box(-0.2, 0, 0.2, 0.8, (110, 78, 52))
    for y in (0.06, 0.42):
        canvas.box(-0.14, y, 0.14, y + 0.3, (140, 102, 68))


def _shelves(canvas: Canvas) -> None:
    _wall(canvas)
    canvas.box(-0.22, 0, 0.22, 0.62, (62, 48, 40))
    for y in (0.03, 0.18, 0.33, 0.48):
        for x in np.arange(-0.2, 0.19, 0.025):
            canvas.box(x, y, x + 0.018, y + canvas.rng.uniform(0.06, 0.12), canvas.rng.uniform(40, 220, 3))


def _chair(canvas: Canvas) -> None:
    for x, top in ((-0.2, 0.98), (-0.12, 0.5), (0.12, 0.5), (0.2, 0.98)):
        canvas.box(x - 0.018, 0, x + 0.018, top, (92, 66, 46))
    for y in (0.48, 0.74, 0.9):
        canvas.box(-0.22, y, 0.22, y + 0.06, (128, 92, 60))


def _box(canvas: Canvas) -> None:
    canvas.box(-0.4, 0, 0.2, 0.5, (184, 148, 102))
    canvas.box(0.2, 0, 0.42, 0.5, (136, 106, 72))
    canvas.box(-0.3, 0.25, -0.05, 0.4, (228, 224, 214))


def _legs(canvas: Canvas) -> None:
    for x in (-0.11, 0.11):
        canvas.stroke([(x, 0.1), (0.6 * x, 0.93)], (52, 68, 104), 0.13)
        canvas.stroke([(x, 0.03), (1.6 * x, 0.03)], (210, 208, 204), 0.08)


def _pot_plant(canvas: Canvas) -> None:
    canvas.box(-0.14, 0, 0.14, 0.3, (170, 92, 62))
    canvas.fronds(0, 0.3, 0.8, np.linspace(1.05, 2.1, 7), 0.22)


_PAINTERS: dict[str, tuple[int, int, Callable[[Canvas], None]]] = {
    "pine": (128, 256, _pine),
    "fir": (128, 256, _fir),
    "oak": (256, 256, _oak),
    "palm": (256, 256, _palm),
    "leaning palm": (256, 256, lambda canvas: _palm(canvas, 0.16)),
    "bush": (128, 64, _bush),
    "flowers": (128, 64, _flowers),
    "fern": (256, 128, lambda canvas: canvas.fronds(0, 0, 1.25, np.linspace(0.75, 2.4, 11), 0.32)),
    "boulder": (256, 128, _boulder),
    "post": (64, 256, _post),
    "stone wall": (128, 64, _stone_wall),
    "rail": (128, 64, _rail),
    "fence": (128, 64, _fence),
    "posters": (128, 64, _posters),
    "wall": (128, 256, _wall),
    "door": (128, 256, _door),
    "shelves": (128, 256, _shelves),
    "chair": (64, 128, _chair),
    "box": (128, 128, _box),
    "legs": (64, 128, _legs),
    "pot plant": (128, 128, _pot_plant),
}
SPRITES = {name: number for number, name in enumerate(_PAINTERS)}
ASPECTS = np.array([width / height for width, height, _ in _PAINTERS.values()])


@cache
def atlas() -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """The start, width and height of each sprite at each level of detail, and all their RGBA texels.

    Levels are blurred beyond their size, so that the nearest texel is as good as a filtered one.
    """
    sizes, texels, start = np.zeros((len(SPRITES), SPRITE_LEVELS, 3), np.int32), [], 0
    for number, (width, height, paint) in enumerate(_PAINTERS.values()):
        canvas = Canvas(width, height, number)
        paint(canvas)
        level = cv2.cvtColor(canvas.pixels, cv2.COLOR_RGBA2mRGBA)  # or the void would darken the edges
        for detail in range(SPRITE_LEVELS):
            soft = cv2.cvtColor(cv2.GaussianBlur(level, (3, 3), 0.8), cv2.COLOR_mRGBA2RGBA)
            sizes[number, detail] = start, soft.shape[1], soft.shape[0]
            texels.append(soft.view(np.uint32).reshape(-1))
            start += texels[-1].size
            level = cv2.resize(
                level, (max(1, soft.shape[1] // 2), max(1, soft.shape[0] // 2)), interpolation=cv2.INTER_AREA
            )
    return sizes, np.concatenate(texels)
