"""What training needs to know of a camera and car: stated where possible, otherwise measured from the pictures."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from copycar import motion
from copycar.core import CopycarError, Spec
from copycar.learn.labels import smooth
from copycar.recordings.recording import Recording

USUAL_FOCAL = 0.5  # frame widths: a 90 degree lens
PROBE_STRETCHES, PROBE_LENGTH = 24, 64  # runs of neighbouring frames to measure on
LOOK_AHEAD_S, LOOK_AHEAD_RADII = 0.7, 1.45
ONE_SIDED = 0.33  # of the road's width, between the car and the middle; a lane's centre is 0.5 of the half-width


@dataclass(frozen=True)
class Geometry:
    """Lengths on the ground are in camera heights, the one unit that pictures reveal. Rows are the frame's."""

    width: int
    height: int
    focal_px: float
    horizon_row: float
    bonnet_row: int
    turn_radius: float  # at full lock
    lock_rad: float
    speed: float
    ahead: float = 0.0  # the camera, of the rear axle
    sides: tuple[float, float] | None = None
    lag_s: float = 0.0  # from steering to turning, where it was measured

    @property
    def pitch_rad(self) -> float:
        return math.atan2((self.height - 1) / 2 - self.horizon_row, self.focal_px)

    @property
    def look_ahead(self) -> float:
        """How far on a correction aims to rejoin the line: any nearer and the car would weave."""
        return max(LOOK_AHEAD_RADII * self.turn_radius, (LOOK_AHEAD_S + self.lag_s) * self.speed)

    @property
    def crop_rows(self) -> tuple[int, int]:
        """From just over the horizon, for climbs, down to just over the bonnet, which differs between cameras."""
        bottom = self.bonnet_row if self.bonnet_row == self.height else self.bonnet_row - round(0.04 * self.height)
        return max(0, round(self.horizon_row - 0.04 * self.height)), bottom

    @classmethod
    def of(cls, spec: Spec, speed: float | None = None) -> Geometry:
        """As far as the spec states it, and otherwise as usual for a small car."""
        camera, unit = spec.camera, spec.camera.height_m
        lock, speed = spec.lock_rad or math.radians(25), speed or spec.cruise_speed
        return cls(
            camera.width,
            camera.height,
            camera.focal_px or USUAL_FOCAL * camera.width,
            horizon_row=0.25 * camera.height if camera.horizon_row is None else camera.horizon_row,
            bonnet_row=camera.bonnet_row or camera.height,
            turn_radius=spec.wheelbase_m / math.tan(lock) / unit if spec.wheelbase_m and unit else 2.0,
            lock_rad=lock,
            speed=speed / unit if speed and unit else 4.0,
            ahead=camera.ahead_m / unit if unit else 1.0,
            sides=(camera.sides_m[0] / unit, camera.sides_m[1] / unit) if camera.sides_m and unit else None,
        )

    def to_pixel(self) -> NDArray[np.float64]:
        """Takes a level ray (right, down, ahead) to a pixel. The ray through ground point (x, z) is (x, 1, z)."""
        cos, sin = math.cos(self.pitch_rad), math.sin(self.pitch_rad)
        lens = [[self.focal_px, 0, (self.width - 1) / 2], [0, self.focal_px, (self.height - 1) / 2], [0, 0, 1]]
        return np.array(lens) @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


@dataclass(frozen=True)
class View:
    """What the net sees of a camera's frames, and how firmly it is taught to correct."""

    geometry: Geometry
    crop_rows: tuple[int, int]
    look_ahead: float
    mirror: bool = True

    @property
    def correction(self) -> float:
        """Steering for a view one camera height off the line."""
        return 2 * self.geometry.turn_radius / self.look_ahead**2

    @classmethod
    def of(cls, geometry: Geometry, mirror: bool = True) -> View:
        return cls(geometry, geometry.crop_rows, geometry.look_ahead, mirror)


@dataclass(frozen=True)
class Survey:
    geometry: Geometry
    keeps_to_one_side: bool


