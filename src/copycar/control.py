"""Speed control, so that anything that steers can drive."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from copycar.core import Action, Driver, Frame, Observation, Spec

LONGEST_STEP_S = 0.5
SLOWEST_SHARE = 0.35  # of the cruising speed, however tight the bend
BEND_MEMORY_S = 1.0  # a bend is still feared this long after the wheel comes back


@dataclass
class PID:
    """A controller whose integral stops growing while the output is saturated."""

    kp: float
    ki: float
    kd: float = 0.0
    integral: float = 0.0
    last_error: float | None = None

    def reset(self) -> None:
        self.integral, self.last_error = 0.0, None

    def update(self, error: float, dt: float, feed_forward: float = 0.0) -> float:
        slope = (error - self.last_error) / dt if self.last_error is not None and dt > 0 else 0.0
        self.last_error = error
        direct = feed_forward + self.kp * error + self.kd * slope
        grown = self.integral + self.ki * error * dt
        if abs(direct + grown) <= 1 or abs(grown) < abs(self.integral):
            self.integral = grown
        return min(1.0, max(-1.0, direct + self.integral))


class Cruise:
    """Chooses the throttle: holds a speed, or a calibrated throttle without a speed sensor, and eases for bends."""

    def __init__(self, spec: Spec, speed: float | None = None) -> None:
        self.spec = spec
        self.speed = spec.cruise_speed if speed is None else speed
        self._scale = spec.cruise_speed or speed or 1.0
        # Tyres give every size of car much the same acceleration, so one gain for each m/s suits them all.
        self._pid = PID(kp=0.4, ki=0.2)
        self._last_time: float | None = None
        self._bend = 0.0

    def throttle(self, observation: Observation, steer: float) -> float:
        dt = math.inf if self._last_time is None else observation.time - self._last_time
        self._last_time = observation.time
        if observation.resumed or not 0 <= dt <= LONGEST_STEP_S:
            self._pid.reset()
            dt, self._bend = 0.0, 0.0
        if not (math.isfinite(steer) and math.isfinite(observation.speed or 0.0)):
            return 0.0
        self._bend = max(min(1.0, abs(steer)), self._bend * math.exp(-dt / BEND_MEMORY_S))
        spec = self.spec
        if observation.speed is None or self.speed is None:
            return spec.min_throttle + (spec.cruise_throttle - spec.min_throttle) * (1 - 0.4 * self._bend)
        target = self._bend_speed(self.speed)
        usual = spec.min_throttle + (spec.cruise_throttle - spec.min_throttle) * target / self._scale
        throttle = self._pid.update(target - observation.speed, dt, usual)
        return throttle if observation.speed > 0.1 * self._scale else max(0.0, throttle)  # never into reverse

    def _bend_speed(self, speed: float) -> float:
        if self.spec.wheelbase_m is None or self.spec.lock_rad is None:
            return speed * (1 - 0.4 * self._bend)
        curvature = math.tan(self._bend * self.spec.lock_rad) / self.spec.wheelbase_m
        return max(SLOWEST_SHARE * speed, min(speed, math.sqrt(self.spec.grip / max(curvature, 1e-9))))


class Autopilot(Driver):
    """A driver that only knows how to steer; `Cruise` works the throttle. `speed` is in m/s."""

    def __init__(self, speed: float | None = None) -> None:
        self.speed = speed

    def steer(self, observation: Observation) -> float:
        """Straight ahead, which makes a bare `Autopilot` the never-steer baseline."""
        return 0.0

    def reset(self, spec: Spec) -> None:
        self._cruise = Cruise(spec, self.speed)

    def act(self, observation: Observation) -> Action:
        steer = self.steer(observation)
        return Action(steer, self._cruise.throttle(observation, steer))


class FunctionPilot(Autopilot):
    """Drives with any function from an RGB frame to steering."""

    def __init__(self, function: Callable[[Frame], float], speed: float | None = None) -> None:
        super().__init__(speed)
        self.function = function

    def steer(self, observation: Observation) -> float:
        return float(self.function(observation.image))


DriverLike = Driver | Callable[[Frame], float]


def as_driver(driver: DriverLike) -> Driver:
    return driver if isinstance(driver, Driver) else FunctionPilot(driver)
