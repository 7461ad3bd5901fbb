"""A person as a `Driver`: their steering is the label."""

from __future__ import annotations

import math
from dataclasses import replace

from copycar.cockpit.controls import Controls, Hands, Mode
from copycar.control import Cruise
from copycar.core import Action, Driver, Observation, Spec

# Shares of full travel a second. Centring is quicker, as a real wheel's is.
STEER_RATE, CENTRING_RATE, THROTTLE_RATE = 1.6, 4.0, 3.0
LONGEST_RAMP_STEP_S = 0.1


def ramp(value: float, target: float, out: float, back: float) -> float:
    """One step towards `target`: of at most `out` away from zero, or `back` towards it."""
    if value * target < 0:
        value = 0.0  # the other key answers at once
    most = out if abs(target) > abs(value) else back
    return value + min(most, max(-most, target - value))


class Person(Driver):
    """Whoever is at the page or the car's gamepad, or else a scripted `standby` who steers in their place.

    Each control is taken over by itself. Braking in a bend leaves the model steering, and so labels nothing.
    """

    def __init__(self, controls: Controls, gamepad: Driver | None, standby: Driver | None, speed: float | None) -> None:
        self.controls, self.gamepad, self.standby, self.speed = controls, gamepad, standby, speed
        self.hands = Hands()
        self.on_standby = False
        self._wheel = self._pedal = 0.0

    def reset(self, spec: Spec) -> None:
        self._cruise = Cruise(spec, self.speed)
        self._last_time = -math.inf
        self._wheel = self._pedal = 0.0
        for other in (self.gamepad, self.standby):
            if other:
                other.reset(spec)

    def act(self, observation: Observation) -> Action | None:
        self.hands = hands = self._read_hands(observation)
        manual = self.controls.mode is Mode.MANUAL
        if self.controls.halt():
            self.hands, self._wheel, self._pedal = Hands(), 0.0, 0.0
            return None
        dt = min(abs(observation.time - self._last_time), LONGEST_RAMP_STEP_S)
        self._last_time = observation.time
        steer, throttle = hands.steer or 0.0, hands.throttle or 0.0
        if hands.ramped or hands.steer is None:
            steer = ramp(self._wheel, steer, STEER_RATE * dt, CENTRING_RATE * dt)
        self._pedal = ramp(self._pedal, throttle, THROTTLE_RATE * dt, 1.0) if hands.ramped else throttle
        steering = manual or hands.steer is not None
        cruising = hands.throttle is None and (self.controls.cruise or self.controls.mode is Mode.AUTO)
        # The cruise control runs all along, so that it is settled whenever it is called on.
        held = self._cruise.throttle(observation if cruising else replace(observation, resumed=True), steer)
        self._throttle = held if cruising else self._pedal
        return Action(steer, self._throttle) if steering else None

    def take_over(self, proposed: Action | None, label: Action | None) -> Action | None:
        """The rule for `loop.drive`."""
        if self.controls.halt():
            return None
        action = label or proposed
        if label is None and proposed and (self.hands.on or self.controls.mode is Mode.STEER):
            action = Action(proposed.steer, self._throttle)
        self._wheel = action.steer if action else 0.0  # keys turn on from where the wheel is
        return action

    def _read_hands(self, observation: Observation) -> Hands:
        hands = self.controls.take_hands()
        sticks, standby = (other and other.act(observation) for other in (self.gamepad, self.standby))
        if sticks and not hands.on:
            hands = Hands(sticks.steer or None, sticks.throttle or None)
        self.on_standby = standby is not None and not hands.on
        return Hands(standby.steer) if standby and self.on_standby else hands
