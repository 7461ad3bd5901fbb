"""A track: where the road goes, how wide it is, and what it looks like."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from copycar.core import Command, CopycarError
from copycar.sim.car import Chassis
from copycar.sim.line import Floats, Line, rounded, smoothed
from copycar.sim.looks import Look
from copycar.sim.weather import WEATHERS, Weather

STEEPEST = 0.25
MAX_SPAN_CELLS, MAX_CLIMB_CELLS, MAX_LENGTH_CELLS = 1500, 120, 20_000
WIDTHS_CELLS = (3.0, 16.0)
Stretch = tuple[float, float]
"""From and to, in metres along a line."""


@dataclass(frozen=True)
class Junction:
    """Where along a route the command is given and withdrawn, and where the branches have parted."""

    command: Command
    from_m: float
    to_m: float
    clear_m: float
    approach: tuple[int, int] = (0, 0)  # the junction and arm that the path to it leaves from
    approach_m: float = 0.0  # where that path begins


@dataclass(frozen=True)
class Route:
    """What one episode drives: a line, where on it to start, and how long a lap is."""

    line: Line
    start_m: float
    lap_m: float
    junctions: tuple[Junction, ...] = ()


@dataclass(frozen=True, eq=False)
class Track:
    """One road, a loop or with two ends. `parts` and `features` ("bridge" or "dirt") are stretches of it."""

    name: str
    line: Line
    width_m: float
    chassis: Chassis
    look: Look
    cell_m: float = 1.0
    speed: float | None = None  # to cruise at, if not the chassis's own
    seed: int = 0  # of its hills and trees
    features: tuple[tuple[str, Stretch], ...] = ()
    parts: dict[str, Stretch] = field(default_factory=dict)
    weather: Weather = WEATHERS["noon"]  # unless another is asked for

    @property
    def centreline(self) -> Floats:
        """N x 2."""
        return self.line.points[:, :2]

    @property
    def length_m(self) -> float:
        return self.line.length_m

    @property
    def roads(self) -> tuple[Line, ...]:
        """Everything that is paved."""
        return (self.line,)

    @cached_property
    def edges(self) -> list[Floats]:
        """The left and right edge of each road, each N x 2, for maps."""
        return [road.beside(side * self.width_m / 2) for road in self.roads for side in (-1, 1)]

    def route(self, rng: np.random.Generator, reverse: bool, part: str | None, turns: Sequence[Command]) -> Route:
        """The way to drive it. Only a track with junctions needs `rng` and `turns`."""
        ends = 0.0 if self.line.closed else self.chassis.wheelbase_m
        start, end = (0.0, self.length_m) if part is None else self.parts[part]
        start, end = max(start, ends), min(end, self.length_m - ends)
        if reverse:
            return Route(self._backwards, self.length_m - end, end - start)
        return Route(self.line, start, end - start)

    def detour(self, junction: Junction, turn: Command, rng: np.random.Generator) -> Route | None:
        """A route that begins on the way to a junction and takes that turn there, if it has one."""
        return None

    @cached_property
    def _backwards(self) -> Line:
        return self.line.reversed()


def lay_road(corners: Floats, cell_m: float, closed: bool) -> tuple[Line, Floats]:
    """A road through corners (x, y, radius, height), and how far along it each one is. NaN leaves a value free."""
    if np.ptp(corners[:, :2], axis=0).max() > MAX_SPAN_CELLS * cell_m:
        raise CopycarError(f"it spans more than the limit of {MAX_SPAN_CELLS * cell_m:g} m. Make it smaller.")
    too_long = CopycarError(f"it is longer than the limit of {MAX_LENGTH_CELLS * cell_m:g} m. Make it shorter.")
    if np.hypot(*np.diff(corners[:, :2], axis=0).T).sum() > 10 * MAX_LENGTH_CELLS * cell_m:  # before it fills memory
        raise too_long
    step = cell_m / 2
    flat, middles = rounded(corners[:, :2], corners[:, 2], step / 2, closed)
    places = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(flat, axis=0).T))])[middles]
    line = Line(np.column_stack([flat, np.zeros(len(flat))]), step, closed)
    if line.length_m > MAX_LENGTH_CELLS * cell_m:
        raise too_long
    known = ~np.isnan(corners[:, 3])
    z = np.zeros(len(line.points))
    if known.any():
        z = np.interp(line.distances, places[known], corners[known, 3], period=line.length_m if closed else None)
    # Real roads ease into their bends and over their crests.
    eased = [smoothed(axis, 3.0, closed) for axis in line.points.T[:2]]
    crest = 16.0 if cell_m >= 1 else 4.0
    road = Line(np.column_stack([*eased, smoothed(z, crest, closed)]), step, closed)
    return road, places * road.length_m / line.length_m


def check_road(line: Line, width_m: float, chassis: Chassis, cell_m: float) -> None:
    """Raises CopycarError, with the reason and the place, for a road that cannot be built or driven."""

    def place(index: int | np.intp) -> str:
        return f"near ({line.points[index, 0]:.3g}, {line.points[index, 1]:.3g})"

    narrowest, widest = (cells * cell_m for cells in WIDTHS_CELLS)
    if not narrowest <= width_m <= widest:
        raise CopycarError(f"a width of {width_m:g} m does not suit this car. Give {narrowest:g} to {widest:g} m.")
    if line.length_m < 8 * chassis.wheelbase_m:
        raise CopycarError(f"it is only {line.length_m:.3g} m long. Make it {8 * chassis.wheelbase_m:.3g} m or more.")
    tightest = np.abs(line.curvatures).argmax()
    needed = max(1.1 * chassis.turning_radius_m, 0.6 * width_m)
    if abs(line.curvatures[tightest]) * needed > 1:
        raise CopycarError(
            f"the bend {place(tightest)} has a radius of {1 / abs(line.curvatures[tightest]):.2g} m, too tight for "
            f"this car and width. Make it at least {needed:.2g} m."
        )
    steepest = np.abs(line.grades).argmax()
    if abs(line.grades[steepest]) > STEEPEST:
        raise CopycarError(
            f"the slope {place(steepest)} is {abs(line.grades[steepest]):.0%}. Keep it under {STEEPEST:.0%}."
        )
    if np.ptp(line.points[:, 2]) > MAX_CLIMB_CELLS * cell_m:
        raise CopycarError(f"it climbs more than the limit of {MAX_CLIMB_CELLS * cell_m:g} m. Make it flatter.")
    touching = closest_approach(line, 1.2 * width_m)
    if touching is not None:
        raise CopycarError(f"the road runs into itself {place(touching)}. Move those corners apart.")


def closest_approach(line: Line, gap_m: float) -> int | None:
    """A point that comes within `gap_m` of another stretch of the same line, if any does."""
    stride = max(1, int(gap_m / 3 / line.step_m))
    points, along = line.points[::stride, 0] + 1j * line.points[::stride, 1], line.distances[::stride]
    for first in range(0, len(points), 256):
        these, others = np.nonzero(np.abs(points[first : first + 256, None] - points) < gap_m)
        apart = np.abs(along[first + these] - along[others])
        apart = np.minimum(apart, line.length_m - apart) if line.closed else apart
        if (apart > 2 * gap_m).any():
            return int(first + these[apart.argmax()]) * stride
    return None
