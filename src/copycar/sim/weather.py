"""Light, air and sky."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.sim.layout import SKY_COLUMNS, SKY_LOWEST, SKY_ROWS, SKY_SPAN
from copycar.sim.looks import Colour, Look
from copycar.sim.textures import ramp, tiling


@dataclass(frozen=True)
class Weather:
    """`sun` and `ambient` multiply a surface's colour. The sun's `bearing` is a heading."""

    sun: Colour
    ambient: Colour
    elevation: float
    zenith: Colour
    haze: Colour
    visibility: float  # the distance, in cells, at which three fifths of what is seen is haze
    cloud: float
    wetness: float = 0.0
    bearing: float = 4.0

    @property
    def towards_sun(self) -> tuple[float, float, float]:
        level = math.cos(self.elevation)
        return level * math.cos(self.bearing), level * math.sin(self.bearing), math.sin(self.elevation)


WEATHERS = {
    "noon": Weather((0.98, 0.92, 0.76), (0.29, 0.33, 0.41), 0.8, (56, 92, 152), (188, 214, 236), 1100, 0.16),
    "low-sun": Weather(
        (1.4, 1.05, 0.62), (0.36, 0.38, 0.48), 0.3, (78, 112, 172), (236, 208, 172), 700, 0.35, bearing=0.5
    ),
    "overcast": Weather((0.1, 0.1, 0.09), (0.72, 0.74, 0.77), 1.0, (138, 144, 156), (196, 200, 206), 500, 0.85),
    "dusk": Weather((0.7, 0.38, 0.16), (0.29, 0.3, 0.39), 0.14, (28, 44, 88), (190, 132, 104), 600, 0.4, bearing=2.9),
    "fog": Weather((0.04, 0.04, 0.04), (0.74, 0.75, 0.77), 1.0, (188, 192, 197), (192, 196, 200), 38, 0.0),
    "wet": Weather((0.16, 0.16, 0.15), (0.56, 0.59, 0.64), 0.7, (96, 104, 118), (166, 174, 184), 260, 0.95, 1.0),
}


def random_weather(rng: np.random.Generator) -> Weather:
    """Somewhere between two of the named weathers, with the sun anywhere."""
    first, second = (list(WEATHERS.values())[i] for i in rng.choice(6, 2, p=[0.4, 0.16, 0.16, 0.1, 0.08, 0.1]))
    share = rng.uniform(0, 0.5)
    mixed = {
        name: np.multiply(value, 1 - share) + np.multiply(vars(second)[name], share)
        for name, value in vars(first).items()
    }
    fields = {name: tuple(value) if value.ndim else float(value) for name, value in mixed.items()}
    visibility = 1 / ((1 - share) / first.visibility + share / second.visibility)
    return Weather(**{**fields, "visibility": visibility, "bearing": rng.uniform(0, math.tau)})  # type: ignore[arg-type]


def seeded_weather(seed: int) -> Weather:
    return random_weather(np.random.default_rng([seed, 4]))


def as_seen(weather: Weather, look: Look) -> Weather:
    """The weather in that place. Indoors it only colours the light."""
    sun, ambient = np.multiply(weather.sun, look.brightness), np.multiply(weather.ambient, look.brightness)
    if look.room is None:
        return replace(weather, sun=tuple(sun), ambient=tuple(ambient))
    ambient = 0.35 + 0.6 * ambient + 0.4 * sun * math.sin(weather.elevation)  # the lamps are on
    ceiling = tuple(np.multiply(look.room, ambient))
    return replace(
        weather, sun=tuple(0.25 * sun), ambient=tuple(ambient), zenith=ceiling, haze=ceiling, visibility=2000, wetness=0
    )


def paint_sky(weather: Weather, look: Look, rng: np.random.Generator) -> NDArray[np.uint32]:
    """RGBX all round, clockwise from east and from the horizon up: clouds, the sun's glow and far mountains."""
    shape = SKY_ROWS // 3, SKY_COLUMNS // 4
    rise = (SKY_LOWEST + SKY_SPAN * (np.arange(shape[0], dtype=np.float32) + 0.5) / shape[0])[:, None]
    haze = np.array(weather.haze, np.float32)
    sky = haze + (np.array(weather.zenith, np.float32) - haze) * (1 - np.exp(-6 * rise.clip(0)))[..., None]
    if look.room is None and weather.cloud:
        heaps = tiling(rng, (shape[1], shape[0]), 1.7, stretch=0.3).T
        cloud = ramp(heaps, 1.6 - 3.2 * weather.cloud, 3 - 3 * weather.cloud) * ramp(rise, 0, 0.1)
        lit = haze * 0.5 + 110 * (np.array(weather.ambient, np.float32) + 0.75 * np.array(weather.sun, np.float32))
        sky = sky + (lit * (1 - 0.09 * heaps[..., None]) - sky) * 0.85 * cloud[..., None]
        turn = np.cos(np.linspace(0, math.tau, shape[1], dtype=np.float32) + weather.bearing)
        elevation = np.arctan(rise / (1 - np.abs(rise)))
        near = np.cos(elevation) * math.cos(weather.elevation) * turn + np.sin(elevation) * math.sin(weather.elevation)
        glow = 50 * np.exp(8 * (near - 1)) + 400 * np.exp(500 * (near - 1))
        sky = sky + glow[..., None] * np.array(weather.sun, np.float32)
    small = np.broadcast_to(sky, (*shape, 3)).clip(0, 255).astype(np.uint8)
    picture = cv2.resize(cv2.cvtColor(small, cv2.COLOR_RGB2RGBA), (SKY_COLUMNS, SKY_ROWS))

    light = np.add(weather.ambient, np.multiply(weather.sun, 0.5))
    for share, distance in ((1.0, 1300), (0.6, 750)) if look.mountains else ():
        ridge = look.mountains * share * (0.55 + 0.22 * tiling(rng, (1, SKY_COLUMNS), 1.45)[0]).clip(0.02)
        rows = (ridge / (1 + ridge) - SKY_LOWEST) * SKY_ROWS / SKY_SPAN
        outline = np.vstack([np.column_stack([np.arange(SKY_COLUMNS), rows]), [(SKY_COLUMNS, -1), (0, -1)]])
        clear = math.exp(-distance / weather.visibility)
        colour = haze * (1 - clear) * (1 - 0.6 * clear * np.array((1.5, 1, 0.4))) + clear * light * look.lush
        cv2.fillPoly(picture, [(outline * 16).astype(np.int32)], colour.tolist(), cv2.LINE_AA, 4)
    return picture.view(np.uint32).reshape(-1)
