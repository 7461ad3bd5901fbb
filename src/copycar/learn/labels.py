"""From what a driver did to what a net should learn: smoothing, weighting, commands and the split by time."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from copycar.core import Command

STRETCH_S = 4.0  # held out whole
GUARD_S = 0.3  # dropped from training either side of a held-out stretch
PAINT_SLACK_S = 1.5  # how early or late a painted command may be
FALLBACK_WEIGHT = 0.03
TRAIN, VALIDATION, TEST, UNUSED = range(4)
MIRRORED_COMMAND = np.array([Command.FOLLOW, Command.RIGHT, Command.LEFT, Command.STRAIGHT])


def _runs(group: NDArray[Any]) -> list[slice]:
    edges = [0, *(np.flatnonzero(np.diff(group)) + 1), len(group)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


def smooth(values: NDArray[np.floating], episode: NDArray[np.integer], sigma: float) -> NDArray[np.float32]:
    """A Gaussian mean over `sigma` frames that never reaches into another episode. NaN stays NaN."""
    result = values.astype(np.float32)
    reach = int(3 * sigma)
    if reach == 0:
        return result
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    for run in _runs(episode):
        known = np.isfinite(values[run])
        total, weight = (np.convolve(part, bell)[reach:-reach] for part in (np.where(known, values[run], 0), known))
        result[run] = np.where(known, total / np.maximum(weight, 1e-9), np.nan)
    return result


def tappiness(steer: NDArray[np.floating]) -> float:
    """From 0 for steering that flows to 1 for steering made of taps, which rests at exactly one value between."""
    known = steer[np.isfinite(steer)]
    resting = np.unique(np.round(known, 3), return_counts=True)[1].max() / len(known) if len(known) else 0.0
    flowing = np.corrcoef(known[3:], known[:-3])[0, 1] if len(known) > 9 and known[3:-3].std() > 0 else 1.0
    return float(np.clip(max(resting / 0.4, (0.9 - flowing) / 0.3), 0, 1))


def split_by_time(count: int, rate_hz: float, shares: tuple[int, int, int]) -> NDArray[np.int8]:
    """TRAIN, VALIDATION or TEST for each frame, dealt in whole stretches, since neighbouring frames are alike."""
    round_of_stretches = np.repeat([TRAIN, VALIDATION, TEST], shares)
    stretch = max(1, min(round(STRETCH_S * rate_hz), count // (3 * len(round_of_stretches))))
    # Starting mid-round keeps the ends, where the car stands, from being all that is held out.
    part = round_of_stretches[(np.arange(count) // stretch + shares[0] // 2) % len(round_of_stretches)].astype(np.int8)
    guard = min(round(GUARD_S * rate_hz), stretch // 4)
    near = np.convolve(part != TRAIN, np.ones(2 * guard + 1))[guard : guard + count] > 0
    part[near & (part == TRAIN)] = UNUSED
    return part


def widen_commands(command: NDArray[np.int8], episode: NDArray[np.integer], rate_hz: float) -> NDArray[np.int8]:
    """Frames just outside a commanded range belong to the same turn, wherever the painter put its ends."""
    widened = command.copy()
    for run in _runs(episode):
        given = np.flatnonzero(command[run])
        if len(given):
            frames = np.arange(run.stop - run.start)
            nearest = given[np.searchsorted((given[1:] + given[:-1]) / 2, frames)]
            widened[run] = np.where(np.abs(nearest - frames) <= PAINT_SLACK_S * rate_hz, command[run][nearest], 0)
    return widened


def head_weights(command: NDArray[np.integer]) -> NDArray[np.float32]:
    """How much each command's head learns from frames with these commands, frames x 4.

    Away from junctions every head learns, so a command with no turn to take keeps the car on the road. At a
    junction the other heads learn faintly, which decides only where their own turn does not exist. Faint lessons
    never pull both left and right on one head, or they would cancel and steer between the two.
    """
    faint = FALLBACK_WEIGHT
    table = [[1, 1, 1, 1], [0, 1, faint, 0], [faint, faint, 1, faint], [1, faint, faint, 1]]
    return np.array(table, np.float32)[command]


def rarity(classes: NDArray[np.integer], power: float) -> NDArray[np.float64]:
    """A weight for each frame that evens out the classes: wholly at power 1, not at all at 0."""
    return np.bincount(classes)[classes].astype(float) ** -power
