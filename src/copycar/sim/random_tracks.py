"""Endless seeded tracks."""

from __future__ import annotations

import math

import numpy as np

from copycar.sim.car import FULL_SIZE, LEGO
from copycar.sim.line import Floats, Line, turns_at
from copycar.sim.looks import random_look
from copycar.sim.track import Track, closest_approach, lay_road
from copycar.sim.weather import seeded_weather

TIGHT_CELLS, GENTLE_CELLS = (9.5, 13.5), 17.0


def random_track(seed: int) -> Track:
    """A full-size loop, at least 800 m long and 5 to 9 m wide. Every third seed has a bend under 15 m in radius."""
    rng = np.random.default_rng([seed, 1])
    width, look, grade = rng.uniform(5, 9), random_look(rng, indoors=False), rng.choice([0.01, 0.05, 0.11])
    line = random_loop(rng, FULL_SIZE.cell_m, (11, 16), 800, seed % 3 == 0, grade, gap=width + 14)
    return Track(f"random-{seed}", line, width, FULL_SIZE, look, seed=seed, weather=seeded_weather(seed))


def floor_track(seed: int) -> Track:
    """A loop of tape, paper or matting on a floor, for the Lego car: at least 12 m long and 24 to 56 cm wide."""
    rng = np.random.default_rng([seed, 2])
    cells, look = rng.uniform(6, 14), random_look(rng, indoors=True)
    line = random_loop(rng, LEGO.cell_m, (6, 9), 300, True, 0.0, gap=1.5 * cells)
    return Track(
        f"floor-{seed}", line, cells * LEGO.cell_m, LEGO, look, LEGO.cell_m, 0.4, seed, weather=seeded_weather(seed)
    )


def random_loop(
    rng: np.random.Generator,
    cell_m: float,
    counts: tuple[int, int],
    length: float,
    tight: bool,
    grade: float,
    gap: float,
) -> Line:
    """Draws loops until one is sound. `length` and `gap`, the least between its stretches, are in cells."""
    while True:
        places = _tour(rng, int(rng.integers(*counts)))
        turns, sides = turns_at(places, closed=True)
        scale = length * rng.uniform(1.08, 1.2) / sides.sum()
        places, sides = places * scale, sides * scale
        widest = 0.499 * np.minimum(sides, np.roll(sides, 1)) / np.maximum(np.tan(np.abs(turns) / 2), 0.05)
        if min(turns.max(), -turns.min()) < 0.6 or widest.min() < (TIGHT_CELLS[0] if tight else GENTLE_CELLS):
            continue
        radii = np.minimum(widest, np.maximum(GENTLE_CELLS, widest * rng.uniform(0.45, 1.2, len(places))))
        if tight:
            sharpest = np.abs(turns).argmax()
            radii[sharpest] = min(widest[sharpest], rng.uniform(*TIGHT_CELLS))
        climbs = rng.uniform(-grade, grade, len(places)) * sides
        heights = np.roll(np.cumsum(climbs - sides * climbs.sum() / sides.sum()), 1)
        line, _ = lay_road(np.column_stack([places, radii, heights]) * cell_m, cell_m, closed=True)
        sound = line.length_m >= length * cell_m and np.abs(line.grades).max() < 0.17
        if sound and closest_approach(line, gap * cell_m) is None:
            return line.reversed() if rng.random() < 0.5 else line


def _tour(rng: np.random.Generator, count: int) -> Floats:
    """Scattered points in an order that never crosses itself, because no swap of two sides shortens it."""
    points: list[complex] = []
    while len(points) < count:
        point = complex(*rng.random(2))
        if all(abs(point - other) > 0.62 / math.sqrt(count) for other in points):
            points.append(point)
    shortened = True
    while shortened:
        shortened = False
        for first in range(count - 1):
            for last in range(first + 1, count - (first == 0)):
                a, b, c, d = points[first - 1], points[first], points[last], points[(last + 1) % count]
                if abs(a - c) + abs(b - d) < abs(a - b) + abs(c - d) - 1e-9:
                    points[first : last + 1] = points[first : last + 1][::-1]
                    shortened = True
    return np.array([(point.real, point.imag) for point in points])
