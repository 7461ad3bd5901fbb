"""The car: a bicycle model with grip that runs out, a slow steering rack and a control delay."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

from copycar.core import MPH, Action

GRAVITY = 9.81
LONGEST_TICK_S = 0.02


@dataclass(frozen=True)
class Chassis:
    name: str
    wheelbase_m: float
    width_m: float
    lock_rad: float
    steering_lag_s: float
    top_speed: float  # at full throttle on the flat
    motor_lag_s: float
    braking: float  # m/s^2
    grip: float  # m/s^2, dry
    slope_share: float  # of gravity's pull along a slope that the drive does not hold back
    cruise_speed: float
    rate_hz: float
    cell_m: float  # the size of scenery that suits it

    @property
    def turning_radius_m(self) -> float:
        return self.wheelbase_m / math.tan(self.lock_rad)

    def steer_for(self, curvature: float) -> float:
        return math.atan(curvature * self.wheelbase_m) / self.lock_rad


FULL_SIZE = Chassis("full-size", 2.87, 2.0, math.radians(25), 0.06, 22.0, 4.0, 7.0, 8.5, 1.0, 20 * MPH, 15.0, 1.0)
LEGO = Chassis("lego", 0.15, 0.13, math.radians(35), 0.08, 1.0, 0.25, 3.0, 4.0, 0.1, 0.3, 10.0, 0.04)
CHASSIS = {chassis.name: chassis for chassis in (FULL_SIZE, LEGO)}


class Car:
    """`x` and `y` are of the rear axle. `pull` is added to the steering, so a negative one pulls left.

    A negative throttle brakes; there is no reverse gear. `wetness` (0..1) takes away up to a quarter of the grip.
    """

    def __init__(self, chassis: Chassis, delay_s: float = 0.1, pull: float = 0.0, wetness: float = 0.0) -> None:
        self.chassis, self.delay_s, self.pull = chassis, delay_s, pull
        self.grip = chassis.grip * (1 - 0.25 * wetness)
        self.time = 0.0
        self.place(0.0, 0.0, 0.0)

    def place(self, x: float, y: float, heading: float, speed: float = 0.0, steer: float = 0.0) -> None:
        """Put it down somewhere, forgetting the actions that were on their way."""
        self.x, self.y, self.heading, self.speed, self.steer = x, y, heading, speed, steer
        self._obeyed = Action(steer, speed / self.chassis.top_speed)
        self._on_the_way: deque[tuple[float, Action]] = deque()

    def advance(self, action: Action, seconds: float, grade: float = 0.0) -> None:
        """Send an action, which takes effect `delay_s` later, and let time pass."""
        self._on_the_way.append((self.time + self.delay_s, action))
        end = self.time + seconds
        while self.time < end - 1e-9:
            while self._on_the_way and self._on_the_way[0][0] <= self.time + 1e-9:
                self._obeyed = self._on_the_way.popleft()[1]
            until = min(end, self.time + LONGEST_TICK_S, self._on_the_way[0][0] if self._on_the_way else end)
            self._tick(until - self.time, grade)
            self.time = until

    def _tick(self, dt: float, grade: float) -> None:
        chassis, throttle = self.chassis, self._obeyed.throttle
        self.steer += (self._obeyed.steer - self.steer) * -math.expm1(-dt / chassis.steering_lag_s)
        push = (max(0.0, throttle) * chassis.top_speed - self.speed) / chassis.motor_lag_s
        push = max(-self.grip, push + min(0.0, throttle) * chassis.braking)
        if throttle > 0 or self.speed > 0:  # a car at rest is held by its brake
            self.speed = max(0.0, self.speed + (push - GRAVITY * grade * chassis.slope_share) * dt)
        curvature = math.tan((self.steer + self.pull) * chassis.lock_rad) / chassis.wheelbase_m
        # Tyres follow the wheel until near their limit, and then the car runs wide.
        curvature /= (1 + (curvature * self.speed**2 / self.grip) ** 6) ** (1 / 6)
        turn = -curvature * self.speed * dt
        self.x += self.speed * dt * math.cos(self.heading + turn / 2)
        self.y += self.speed * dt * math.sin(self.heading + turn / 2)
        self.heading += turn
