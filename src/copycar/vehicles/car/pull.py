"""How far a car turns when told to go straight, as its own camera sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from copycar.core import Action, CopycarError, Driver, Frame, Observation, Spec, Vehicle
from copycar.loop import drive

SWING = 0.35
# Straight is reached once from each side: the two legs' mean is the pull, and their difference the play.
LEGS = ((-SWING, 0.6), (SWING, 1.0), (0.0, 1.5), (-SWING, 1.0), (0.0, 1.5))
RUN_S = sum(seconds for _, seconds in LEGS)
SETTLING_S = 0.45
WIDTH = 320
PAIR_S = 0.1
FEWEST_POINTS = 60


@dataclass
class Wiggle(Driver):
    """Drives the legs, and keeps each one's frames from when the steering has settled."""

    seen: list[list[Observation]] = field(default_factory=lambda: [[] for _ in LEGS])
    leg: int = 0
    began: float | None = None

    def reset(self, spec: Spec) -> None:
        self._throttle = spec.cruise_throttle

    def act(self, observation: Observation) -> Action | None:
        self.began = self.began or observation.time
        if observation.time - self.began >= LEGS[self.leg][1]:
            self.leg, self.began = self.leg + 1, observation.time
        if self.leg == len(LEGS):
            return None
        if observation.time - self.began >= SETTLING_S:
            self.seen[self.leg].append(observation)
        return Action(LEGS[self.leg][0], self._throttle)


def measure_pull(car: Vehicle) -> tuple[float, float]:
    """Drives an armed car for `RUN_S`. Returns its pull to the right, and its play, as shares of full steering."""
    wiggle = Wiggle()
    for step in drive(car, wiggle):
        if step.proposed is None:
            break
    car.stop()
    right, from_right, left, from_left = (turn_rate(frames) for frames in wiggle.seen[1:])
    gain = (right - left + from_right - from_left) / (2 * SWING)
    if abs(gain) < 0.05:
        raise CopycarError(
            "The camera saw no difference between steering left and right. See that the car moves, "
            "that its wheels steer, and that the camera looks ahead."
        )
    if gain < 0:
        raise CopycarError(
            "The camera saw the car turn left when it steered right. Either the camera is mounted upside down "
            "(change upside_down in [camera]), or an answer about left and right was wrong."
        )
    return (from_right + from_left) / 2 / gain, (from_right - from_left) / gain


def turn_rate(seen: list[Observation]) -> float:
    """To the right, in picture widths a second.

    Going ahead moves every point straight away from the spot that the car heads for, by an amount that depends on
    its distance. What motion is left, across those rays, comes from turning alone.
    """
    points, flows = _track(seen)
    if len(points) < FEWEST_POINTS:
        raise CopycarError("The camera sees too little detail to tell how the car turns. Try more patterned ground.")
    x, y = points.T
    one = np.ones_like(x)
    # The flow of a yaw, a pitch and a roll, for a lens whose focal length is about the picture's width.
    rotations = np.array([[-one - x * x, -x * y], [x * y, one + y * y], [-y, x]])

    def fit(spot: NDArray[np.float64]) -> tuple[float, float]:
        rays = points - spot
        across = rays[:, ::-1] * (1, -1) / (np.hypot(*rays.T)[:, None] + 0.02)
        causes, effect = np.einsum("kdn,nd->nk", rotations, across), np.einsum("nd,nd->n", flows, across)
        weights = one
        for _ in range(4):  # towards least absolute error, which mistracked points hardly move
            rates = np.linalg.solve(causes.T * weights @ causes + 1e-6 * np.eye(3), causes.T * weights @ effect)
            errors = np.abs(effect - causes @ rates)
            weights = 1 / (errors + 1e-3)
        return float(errors.mean()), float(rates[0])

    spot, spacing = np.array([0.0, -0.15]), 0.1
    grid = np.mgrid[-4:5, -4:5].reshape(2, -1).T
    for _ in range(3):
        spot = min(spot + spacing * grid, key=lambda candidate: fit(candidate)[0])
        spacing /= 4
    return fit(spot)[1]


def _track(seen: list[Observation]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Corners and their speeds, in picture widths from the picture's middle."""
    import cv2

    def grey(frame: Frame) -> NDArray[Any]:
        size = WIDTH, round(WIDTH * frame.shape[0] / frame.shape[1])
        return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_CUBIC)

    found = [np.zeros((0, 4))]
    for index, before in enumerate(seen):
        after = next((later for later in seen[index:] if later.time - before.time > 0.9 * PAIR_S), None)
        if after is None:
            break
        old, new = grey(before.image), grey(after.image)
        if (corners := cv2.goodFeaturesToTrack(old, 200, 0.01, 8)) is None:
            continue
        moved, there, _ = cv2.calcOpticalFlowPyrLK(old, new, corners, corners.copy())
        returned, back, _ = cv2.calcOpticalFlowPyrLK(new, old, moved, moved.copy())
        start, end = corners[:, 0], moved[:, 0]
        good = np.logical_and(there, back)[:, 0] & (np.hypot(*(returned[:, 0] - start).T) < 0.5)
        middle = (start + end - (np.array(old.shape[::-1]) - 1)) / 2
        found.append(np.hstack([middle, (end - start) / (after.time - before.time)])[good] / WIDTH)
    tracks = np.concatenate(found)
    return tracks[:, :2], tracks[:, 2:]
