"""How the car moved, read from its pictures alone. Lengths are shares of the frame, so any small size will do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SIZE = (80, 48)  # width and height that the functions here expect
FAR_ROWS = slice(8, 24)  # things this high in the picture are far enough to move only when the car turns
WIDEST_SHIFT = 9  # pixels a frame


def grey(frames: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Brightness with each frame's mean and contrast taken out, since exposure changes from frame to frame."""
    planes = frames.astype(np.float32) @ np.array([0.3, 0.5, 0.2], np.float32)
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    return planes / (planes.std(axis=(1, 2), keepdims=True) + 1)


def visual_yaw(before: NDArray[np.uint8], after: NDArray[np.uint8], rows: slice = FAR_ROWS) -> NDArray[np.float32]:
    """How far right the camera turned between each pair of frames, in frame widths. Frames are `SIZE`."""
    yaw = np.zeros(len(before), np.float32)
    reach, width = WIDEST_SHIFT, SIZE[0]
    for start in range(0, len(before), 128):  # pieces that stay in the cache
        piece = slice(start, start + 128)
        old, new = grey(before[piece, rows]), grey(after[piece, rows])[:, :, reach:-reach]
        gaps = (old[:, :, shift : shift + width - 2 * reach] - new for shift in range(2 * reach + 1))
        cost = np.stack([np.einsum("nyx,nyx->n", gap, gap) for gap in gaps], axis=1)
        best = cost[:, 1:-1].argmin(axis=1) + 1
        left, middle, right = (np.take_along_axis(cost, (best + side)[:, None], 1)[:, 0] for side in (-1, 0, 1))
        between = np.clip((left - right) / (2 * (left - 2 * middle + right) + 1e-6), -1, 1)
        yaw[piece] = np.where(np.ptp(cost, axis=1) > 1e-3, best - reach + between, 0) / width
    return yaw


@dataclass(frozen=True)
class Response:
    """How turning follows steering: turn = gain x steering `lag` frames earlier + drift."""

    lag: int
    gain: float
    drift: float
    correlation: float


def steering_response(steer: NDArray[np.floating], turn: NDArray[np.floating], lags: range) -> Response:
    """The best straight-line fit among the lags. Entries that are NaN, such as those at a break, are left out."""
    best = Response(0, 0.0, 0.0, 0.0)
    for lag in lags:
        cause, effect = (steer[: len(steer) - lag], turn[lag:]) if lag >= 0 else (steer[-lag:], turn[:lag])
        if len(cause) != len(effect):
            continue
        known = np.isfinite(cause) & np.isfinite(effect)
        cause, effect = cause[known].astype(float), effect[known].astype(float)
        if (count := len(cause)) < 20:
            continue
        mean_cause, mean_effect = cause.sum() / count, effect.sum() / count
        cause, effect = cause - mean_cause, effect - mean_effect
        causes, effects, both = cause @ cause, effect @ effect, cause @ effect
        if causes < 1e-12 * count or effects < 1e-18 * count:
            continue
        correlation, gain = float(both / (causes * effects) ** 0.5), float(both / causes)
        if abs(correlation) > abs(best.correlation):
            best = Response(lag, gain, float(mean_effect - gain * mean_cause), correlation)
    return best


def bonnet_top(frames: NDArray[np.uint8]) -> float:
    """Where the car's own nose begins, as a share of the height: sharp edges low down that never move."""
    edges = np.diff(grey(frames), axis=1)[:, :, SIZE[0] // 4 : -SIZE[0] // 4]
    steady = (np.abs(edges.mean(axis=0)) > 1.2 * edges.std(axis=0) + 0.02).mean(axis=1)
    lowest_third = 2 * SIZE[1] // 3
    rows = np.flatnonzero(steady[lowest_third:] > 0.15)
    return float(lowest_third + rows[0]) / SIZE[1] if len(rows) else 1.0


@dataclass(frozen=True)
class GroundFlow:
    """Over flat ground, 1 / (height below the horizon) falls by `advance` each frame, at every point."""

    horizon: float  # share of the frame's height from its top; negative when the camera looks steeply down
    advance: float  # distance a frame / (camera height x focal length in frame heights)
    explained: float  # share of the change between frames that this accounts for


def ground_flow(before: NDArray[np.uint8], after: NDArray[np.uint8], bottom: float = 1.0) -> GroundFlow:
    """The horizon and speed that best carry each frame onto the next. Give pairs in which the car goes straight."""
    import cv2

    width, height = SIZE
    last = int(bottom * height) - 1
    first = last - int(0.4 * height)
    # Pairs become channels, so one remap moves them all. Blur first, or the blur of resampling would be rewarded.
    old, new = (
        cv2.GaussianBlur(np.ascontiguousarray(grey(frames[:128]).transpose(1, 2, 0)), (0, 0), 0.8).reshape(
            height, width, -1
        )
        for frames in (before, after)
    )
    rows, columns = np.mgrid[first:last, 4 : width - 4].astype(np.float32)
    wanted, centre = new[first:last, 4 : width - 4], (width - 1) / 2

    def mismatch(horizon: float, advance: float) -> float:
        below = np.maximum(rows - (horizon * height - 0.5), 0)
        shrink = 1 / (1 + advance * below / height)
        across, down = centre + (columns - centre) * shrink, rows - below * (1 - shrink)
        moved = cv2.remap(old, across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR)
        return float(cv2.norm(moved.reshape(len(rows), -1), wanted.reshape(len(rows), -1), cv2.NORM_L1))

    def best_of(horizons: NDArray[np.float64], advances: NDArray[np.float64]) -> tuple[float, float, float]:
        return min((mismatch(row, step), float(row), float(step)) for row in horizons for step in advances)

    _, horizon, advance = best_of(np.arange(-0.3, 0.65, 0.1), 0.02 * 2.0 ** np.arange(8))
    for spread in (1.0, 0.4):
        around = np.linspace(-spread, spread, 5)
        cost, horizon, advance = best_of(horizon + 0.08 * around, advance * 1.7**around)
    return GroundFlow(horizon, advance, 1 - cost / max(mismatch(horizon, 0.0), 1e-6))