def survey(recording: Recording) -> Survey:
    """Measures on a sample of the frames, so the cost does not grow with the recording."""
    starts = np.linspace(0, max(0, len(recording) - PROBE_LENGTH), PROBE_STRETCHES).astype(int)
    indexes = np.unique(starts[:, None] + np.arange(min(PROBE_LENGTH, len(recording))))
    frames, readable = recording[indexes].frames(motion.SIZE)
    if not readable.any():
        raise CopycarError(f"No image in {recording.path} can be read. `copycar inspect` names each one.")
    indexes, frames = indexes[readable], frames[readable]
    probe = recording[indexes]
    change = np.abs(frames[1:, ::2, ::2].astype(np.int16) - frames[:-1, ::2, ::2]).mean(axis=(1, 2, 3))
    pairs = (np.diff(indexes) == 1) & (np.diff(probe.episode) == 0)
    pairs &= change > 0.5 * np.median(change) if len(change) else False
    yaw = np.where(pairs, motion.visual_yaw(frames[:-1], frames[1:]), np.nan)
    straight = np.flatnonzero(np.abs(yaw) <= np.nanquantile(np.abs(yaw), 0.2)) if pairs.any() else np.zeros(0, int)
    straight = straight[:: 1 + len(straight) // 128]
    geometry = _geometry(probe, frames, yaw, straight)
    return Survey(geometry, len(straight) > 20 and abs(_off_centre(frames[straight], geometry)) > ONE_SIDED)


def _geometry(
    probe: Recording, frames: NDArray[np.uint8], yaw: NDArray[np.floating], straight: NDArray[np.intp]
) -> Geometry:
    spec, camera = probe.spec, probe.spec.camera
    stated, unit = camera.horizon_row is not None, camera.height_m
    speeds = probe.speed[straight if len(straight) else slice(None)]
    speed = float(np.nanmedian(speeds)) if np.isfinite(speeds).any() else None
    geometry = Geometry.of(spec, speed)
    complete = bool(stated and unit and spec.wheelbase_m)
    # Our own files state their camera. Another format only suggests one: other simulators write Udacity's too.
    if len(straight) < 20 or (complete and probe.kind == "copycar"):
        return geometry

    bonnet = round(motion.bonnet_top(frames[::8]) * camera.height)
    flow = motion.ground_flow(frames[straight], frames[straight + 1], (camera.bonnet_row or bonnet) / camera.height)
    horizon = min(flow.horizon, 0.55) * camera.height
    seen_speed = flow.advance * geometry.focal_px / camera.height * spec.rate_hz
    # Hills and blur make the measurements rough, so only a plain disagreement overrules what is stated.
    agrees = abs(horizon - geometry.horizon_row) < 0.12 * camera.height and 0.45 < seen_speed / geometry.speed < 2.2
    if complete and (agrees or flow.explained < 0.15):
        return geometry
    geometry = replace(geometry, bonnet_row=bonnet)
    if flow.explained > 0.1:
        geometry = replace(geometry, horizon_row=horizon, speed=seen_speed)

    # Lines on the ground stand still in a steady bend, so only what is above the horizon shows the turning.
    skyline = max(10, round(geometry.horizon_row / camera.height * motion.SIZE[1]) + 2)
    far_yaw = motion.visual_yaw(frames[:-1], frames[1:], slice(max(0, skyline - 12), skyline))
    steer, stretch = np.where(np.isfinite(probe.applied), probe.applied, probe.steer)[:-1], np.cumsum(np.isnan(yaw))
    turn = smooth(np.where(np.isnan(yaw), np.nan, far_yaw), stretch, 3)
    response = motion.steering_response(smooth(steer, stretch, 3), turn, range(8))
    if response.correlation < 0.6:
        return geometry
    # A wrong guess at the focal length scales speed and radius so that the corrections in pixels come out the same.
    radius = geometry.speed / spec.rate_hz * geometry.focal_px / (response.gain * camera.width)
    radius = float(np.clip(radius, 0.2, 12))
    return replace(geometry, turn_radius=radius, ahead=0.4 * radius, lag_s=response.lag / spec.rate_hz)


def _off_centre(frames: NDArray[np.uint8], geometry: Geometry) -> float:
    """Where the car keeps, from -1 at the road's left edge to 1 at its right, judged by where road colour ends."""
    width, height = motion.SIZE
    horizon = max(geometry.horizon_row, 0)
    row = round((horizon + 0.5 * (geometry.bonnet_row - horizon)) * height / geometry.height)
    strips = frames[:, row - 1 : row + 2].mean(axis=1) + 10
    middle = width // 2
    road = np.median(strips[:, middle - 8 : middle + 8], axis=1, keepdims=True)
    # The median over frames forgets dashes, shadows and passing scenery.
    unlike = np.median(np.abs(np.log(strips / road)).max(axis=2), axis=0) > 0.2
    wide = np.convolve(unlike, np.ones(7), "same") >= 6  # a painted line is narrower than this
    left, right = (int(np.argmax(np.append(side, True))) for side in (wide[middle - 1 :: -1], wide[middle:]))
    return (left - right) / max(left + right, 1)
