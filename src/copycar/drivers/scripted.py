"""Drivers for the simulator that know where the road is, and the demonstrations that they give."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from copycar.control import Cruise
from copycar.core import Action, CopycarError, Driver, End, Observation, Spec, Step, Vehicle
from copycar.loop import drive, driver_first

if TYPE_CHECKING:
    from copycar.sim.journey import Journey

DRIVERS = ("expert", "clean", "keyboard", "left-lane", "right-lane", "kerb")
MOST_FAILURES = 20


@runtime_checkable
class Simulated(Protocol):
    """What a scripted driver needs of a vehicle."""

    journey: Journey
    laps: float


class Expert(Driver):
    """Keeps a line: `lane` is a share of the road's width right of its centre, or None for the vehicle's own lane.

    It steers for the bend that the car will be in once the action takes effect, and corrects its offset and heading
    without overshoot. Like a person, it has learnt the car's pull. `speed` is in m/s.
    """

    def __init__(self, vehicle: Simulated, lane: float | None = None, speed: float | None = None) -> None:
        self.vehicle, self.lane, self.speed = vehicle, lane, speed

    def reset(self, spec: Spec) -> None:
        self._cruise, self._period = Cruise(spec, self.speed), 1 / spec.rate_hz

    def act(self, observation: Observation) -> Action:
        return Action(self.steer(), self.throttle(observation))

    def steer(self, aside_m: float = 0.0, late_s: float = 0.0) -> float:
        """For a line `aside_m` to the right of its own, allowing for hands that are `late_s` slow."""
        journey = self.vehicle.journey
        car, line, wheelbase = journey.car, journey.line, journey.car.chassis.wheelbase_m
        aim = aside_m + (journey.lane_m if self.lane is None else self.lane * journey.track.width_m)
        lag = car.delay_s + car.chassis.steering_lag_s + self._period / 2 + late_s
        coming = journey.s + car.speed * lag - wheelbase / 4
        bend = sum(line.at(coming + wheelbase * share)[4] for share in (-0.5, 0, 0.5)) / 3
        bend /= max(0.4, 1 - bend * aim)
        # In a steady bend the middle of a car moves a little inside of where it points.
        yaw = journey.yaw + line.at(journey.s)[4] * wheelbase / 2
        reach = max(1.5 * wheelbase, 0.5 * wheelbase + 3 * lag * car.speed)
        curvature = bend - (journey.offset_m - aim) / reach**2 - 1.7 * math.sin(yaw) / reach
        return car.chassis.steer_for(curvature) - car.pull

    def throttle(self, observation: Observation) -> float:
        """Slows before a bend rather than in it."""
        journey = self.vehicle.journey
        car = journey.car
        bend = max(abs(journey.line.at(journey.s + car.speed * seconds)[4]) for seconds in (0, 0.6, 1.2, 1.8))
        return self._cruise.throttle(observation, car.chassis.steer_for(bend))


class Keyboard(Expert):
    """Steers as people do with arrow keys: late, in taps that ramp up and fall back, and never quite on the line."""

    RAMP = 2.5  # of full lock a second, as in Udacity's simulator
    REACTION_S = 0.13
    WANDER_S = 4.0
    MEMORY_S = 2.0

    def __init__(self, vehicle: Simulated, seed: int = 0, speed: float | None = None) -> None:
        super().__init__(vehicle, None, speed)
        self._rng = np.random.default_rng([seed, 1])

    def reset(self, spec: Spec) -> None:
        super().reset(spec)
        self._noticed = deque([0.0], maxlen=1 + round(self.REACTION_S * spec.rate_hz))
        self._wheel = self._owed = self._wander = self._patience = 0.0
        self._key = 0

    def act(self, observation: Observation) -> Action:
        dt, journey = self._period, self.vehicle.journey
        self._wander += -self._wander * dt / self.WANDER_S + self._rng.normal(0, math.sqrt(2 * dt / self.WANDER_S))
        room = max(0.0, journey.track.width_m - journey.car.chassis.width_m) / 2 - abs(journey.lane_m)
        self._noticed.append(self.steer(0.17 * room * self._wander, self.REACTION_S + 0.1))
        wanted = self._noticed[0]
        # A key goes down once enough turning is owed, and comes up when the wheel's return will pay the rest.
        self._owed += (wanted - self._wheel - self._owed / self.MEMORY_S) * dt
        excess = self._wheel - wanted
        unpaid = self._owed - excess * abs(excess) / (2 * self.RAMP) - excess * dt
        if self._key * unpaid < 0:
            self._key, self._patience = 0, self._rng.uniform(0.01, 0.05) * min(1.0, journey.track.cell_m**0.3)
        elif abs(unpaid) > self._patience and unpaid * wanted > 0 and unpaid * self._wheel >= 0:
            self._key = int(math.copysign(1, unpaid))
        change = self.RAMP * dt * self._rng.uniform(0.6, 1.2)
        self._wheel += min(change, max(-change, self._key - self._wheel))
        return Action(self._wheel, self.throttle(observation))


class Swerving(Driver):
    """Now and then steers off the teacher's line for a moment; otherwise it is hands off, and the teacher recovers."""

    CALM_S, SWERVE_S = (1.5, 4.5), (0.5, 1.3)

    def __init__(self, teacher: Expert, seed: int = 0) -> None:
        self.teacher, self._rng = teacher, np.random.default_rng([seed, 2])

    def reset(self, spec: Spec) -> None:
        self.teacher.reset(spec)
        self._end: float | None = None

    def act(self, observation: Observation) -> Action | None:
        journey, now = self.teacher.vehicle.journey, observation.time
        throttle = self.teacher.throttle(observation)
        if self._end is None or now >= self._end:
            self._start = now + self._rng.uniform(*self.CALM_S)
            self._end = self._start + self._rng.uniform(*self.SWERVE_S)
            self._strength = self._rng.choice([-1, 1]) * self._rng.uniform(0.4, 1.0)
        if now < self._start:
            return None
        room = (journey.track.width_m - journey.car.chassis.width_m) / 2
        heading_for = journey.offset_m + 0.7 * journey.car.speed * journey.yaw
        if heading_for * math.copysign(1, self._strength) > 0.7 * room:
            self._end = now
            return None
        return Action(self.teacher.steer(aside_m=1.8 * room * self._strength), throttle)


