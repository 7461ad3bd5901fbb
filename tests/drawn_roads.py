"""Flat roads drawn by geometry alone, which owe nothing to our simulator or our warps."""

import math
from dataclasses import replace

import numpy as np

from copycar.core import UDACITY, Action, Camera, Command, Observation, Step
from copycar.recordings import Recorder

SPEC = replace(
    UDACITY,
    name="drawn",
    rate_hz=10.0,
    real_time=False,
    camera=Camera(160, 80, 69.3, math.radians(9.5), 1.4, ahead_m=2.6),
)
SPEED, HALF_WIDTH_M = 8.0, 3.5
_PATCHES = np.random.default_rng(0).uniform(0.75, 1.25, (64, 64))


def curvature(steer):
    return math.tan(steer * SPEC.lock_rad) / SPEC.wheelbase_m


def road(bend=0.0, offset=0.0, yaw=0.0, fork=False, along=0.0, heading=0.0):
    """From `offset` m right of the centre of a road that takes `bend` of steering, turned `yaw` to the right."""
    camera = SPEC.camera
    down, right = (np.mgrid[:80, :160] - [[[39.5]], [[79.5]]]) / camera.focal_px
    cos, sin = math.cos(camera.pitch_rad), math.sin(camera.pitch_rad)
    down, ahead = down * cos + sin, cos - down * sin
    bearing = np.arctan2(right, ahead) + yaw + heading
    right, ahead = right * math.cos(yaw) + ahead * math.sin(yaw), ahead * math.cos(yaw) - right * math.sin(yaw)
    x, z = (each * camera.height_m / np.maximum(down, 1e-3) for each in (right, ahead))
    x = x + offset
    bends = (-0.35, 0.35) if fork else (bend,)
    paved = np.any([np.abs(x - curvature(b) * (z + camera.ahead_m) ** 2 / 2) < HALF_WIDTH_M for b in bends], axis=0)
    patch = _PATCHES[np.floor((z + along) / 2).astype(int) % 64, np.floor(x).astype(int) % 64]
    ground = np.where(paved[..., None], (105, 105, 110), (90, 160, 50)) * patch[..., None]
    sky = np.array([120, 150, 190]) * (1 + 0.2 * np.sin(9 * bearing) + 0.1 * np.sin(23 * bearing))[..., None]
    return np.where(down[..., None] > 0.03, ground, sky).astype(np.uint8)


def drawn_recording(path, frames=400, offset=0.0, standing=(), forks=False):
    """With `forks`, a few frames of each hundred are at a fork, and their command is painted a little late."""
    along = heading = 0.0
    with Recorder(path, SPEC) as recorder:
        for index in range(frames):
            steer, command, at_fork = 0.35 * math.sin(index / 7) ** 3, Command.FOLLOW, forks and index % 100 >= 92
            if forks and index % 100 >= 85:
                side = index // 100 % 2
                steer = (-0.35, 0.35)[side] * at_fork
                command = (Command.LEFT, Command.RIGHT)[side] if index % 100 >= 97 else command
            speed = 0.0 if index in standing else SPEED
            frame = road(steer, offset, fork=at_fork, along=along, heading=heading)
            along, heading = along + speed / 10, heading + speed / 10 * curvature(steer)
            action = Action(steer, 0.3)
            recorder.append(Step(Observation(frame, index / 10, speed, command, index == 0), None, action, action))
    return path
