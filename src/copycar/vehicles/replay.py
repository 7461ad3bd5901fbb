"""A recording as a vehicle: the film plays on, and the view moves as the driver strays from the recorded path."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar import motion
from copycar.core import (
    UDACITY,
    Action,
    Camera,
    Command,
    CopycarError,
    End,
    Feedback,
    Frame,
    Observation,
    Spec,
    Truth,
    Vehicle,
)
from copycar.recordings.recording import CENTRE, LEFT, RIGHT, Recording

# For a full-size car; both shrink with the wheelbase. The recorded path is no lane's centre, hence twice NVIDIA's 1 m.
STRAY_LIMIT_M = 2.0
SLOWEST_SPEED = 1.0
LONGEST_GAP_S = 0.5
PROBES, PROBE_FRAMES = 16, 64  # runs of neighbouring frames on which the turning is checked
CLEAR_CORRELATION = 0.75


def obstacle_to_replay(recording: Recording) -> str | None:
    """Why this recording cannot be driven, or None if it can."""
    spec, camera = recording.spec, recording.spec.camera
    unknown = {
        "speed": not np.isfinite(recording.speed).any(),
        "geometry of the camera and steering": None
        in (camera.focal_px, camera.pitch_rad, camera.height_m, spec.wheelbase_m, spec.lock_rad),
    }
    if any(unknown.values()):
        return "it holds no " + " and no ".join(name for name, is_unknown in unknown.items() if is_unknown)
    if not _drivable(recording).any():
        return f"the car never moves from one readable frame to another within {LONGEST_GAP_S} s"
    return None


def reproject(source: Frame, camera: Camera, right_m: float, turn_rad: float) -> Frame:
    """What the camera would see moved right and turned right, over a flat road under a far sky."""
    assert camera.height_m and camera.horizon_row is not None
    to_ray, to_pixel = _rays(camera)
    sky = _rotation(0.0, turn_rad)
    road = sky.copy()
    road[0, 1] += right_m / camera.height_m
    bonnet = camera.bonnet_row or camera.height
    horizon = min(max(0, math.ceil(camera.horizon_row)), bonnet)
    view = source.copy()
    for shift, top, bottom in ((sky, 0, horizon), (road, horizon, bonnet)):
        if top < bottom:
            view[top:bottom] = cv2.warpPerspective(
                source[:bonnet],
                to_pixel @ shift @ to_ray @ np.array([[1, 0, 0], [0, 1, top], [0, 0, 1]]),
                (camera.width, bottom - top),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
    return view


class ReplayVehicle(Vehicle):
    """Keeps the recorded speed, and obeys steering one frame late. A car that strays too far is put back.

    Standing, reversing, excluded and unreadable frames are passed over. `blind` shows black frames, at no cost.
    """

    _asked: float | None  # the steering on its way to the wheels; None just after the car is put back

    def __init__(self, recording: Recording, blind: bool = False) -> None:
        self.spec = replace(recording.spec, real_time=False, physical=False)
        self.recording = recording if blind else recording[recording.each_frame(lambda *_: None, size=(8, 8))]
        if obstacle := obstacle_to_replay(self.recording):
            raise CopycarError(f"{recording.path} cannot be driven in closed loop: {obstacle}.")
        self.limit_m = STRAY_LIMIT_M * _scale(recording)
        self._black = np.zeros((self.spec.camera.height, self.spec.camera.width, 3), np.uint8) if blind else None
        self.indexes = np.flatnonzero(_drivable(self.recording))  # of the frame shown before each step
        self._seconds = np.diff(self.recording.time)[self.indexes]
        self._metres = self._seconds * self.recording.speed[self.indexes]
        self._clock = np.r_[0, self._seconds.cumsum()]  # without the gaps
        self._after_gap = np.r_[True, np.diff(self.indexes) > 1]
        self.stretches_s = np.add.reduceat(self._seconds, np.flatnonzero(self._after_gap))  # driven without a gap
        self._wheel = _wheel_steering(self.recording)[self.indexes]
        self._bearing = (self._metres * _curvature(self.spec, self._wheel)).cumsum()
        self._distance = self._metres.cumsum()
        # The recorded path by dead reckoning, setting off along y.
        self.path = (self._metres * [np.sin(self._bearing), np.cos(self._bearing)]).cumsum(axis=1).T

    def reset(self, seed: int | None = None) -> Feedback:
        self._at = 0
        self._put_back()
        return Feedback(self._observe(0), Truth(offset_m=0.0, x=0.0, y=0.0))

    def step(self, action: Action) -> Feedback:
        at = self._at
        wheel = self._wheel[at] if self._asked is None else self._asked
        self._asked = action.steer
        turn = float(self._metres[at] * (_curvature(self.spec, wheel) - _curvature(self.spec, self._wheel[at])))
        self._offset += float(self._metres[at]) * math.sin(self._heading + turn / 2)
        self._heading += turn
        strayed = abs(self._offset) > self.limit_m
        x, y = self.path[at] + self._offset * np.array([math.cos(self._bearing[at]), -math.sin(self._bearing[at])])
        truth = Truth(float(self._distance[at]), self._offset, float(x), float(y), intervened=strayed)
        if at + 1 == len(self.indexes):
            return Feedback(self._observe(at), truth, End.FINISHED)
        self._at += 1
        if strayed or self._after_gap[self._at]:
            self._put_back()
        return Feedback(self._observe(self._at), truth)

    def stop(self) -> None:
        """Nothing moves between steps."""

    def _put_back(self) -> None:
        self._offset = self._heading = 0.0
        self._asked = None

    def _observe(self, at: int) -> Observation:
        index = int(self.indexes[at])
        return Observation(
            self._view(index) if self._black is None else self._black,
            float(self._clock[at]),
            float(self.recording.speed[index]),
            Command(int(self.recording.command[index])),
            resumed=self._asked is None,
        )

    def _view(self, index: int) -> Frame:
        """From the nearest real camera, since the less a view is moved the truer it is."""
        camera = self.spec.camera
        right_m = self._offset + camera.ahead_m * math.sin(self._heading)
        centre = self.recording.frame(index)
        if centre is None:
            raise CopycarError(f"{self.recording.path} changed while it was being replayed. Try again.")
        mounts = dict(zip((CENTRE, LEFT, RIGHT), (0.0, *(camera.sides_m or ())), strict=False))
        nearest = min(mounts, key=lambda which: abs(mounts[which] - right_m))
        side = None if nearest == CENTRE else self.recording.frame(index, nearest)
        if side is None:
            return reproject(centre, camera, right_m, self._heading)
        view = reproject(side, camera, right_m - mounts[nearest], self._heading)
        bonnet = camera.bonnet_row or camera.height
        view[bonnet:] = centre[bonnet:]  # or it would give away which camera this is
        return view


@lru_cache(8)
def _rays(camera: Camera) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """From a pixel to its ray, and back. Rays are right, down and forward, with the road level."""
    assert camera.focal_px and camera.pitch_rad is not None
    lens = np.array([[1, 0, -(camera.width - 1) / 2], [0, 1, -(camera.height - 1) / 2], [0, 0, camera.focal_px]])
    to_ray = _rotation(-camera.pitch_rad, 0.0) @ lens
    return to_ray, np.linalg.inv(to_ray)


def _rotation(pitch_up: float, turn_right: float) -> NDArray[np.float64]:
    return np.asarray(cv2.Rodrigues(np.array([pitch_up, turn_right, 0.0]))[0], float)


def _scale(recording: Recording) -> float:
    assert recording.spec.wheelbase_m and UDACITY.wheelbase_m
    return recording.spec.wheelbase_m / UDACITY.wheelbase_m


def _wheel_steering(recording: Recording) -> NDArray[np.float32]:
    """Where the wheels pointed at each frame."""
    steering = np.where(np.isfinite(recording.applied), recording.applied, recording.steer)
    if recording.kind == "udacity":  # it logs the wheels themselves; others log a request, which arrives late
        return steering
    before = np.r_[steering[:1], steering[:-1]]
    return np.where(np.r_[False, np.diff(recording.episode) == 0], before, steering)


def _drivable(recording: Recording) -> NDArray[np.bool_]:
    """For each frame but the last, whether the car drove on from it to the next."""
    seconds = np.diff(recording.time)
    moving = (recording.speed >= SLOWEST_SPEED * _scale(recording)) & np.isfinite(_wheel_steering(recording))
    joined = (np.diff(recording.episode) == 0) & (seconds > 0) & (seconds < LONGEST_GAP_S)
    return joined & (moving & ~recording.excluded)[:-1]


def turning_seen(recording: Recording) -> float | None:
    """How far the pictures turn, as a multiple of what the spec predicts from the steering. None if it is unclear."""
    camera, spec = recording.spec.camera, recording.spec
    starts = np.linspace(0, max(0, len(recording) - PROBE_FRAMES), PROBES).astype(int)
    indexes = np.unique(starts[:, None] + np.arange(min(PROBE_FRAMES, len(recording))))
    frames, readable = recording[indexes].frames(motion.SIZE)
    pairs = (np.diff(indexes) == 1) & readable[:-1] & readable[1:] & _drivable(recording[indexes])
    if pairs.sum() < PROBE_FRAMES:
        return None
    metres = np.diff(recording.time[indexes]) * recording.speed[indexes[:-1]]
    predicted = metres * _curvature(spec, _wheel_steering(recording)[indexes[:-1]]) * camera.focal_px / camera.width
    seen = motion.visual_yaw(frames[:-1], frames[1:])
    # Summed over about a second, since the wheel and the picture are never quite in step.
    sums = [np.convolve(np.where(pairs, turn, np.nan), np.ones(12), "valid") for turn in (predicted, seen)]
    response = motion.steering_response(sums[0], sums[1], range(3))
    return response.gain if abs(response.correlation) > CLEAR_CORRELATION else None


def _curvature(spec: Spec, steer: NDArray[np.float32] | float) -> NDArray[np.float64]:
    return np.tan(np.multiply(steer, spec.lock_rad or 0.0, dtype=float)) / spec.wheelbase_m
