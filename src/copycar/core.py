"""The types that everything else shares. Units are SI, right is positive, and images are RGB."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""Height x width x 3, RGB."""

MPH = 0.44704


class CopycarError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


class Command(IntEnum):
    """Which way to go at the next junction."""

    FOLLOW = 0
    LEFT = 1
    RIGHT = 2
    STRAIGHT = 3


class End(StrEnum):
    """Why an episode ended. A time-out cuts it short without being an outcome."""

    FINISHED = "finished"
    FAILED = "failed"
    TIMEOUT = "timeout"


@dataclass(frozen=True)
class Camera:
    """A forward camera. Geometry that nobody measured is None."""

    width: int
    height: int
    focal_px: float | None = None
    pitch_rad: float | None = None  # down is positive
    height_m: float | None = None
    ahead_m: float = 0.0  # of the rear axle
    bonnet_row: int | None = None  # first row that shows the car itself
    sides_m: tuple[float, float] | None = None  # where the left and right cameras sit, if there are any

    @property
    def horizon_row(self) -> float | None:
        if self.focal_px is None or self.pitch_rad is None:
            return None
        return (self.height - 1) / 2 - self.focal_px * math.tan(self.pitch_rad)


@dataclass(frozen=True)
class Spec:
    """What is known of a vehicle, or of the one that made a recording."""

    name: str
    camera: Camera
    rate_hz: float
    real_time: bool = False  # the world moves on while we think
    physical: bool = False  # it can hurt something
    wheelbase_m: float | None = None
    lock_rad: float | None = None  # the front wheels' angle at full steering
    cruise_speed: float | None = None  # held by default where speed is measured
    cruise_throttle: float = 0.3  # used where it is not
    min_throttle: float = 0.0  # the motor's dead band
    grip: float = 4.0  # sideways acceleration to stay under in bends, m/s^2

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Spec:
        sides = fields["camera"].get("sides_m")
        camera = Camera(**{**fields["camera"], "sides_m": tuple(sides) if sides else None})
        return cls(**{**fields, "camera": camera})


UDACITY = Spec(
    name="udacity",
    camera=Camera(320, 160, 138.6, math.radians(9.5), 1.4, ahead_m=2.6, bonnet_row=137, sides_m=(-0.806, 0.825)),
    rate_hz=15.0,
    real_time=True,
    wheelbase_m=2.87,
    lock_rad=math.radians(25),
    cruise_speed=15 * MPH,
)


def _bounded(value: float) -> float:
    return min(1.0, max(-1.0, float(value)))


@dataclass(frozen=True)
class Action:
    """Steering and throttle, each held to -1..1. If either is not finite, the action is a stop."""

    steer: float = 0.0
    throttle: float = 0.0

    def __post_init__(self) -> None:
        sound = math.isfinite(self.steer) and math.isfinite(self.throttle)
        object.__setattr__(self, "steer", _bounded(self.steer) if sound else 0.0)
        object.__setattr__(self, "throttle", _bounded(self.throttle) if sound else 0.0)


@dataclass(frozen=True)
class Observation:
    """Only what a real car could know."""

    image: Frame
    time: float  # of capture, on the vehicle's own monotonic clock
    speed: float | None = None
    command: Command = Command.FOLLOW
    resumed: bool = False  # the first frame after a break: a reset, a reconnect, or someone else at the wheel
    sides: tuple[Frame, Frame] | None = None  # left and right cameras, when asked for
    jpeg: bytes | None = None  # `image` as it arrived, which saves encoding it again


@dataclass(frozen=True)
class Truth:
    """What only a simulator knows, for scoring. No learner may steer by it."""

    distance_m: float = 0.0  # along the road since the reset
    offset_m: float | None = None  # right of the line that the car should keep
    x: float | None = None
    y: float | None = None
    on_kerb: bool = False
    off_road: bool = False
    intervened: bool = False  # the vehicle has just put the car back on its line
    laps: float | None = None  # share of the track driven since the reset
    junctions: int = 0  # met since the reset
    junctions_correct: int = 0


@dataclass(frozen=True)
class Feedback:
    """A vehicle's answer to a reset or a step."""

    observation: Observation
    truth: Truth | None = None
    end: End | None = None
    reward: float | None = None
    applied: Action | None = None  # what really reached the wheels, if not what was asked


@dataclass(frozen=True)
class Step:
    """One decision, and what followed. Cloning learns from `label`, Q-learning from `applied`."""

    observation: Observation  # what the actions below answer
    proposed: Action | None  # the driver's
    label: Action | None  # the teacher's; never a model's, and never with injected noise
    applied: Action
    truth: Truth | None = None  # this and the rest: once `applied` has had its effect
    reward: float | None = None
    end: End | None = None


class Vehicle(ABC):
    """Something to drive. It owns the clock: `step` returns when the next frame is due.

    Enter it before use. Leaving the context stops it and lets go of whatever it holds.
    """

    spec: Spec
    gamepad: Driver | None = None  # a person's controls on the vehicle itself, known once entered: use as the teacher
    armed: bool = True  # whether it takes the throttle; a button on the vehicle may change that

    @abstractmethod
    def reset(self, seed: int | None = None) -> Feedback:
        """Begin an episode, from the start where the vehicle can be moved. The observation is `resumed`."""

    @abstractmethod
    def step(self, action: Action) -> Feedback:
        """Apply an action until the next frame. After an `end`, reset before stepping again."""

    @abstractmethod
    def stop(self) -> None:
        """Stop driving the wheels now. Safe at any time and from any thread; the next `step` drives on."""

    def arm(self) -> None:  # noqa: B027
        """Call it, from any thread, when a person says go. A physical vehicle ignores the throttle until then."""

    def disarm(self) -> None:
        """Stop, and take back `arm`. Safe from any thread."""
        self.stop()

    def direct(self, command: Command) -> None:  # noqa: B027
        """A person has chosen the way at the next junction. Only a vehicle that keeps a route of its own must care."""

    def close(self) -> None:  # noqa: B027
        """Let go of sockets, devices and processes."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.stop()
        finally:
            self.close()


class Driver(ABC):
    """A person, a scripted expert, a model or an exploring learner."""

    def reset(self, spec: Spec) -> None:  # noqa: B027
        """Called before each episode, with the vehicle about to be driven."""

    @abstractmethod
    def act(self, observation: Observation) -> Action | None:
        """What to do now, or None for hands off."""


Progress = Callable[[str, float], None]
"""Told what is being done, and the share of it that is done."""


def no_progress(what: str, share_done: float) -> None:
    """For callers who do not care."""
