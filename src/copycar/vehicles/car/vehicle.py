"""A real car as a `Vehicle`."""

from __future__ import annotations

import logging
import math
import threading
import time
from contextlib import ExitStack
from typing import Self

from copycar.core import Action, Camera, CopycarError, Feedback, Observation, Spec, Vehicle
from copycar.vehicles.car.brickpi import top_speed
from copycar.vehicles.car.cameras import Feed
from copycar.vehicles.car.chassis import LEASE_S, Chassis
from copycar.vehicles.car.claim import claim
from copycar.vehicles.car.config import BrickPiConfig, CarConfig, SteeringConfig
from copycar.vehicles.car.gamepad import Gamepad

GIVE_UP_S = 2.0  # after a longer gap, someone may be holding the car, so it must not set off again
REVERSAL = 0.02  # steering that comes back less than this is jitter, and not worth crossing the backlash for
HELD_STEPS_TO_REPORT = 10
DISARMED = "The car is disarmed. Arm it from the page, the terminal or the gamepad, or with `car.arm()` in Python."
LATE = (
    f"The car stands still, since its commands or its SSH session are over {LEASE_S} s late. "
    "Go nearer the Wi-Fi, or use a faster model."
)

log = logging.getLogger(__name__)


def describe(config: CarConfig) -> Spec:
    """Full throttle, to a driver, is the car's limit."""
    lens, board, throttle = config.camera, config.board, config.throttle
    camera = Camera(
        lens.width,
        lens.height,
        focal_px=None if lens.view_deg is None else lens.width / 2 / math.tan(math.radians(lens.view_deg) / 2),
        pitch_rad=None if lens.pitch_deg is None else math.radians(lens.pitch_deg),
        height_m=lens.height_m,
        ahead_m=lens.ahead_m or 0.0,
    )
    lego = board if isinstance(board, BrickPiConfig) else None
    return Spec(
        "Lego car" if lego else "servo car",
        camera,
        lens.rate_hz,
        real_time=True,
        physical=True,
        wheelbase_m=lego.wheelbase_m if lego else None,
        lock_rad=math.radians(lego.lock_deg) if lego else None,
        cruise_speed=throttle.cruise * top_speed(lego) if lego else None,
        cruise_throttle=throttle.cruise / throttle.limit,
        min_throttle=throttle.dead_band / throttle.limit,
    )


class Linkage:
    """Where the steering motor must be for the wheels to point as asked, equally far to either side."""

    def __init__(self, steering: SteeringConfig) -> None:
        self.trim, self.slack = steering.trim or 0.0, steering.backlash / 2
        self.reach = 1 - abs(self.trim) - self.slack
        self._heading, self._turning_point = 0.0, 0.0

    def position(self, steer: float) -> float:
        moved = steer - self._turning_point
        if moved * self._heading > 0 or abs(moved) > REVERSAL:
            self._heading, self._turning_point = math.copysign(1, moved), steer
        return self.trim + steer * self.reach + self._heading * self.slack


class Car(Vehicle):
    """It steers from the start, but takes no throttle until `arm`, or the gamepad's button, says that it may."""

    def __init__(self, config: CarConfig) -> None:
        self.config = config
        self.spec = describe(config)
        self.chassis = Chassis(config)
        self.linkage = Linkage(config.steering)
        self.armed = False
        self._deciding = threading.RLock()
        self._cleanup = ExitStack()
        self._seen_at = -math.inf
        self._driven_at: float | None = None  # of the last picture answered with throttle, unless told to stop since
        self._held_steps = 0

    def __enter__(self) -> Self:
        if self.config.steering.trim is None:
            raise CopycarError(
                "This car has not been calibrated, and one that pulls to a side spoils every recording. "
                "Run: copycar car calibrate"
            )
        claim().close()  # or another copycar would show as a camera that is missing
        with ExitStack() as stack:
            if self.config.gamepad:
                gamepad = Gamepad(self.config.gamepad, self.arm, self.disarm, self.chassis.trip)
                self.gamepad = stack.enter_context(gamepad)
            self._feed = stack.enter_context(Feed(self.config.camera))
            stack.enter_context(self.chassis)
            self._cleanup = stack.pop_all()
        self.armed = False  # whatever was pressed while it started
        return self

    def arm(self) -> None:
        self.armed = True

    def disarm(self) -> None:
        with self._deciding:
            self.armed = False
            self.stop()

    def reset(self, seed: int | None = None) -> Feedback:
        self.stop()
        return Feedback(self._observe(resumed=True))

    def step(self, action: Action) -> Feedback:
        with self._deciding:
            if self._driven_at and time.monotonic() - self._driven_at > GIVE_UP_S:
                self.chassis.trip(f"The car stopped because no command came in time for {GIVE_UP_S:g} s. Start again.")
            throttle = action.throttle if self.armed else 0.0
            power = throttle * self.config.throttle.limit
            in_time = self.chassis.drive(self.linkage.position(action.steer), power, since=self._seen_at)
            applied = Action(action.steer, throttle) if in_time else Action()
            if in_time:
                self._driven_at = self._seen_at if throttle else None
        self._explain_standing(applied.throttle != action.throttle, in_time)
        held = applied != action
        return Feedback(self._observe(resumed=held), applied=applied if held else None)

    def stop(self) -> None:
        with self._deciding:
            self._driven_at = None
            self.chassis.halt()

    def close(self) -> None:
        self.armed = False
        self._cleanup.close()

    def _observe(self, resumed: bool) -> Observation:
        try:
            image, seen_at = self._feed.next()
        except CopycarError as frozen:
            self.chassis.trip(str(frozen))
            raise
        resumed = resumed or seen_at - self._seen_at > LEASE_S
        self._seen_at = seen_at
        return Observation(image, seen_at, self.chassis.read().speed, resumed=resumed)

    def _explain_standing(self, held: bool, in_time: bool) -> None:
        self._held_steps = self._held_steps + 1 if held else 0
        if self._held_steps == HELD_STEPS_TO_REPORT:
            log.warning(DISARMED if in_time else LATE)
