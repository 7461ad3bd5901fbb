"""Seeded gardens: a ring of path and spokes to a hub, meeting in forks, T-junctions and crossings."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from copycar.core import Command
from copycar.sim.car import LEGO
from copycar.sim.line import Floats, Line, rounded, smoothed, wrapped
from copycar.sim.looks import garden_look
from copycar.sim.track import Junction, Route, Track

CELL_M, STEP_M, SPEED = 0.08, 0.04, 0.6
RING_M = 13.8  # puts junctions far enough apart that under 5% of frames carry a command
ARM_M = 1.0  # each path runs straight for this long where it meets a junction
TURN_RADIUS_M = 0.42
WARNING_M = 0.35  # from the command to the start of the junction's earliest turn
JUNCTIONS_A_LAP, JUNCTIONS_A_TOUR = 8, 48

End = tuple[int, int]
"""A junction, and one of its arms."""


@dataclass(frozen=True, eq=False)
class Garden(Track):
    """Its `line` is the ring. Each episode drives a route of its own."""

    places: tuple[complex, ...] = ()
    arms: tuple[tuple[float, ...], ...] = ()  # the heading of each path that leaves each junction
    paths: dict[End, tuple[End, Floats]] = field(default_factory=dict)  # where each arm leads, and by what points

    @property
    def roads(self) -> tuple[Line, ...]:
        between = [points for end, (other, points) in self.paths.items() if end < other]
        through = [
            self.through(junction, *pair)
            for junction, arms in enumerate(self.arms)
            for pair in combinations(range(len(arms)), 2)
        ]
        return tuple(_line(points, closed=False) for points in between + through)

    def exits(self, junction: int, arm: int) -> dict[Command, int]:
        """The arm that each command leads to, for a car that comes in by `arm`."""
        turns = {out: self._turn(junction, arm, out) for out in range(len(self.arms[junction])) if out != arm}
        straightest_first = sorted(turns, key=lambda out: abs(turns[out]))
        return {_command(turns[out]): out for out in straightest_first}

    def route(self, rng: np.random.Generator, reverse: bool, part: str | None, turns: Sequence[Command]) -> Route:
        """A lap is eight random turns, or `turns`. One that a junction does not offer waits for the next that does."""
        wanted = [turn for turn in turns if turn != Command.FOLLOW]
        first: End = self.paths[0, 0][0] if reverse else (0, 0)
        if not wanted:
            first = list(self.paths)[rng.integers(len(self.paths))]
        return self._walk(first, wanted, rng)

    def detour(self, junction: Junction, turn: Command, rng: np.random.Generator) -> Route | None:
        offered = turn in self.exits(*self.paths[junction.approach][0])
        return self._walk(junction.approach, [], rng, opening=turn) if offered else None

    def _walk(
        self, first: End, wanted: Sequence[Command], rng: np.random.Generator, opening: Command | None = None
    ) -> Route:
        leaving, pieces, driven, obeyed, lap_m = first, [], 0.0, 0, None
        junctions: list[Junction] = []
        # The walk goes on until it is back where it began, so that it can be driven for ever.
        while len(junctions) < JUNCTIONS_A_TOUR or lap_m is None or leaving != first:
            (junction, arm), path = self.paths[leaving]
            exits = self.exits(junction, arm)
            command = list(exits)[rng.integers(len(exits))]
            if wanted and (lap_m is None or len(junctions) < JUNCTIONS_A_TOUR):
                turn = wanted[obeyed % len(wanted)]
                command = turn if turn in exits else command if turn == Command.STRAIGHT else next(iter(exits))
                obeyed += command == turn
            command, approach_m = opening if opening and not junctions else command, driven
            through = self.through(junction, arm, exits[command])
            driven += _length(path)
            widest = max(abs(self._turn(junction, arm, out)) for out in exits.values())
            begins = driven + ARM_M - TURN_RADIUS_M * math.tan(widest / 2)
            middle = driven + _length(through) / 2
            driven += _length(through)
            committed = middle + (0.0 if command == Command.STRAIGHT else 0.2)
            junctions.append(
                Junction(command, begins - WARNING_M, committed, driven + self.width_m, leaving, approach_m)
            )
            pieces += [path[:-1], through[:-1]]
            leaving = junction, exits[command]
            if lap_m is None and (obeyed == len(wanted) if wanted else len(junctions) == JUNCTIONS_A_LAP):
                lap_m = driven + 2 * self.width_m
        return Route(_line(np.vstack(pieces), closed=True), 0.0, lap_m, tuple(junctions))

    def _turn(self, junction: int, arm: int, out: int) -> float:
        return wrapped(self.arms[junction][out] - self.arms[junction][arm] - math.pi)

    def through(self, junction: int, arm: int, out: int) -> Floats:
        return _through(self.places[junction], self.arms[junction][arm], self.arms[junction][out])


def _command(turn: float) -> Command:
    return Command.STRAIGHT if abs(turn) < math.radians(25) else Command.LEFT if turn > 0 else Command.RIGHT


def _length(points: Floats) -> float:
    return float(np.hypot(*np.diff(points, axis=0).T).sum())


def _line(points: Floats, closed: bool) -> Line:
    return Line(np.column_stack([points, np.zeros(len(points))]), STEP_M, closed)


def _xy(points: Sequence[complex]) -> Floats:
    return np.column_stack([np.real(points), np.imag(points)])


def _through(place: complex, arm: float, out: float) -> Floats:
    corners = _xy([place + cmath.rect(ARM_M, arm), place, place + cmath.rect(ARM_M, out)])
    return rounded(corners, np.full(3, TURN_RADIUS_M), STEP_M, closed=False)[0]


def _path(
    rng: np.random.Generator, start: complex, leaves: float, end: complex, arrives: float, bulge: float
) -> Floats:
    """A winding path between two arms, bowed outwards from the hub by `bulge`."""
    near, far = start + cmath.rect(2.6 * ARM_M, leaves), end + cmath.rect(2.6 * ARM_M, arrives)
    count = round(abs(far - near) / 2.4)
    shares = np.arange(1, count) / count
    between = near + (far - near) * shares
    between += between / np.abs(between) * bulge * np.sin(np.pi * shares)
    sway = rng.uniform(-0.3, 0.75, count - 1) * (-1) ** np.arange(count - 1)
    between += 1j * (far - near) / abs(far - near) * sway
    corners = _xy([start + cmath.rect(ARM_M, leaves), near, *between, far, end + cmath.rect(ARM_M, arrives)])
    points = _line(rounded(corners, np.full(len(corners), np.nan), STEP_M, closed=False)[0], closed=False).points
    return np.column_stack([smoothed(axis, 3.0, closed=False) for axis in points.T[:2]])


def garden_track(seed: int) -> Garden:
    rng = np.random.default_rng([seed, 3])
    spokes = 3 if seed % 4 == 3 else 4
    bearings = rng.uniform(0, math.tau) + np.arange(spokes) * math.tau / spokes + rng.uniform(-0.12, 0.12, spokes)
    places = [cmath.rect(RING_M * rng.uniform(0.95, 1.05), bearing) for bearing in bearings]
    # On the ring, arm 0 leads anticlockwise, arm 1 clockwise and arm 2 to the hub.
    arms: list[tuple[float, ...]] = []
    for bearing, forks in zip(bearings, rng.permutation(spokes) < rng.integers(1, 3), strict=True):
        spread = rng.uniform(0.65, 1.05) if forks else math.pi / 2
        skew = 0.0 if forks else rng.uniform(-0.2, 0.2)
        arms.append((bearing + spread, bearing - spread, bearing + math.pi + skew))
    arms.append(tuple(bearings))
    places.append(0j)

    paths: dict[End, tuple[End, Floats]] = {}
    for junction in range(spokes):
        for here, there in (((junction, 0), ((junction + 1) % spokes, 1)), ((junction, 2), (spokes, junction))):
            bulge = RING_M * (1 - math.cos(math.pi / spokes)) * 0.75 if here[1] == 0 else 0.0
            start, end = (places[at] for at, _ in (here, there))
            points = _path(rng, start, arms[here[0]][here[1]], end, arms[there[0]][there[1]], bulge)
            paths[here], paths[there] = (there, points), (here, points[::-1])
    ring = [
        piece[:-1]
        for junction in range(spokes)
        for piece in (_through(places[junction], arms[junction][1], arms[junction][0]), paths[junction, 0][1])
    ]
    return Garden(
        f"garden-{seed}",
        _line(np.vstack(ring), closed=True),
        rng.uniform(0.46, 0.54),
        LEGO,
        garden_look(rng),
        CELL_M,
        SPEED,
        seed,
        places=tuple(places),
        arms=tuple(arms),
        paths=paths,
    )