def scripted_driver(name: str, vehicle: Vehicle, seed: int = 0, speed: float | None = None) -> Expert:
    """One of DRIVERS, for a simulated vehicle. `clean` is the expert, but `demonstrate` does not disturb it."""
    if name not in DRIVERS:
        raise CopycarError(f"There is no driver {name!r}. Choose from: {', '.join(DRIVERS)}.")
    if not isinstance(vehicle, Simulated):
        raise CopycarError(f"The {name} driver needs to know where the road is, so it drives only sim: vehicles.")
    if name == "keyboard":
        return Keyboard(vehicle, seed, speed)
    track = vehicle.journey.track
    on_kerb = 0.5 - 0.3 * track.chassis.width_m / track.width_m
    return Expert(vehicle, {"left-lane": -0.25, "right-lane": 0.25, "kerb": on_kerb}.get(name), speed)


def demonstrate(
    vehicle: Vehicle,
    name: str = "expert",
    laps: float = 1,
    seed: int = 0,
    speed: float | None = None,
    recovery: bool | None = None,
) -> Iterator[Step]:
    """Steps labelled by a scripted driver, in as many episodes as it takes to drive `laps` laps.

    With `recovery`, which only `expert` has by default, the car is steered off its line now and then. The label is
    still the driver's own action.
    """
    teacher = scripted_driver(name, vehicle, seed, speed)
    assert isinstance(vehicle, Simulated)
    swerving = name == "expert" if recovery is None else recovery
    noise = Swerving(Expert(vehicle, teacher.lane, speed), seed) if swerving else None
    own_laps, failures, episode = vehicle.laps, 0, 0
    try:
        while laps > 1e-3:
            vehicle.laps = laps
            for step in drive(vehicle, noise, teacher, driver_first, seed + 1000 * episode):
                yield step
            laps -= max(0.0, step.truth.laps or 0.0) if step.truth else 0.0
            episode, failures = episode + 1, failures + (step.end is not End.FINISHED)
            if failures == MOST_FAILURES:
                raise CopycarError(
                    f"The {name} driver keeps leaving this road. Lower the speed, the delay or the pull."
                )
    finally:
        vehicle.laps = own_laps
