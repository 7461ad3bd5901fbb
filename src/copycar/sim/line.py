"""A line to drive along, and the geometry of making one."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from copycar.core import CopycarError

Floats = NDArray[np.float64]


class Pose(NamedTuple):
    """Where a car's rear axle is, and which way it points. `pitch` (down) and `roll` (right) add to the ground's."""

    x: float
    y: float
    heading: float
    pitch: float = 0.0
    roll: float = 0.0


def wrapped(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


def smoothed(values: Floats, sigma: float, closed: bool) -> Floats:
    """Blurred along the first axis, by `sigma` samples. An open run keeps its ends."""
    reach = min(math.ceil(3 * sigma), len(values) - 1)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    padded = np.pad(values, reach, "wrap") if closed else np.pad(values, reach, "reflect", reflect_type="odd")
    return np.convolve(padded, weights / weights.sum(), "valid")


class Line:
    """Evenly spaced points (N x 3) with their `headings` and `curvatures`. A closed line's `s` goes round and round."""

    def __init__(self, points: ArrayLike, step_m: float, closed: bool) -> None:
        given = np.asarray(points, np.float64)
        given = np.vstack([given, given[:1]]) if closed else given
        along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(given[:, :2], axis=0).T))])
        steps = max(2, round(along[-1] / step_m))
        self.closed, self.length_m, self.step_m = closed, float(along[-1]), float(along[-1] / steps)
        self.distances = np.arange(steps + (not closed)) * self.step_m
        self.points: Floats = np.stack([np.interp(self.distances, along, axis) for axis in given.T], axis=1)
        if closed:
            tangents = np.roll(self.points, -1, axis=0) - np.roll(self.points, 1, axis=0)
        else:
            tangents = np.gradient(self.points, axis=0)
        self.headings: Floats = np.arctan2(tangents[:, 1], tangents[:, 0])
        self.grades: Floats = tangents[:, 2] / np.hypot(tangents[:, 0], tangents[:, 1])
        self.curvatures: Floats = -np.gradient(np.unwrap(self.headings)) / self.step_m

    def reversed(self) -> Line:
        backwards = self.points[::-1]
        return Line(np.roll(backwards, 1, axis=0) if self.closed else backwards, self.step_m, self.closed)

    def beside(self, offset_m: float | Floats) -> Floats:
        """The N x 2 points that far to the right."""
        return self.points[:, :2] + (np.stack([np.sin(self.headings), -np.cos(self.headings)]) * offset_m).T

    def indices(self, s: ArrayLike) -> NDArray[np.intp]:
        nearest = np.rint(np.asarray(s) / self.step_m).astype(np.intp)
        return nearest % len(self.points) if self.closed else np.clip(nearest, 0, len(self.points) - 1)

    @cached_property
    def _samples(self) -> list[list[float]]:
        # Plain lists, since NumPy is slow at one number at a time.
        return np.column_stack([self.points, self.headings, self.curvatures, self.grades]).tolist()

    def at(self, s: float) -> tuple[float, float, float, float, float, float]:
        """x, y, z, heading, curvature and grade. An open line goes straight on past its ends."""
        index, count = round(s / self.step_m), len(self._samples)
        held = index if self.closed else min(count - 1, max(0, index))
        x, y, z, heading, curvature, grade = self._samples[held % count]
        rest, curvature = s - held * self.step_m, curvature if held == index else 0.0
        x, y = x + rest * math.cos(heading), y + rest * math.sin(heading)
        return x, y, z + rest * grade, heading - rest * curvature, curvature, grade

    def pose(self, s: float, offset: float = 0.0, yaw: float = 0.0) -> Pose:
        """A pose `s` along the line and `offset` to its right, turned `yaw` to the right."""
        x, y, _, heading, _, _ = self.at(s)
        return Pose(x + offset * math.sin(heading), y - offset * math.cos(heading), heading - yaw)

    def ahead(self, pose: Pose, s: float, distances: ArrayLike) -> Floats:
        """The line at each distance beyond `s`, as seen from a pose: N x (ahead, right, yaw right, curvature)."""
        x, y, _, heading, curvature, _ = np.array([self.at(s + each) for each in np.ravel(distances).tolist()]).T
        seen = (x - pose.x + 1j * (y - pose.y)) * np.exp(-1j * pose.heading)
        return np.column_stack([seen.real, -seen.imag, np.angle(np.exp(1j * (pose.heading - heading))), curvature])

    def locate(self, x: float, y: float, near_s: float) -> tuple[float, float]:
        """How far along and to the right a point is, given roughly how far along."""
        s = near_s
        for _ in range(3):
            line_x, line_y, _, heading, curvature, _ = self.at(s)
            cos, sin = math.cos(heading), math.sin(heading)
            offset = (x - line_x) * sin - (y - line_y) * cos
            s += ((x - line_x) * cos + (y - line_y) * sin) / max(0.5, 1 - curvature * offset)
        return s, offset


def turns_at(corners: Floats, closed: bool) -> tuple[Floats, Floats]:
    """The angle turned at each corner (anticlockwise), and the length of the side that leaves it."""
    sides = np.roll(corners[:, :2], -1, axis=0) - corners[:, :2]
    headings = np.arctan2(sides[:, 1], sides[:, 0])
    turns = (headings - np.roll(headings, 1) + np.pi) % math.tau - np.pi
    if not closed:
        turns[[0, -1]] = 0
    return turns, np.hypot(*sides.T)


def rounded(corners: Floats, radii: Floats, step_m: float, closed: bool) -> tuple[Floats, NDArray[np.intp]]:
    """Points along straights and arcs that cut the corners (N x 2), and which of them is the middle of each bend.

    A radius of NaN is as large as fits. A closed run starts midway along the straight that leaves the first corner.
    """
    turns, sides = turns_at(corners, closed)
    reach = np.maximum(np.tan(np.abs(turns) / 2), 1e-9)
    cuts = np.nan_to_num(radii) * reach
    free = np.isnan(radii) & (np.abs(turns) > 1e-6)
    spare = (sides - cuts - np.roll(cuts, -1)) / np.maximum(1, free.astype(int) + np.roll(free, -1))
    for side in np.flatnonzero((spare < -1e-6) | (sides < step_m)):
        if closed or side < len(corners) - 1:
            raise CopycarError(
                f"corners {side + 1} and {(side + 1) % len(corners) + 1} are too close for their bends to fit between "
                "them. Move them apart, or give them smaller radii."
            )
    cuts = np.where(free, np.minimum(spare, np.roll(spare, 1)), cuts)
    places = corners[:, 0] + 1j * corners[:, 1]
    leaving = (np.roll(places, -1) - places) / np.maximum(sides, 1e-9)
    bends = []
    for place, out, turn, cut, tangent in zip(places, leaving, turns, cuts, reach, strict=True):
        radius = math.copysign(cut / tangent, turn)
        swept = np.linspace(-turn, 0, 2 * math.ceil(abs(radius * turn) / step_m) + 1)
        bends.append(place + out * cut + 1j * out * radius * (1 - np.exp(1j * swept)))
    middles = np.cumsum([len(bend) for bend in bends]) - [len(bend) // 2 + 1 for bend in bends]
    path = np.concatenate(bends)
    if closed:
        start = len(bends[0])
        path = np.concatenate([[(path[start - 1] + path[start]) / 2], np.roll(path, -start)])
        middles = (middles - start) % (len(path) - 1) + 1
    return np.column_stack([path.real, path.imag]), middles
