"""When a car stands or its camera freezes. Training drops such frames, and `inspect` reports them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

SLOW_SHARE, LEAST_SPEED = 0.05, 0.02  # of the usual speed, and in m/s
STILL_SHARE, LEAST_CHANGE = 0.15, 0.3  # of the usual change between pictures, and in grey levels


def has_speedometer(speed: NDArray[np.floating]) -> bool:
    """One that never leaves zero is not connected."""
    return bool((np.abs(speed) > 0).any())


def slow(speed: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Frames in which the speedometer says that the car stands."""
    return (np.abs(speed) <= max(LEAST_SPEED, SLOW_SHARE * _usual(np.abs(speed)))) & has_speedometer(speed)


def change(frames: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The mean change in grey levels since the frame before; NaN for the first."""
    sample = frames[:, ::3, ::3, 1].astype(np.int16)
    return np.append(np.nan, np.abs(np.diff(sample, axis=0)).mean(axis=(1, 2)))[: len(frames)]


def still(changes: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Frames whose `change` is too small for a car on the move."""
    usual = _usual(changes)
    return changes <= max(min(LEAST_CHANGE, usual / 2), STILL_SHARE * usual)  # a slow car in a dim room changes little


def _usual(values: NDArray[np.floating]) -> float:
    known = values[np.isfinite(values)]
    return float(np.percentile(known, 90)) if len(known) else 0.0
