"""A white stripe on a flat road, drawn ray by ray, and a recording of a car that follows it through bends."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from copycar import images
from copycar.core import UDACITY, Camera
from copycar.recordings import Recording

CAMERA = Camera(96, 48, focal_px=42.0, pitch_rad=0.2, height_m=1.4, ahead_m=2.6, bonnet_row=44)
SPEC = replace(UDACITY, name="stripe", camera=CAMERA, rate_hz=10.0)


def stripe_view(camera, right_m=0.0, turn=0.0):
    rows, columns = np.mgrid[: camera.height, : camera.width]
    across, down = (
        (columns - (camera.width - 1) / 2) / camera.focal_px,
        (rows - (camera.height - 1) / 2) / camera.focal_px,
    )
    cos, sin = math.cos(camera.pitch_rad), math.sin(camera.pitch_rad)
    down, ahead = down * cos + sin, cos - down * sin
    beside = right_m + (across * math.cos(turn) + ahead * math.sin(turn)) * camera.height_m / np.maximum(down, 1e-6)
    grey = np.where(down > 0.05, 40 + 200 * np.exp(-((beside / 0.5) ** 2)), 40)
    return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)


def follow_stripe(frame):
    weights = np.maximum(frame[22:26, :, 0].astype(float) - 60, 0).sum(axis=0) + 1e-6
    return 0.05 * (np.average(np.arange(frame.shape[1]), weights=weights) - (frame.shape[1] - 1) / 2)


def stripe_recording(bend=0.12, size=1.0, frames=200):
    """`size` shrinks the car and its world together, which changes no picture."""
    camera = replace(CAMERA, height_m=CAMERA.height_m * size, ahead_m=CAMERA.ahead_m * size)
    jpeg = images.encode(stripe_view(CAMERA))
    steer = (bend * np.sin(np.arange(frames) / 15)).astype(np.float32)
    return Recording(
        path=Path("stripe"),
        kind="copycar",
        spec=replace(SPEC, camera=camera, wheelbase_m=SPEC.wheelbase_m * size),
        row=np.arange(frames),
        time=np.arange(frames) / SPEC.rate_hz,
        episode=np.zeros(frames, np.int32),
        steer=steer,
        applied=steer,
        throttle=np.full(frames, 0.3, np.float32),
        speed=np.full(frames, 10 * size, np.float32),
        command=np.zeros(frames, np.int8),
        excluded=np.zeros(frames, bool),
        load=lambda row, camera: jpeg,
    )
