"""One driver on one vehicle, beside the same run without steering where that costs no one's time."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from copycar.control import Autopilot
from copycar.core import Action, CopycarError, Driver, Feedback, Observation, Progress, Spec, Vehicle, no_progress
from copycar.drivers.scripted import Simulated
from copycar.evaluate.run import Run, measure

if TYPE_CHECKING:
    from copycar.vehicles.sim import SimVehicle

ENDLESS_S = 120.0  # on a vehicle whose episodes may never end
MAP_POINTS = 600  # of each road


def attempt(
    name: str,
    vehicle: Vehicle,
    driver: Driver,
    seed: int = 0,
    speed: float | None = None,
    seconds: float | None = None,
    video: Path | None = None,
    progress: Progress = no_progress,
) -> Run:
    if vehicle.spec.physical:
        raise CopycarError(
            f"{name} is a real car, which cannot tell when it leaves the road. Drive it with `copycar drive`, ready to "
            "stop it, or score the model on a recording from it."
        )
    if speed is not None and not (speed > 0 and isinstance(driver, Autopilot)):
        raise CopycarError("A speed must be above zero, and is only for drivers that leave the throttle to copycar.")
    if isinstance(driver, Autopilot):
        speed = speed or driver.speed
        driver = _AtSpeed(driver, speed)
    if not isinstance(vehicle, Simulated):
        seconds = seconds or _longest_s(vehicle.spec)
        run = measure(name, vehicle, driver, seed, seconds, video, progress)
        if not vehicle.spec.real_time:
            run.never_steer = measure(name, vehicle, Autopilot(speed), seed, seconds)
        progress(f"Driving {name}", 1.0)
        return run

    sim = cast("SimVehicle", vehicle)
    if speed and speed > (top := sim.track.chassis.top_speed):
        raise CopycarError(f"The car of {name} cannot hold {speed:.3g} m/s. Give up to {top:g} m/s.")
    seconds = seconds or (ENDLESS_S if math.isinf(sim.laps) else math.inf)
    run = measure(name, sim, driver, seed, seconds, video, progress)
    progress(f"Driving {name}", 1.0)
    run.never_steer = measure(name, _Unrendered(sim), Autopilot(speed), seed, seconds)
    run.reward = run.never_steer.reward = None  # it only restates the distance
    run.road_width_m = sim.track.width_m
    for road in sim.track.roads:
        points = road.points[:: 1 + len(road.points) // MAP_POINTS, :2]
        run.roads.append(np.vstack([points, road.points[0 if road.closed else -1, :2]]).astype(np.float32))
    if sim.options.route and not sim.journey.route.junctions:
        run.notes.append("This track has no junctions, so the route was not used.")
    return run


def _longest_s(spec: Spec) -> float:
    """An environment that we step ourselves usually ends by its own rules, but none is bound to."""
    return ENDLESS_S if spec.real_time else 10 * ENDLESS_S


class _AtSpeed(Driver):
    """Lends a pilot a speed for one run, and leaves the caller's object as it was."""

    def __init__(self, pilot: Autopilot, speed: float | None) -> None:
        self.pilot, self.speed = pilot, speed

    def reset(self, spec: Spec) -> None:
        own, self.pilot.speed = self.pilot.speed, self.speed
        try:
            self.pilot.reset(spec)
        finally:
            self.pilot.speed = own

    def act(self, observation: Observation) -> Action:
        return self.pilot.act(observation)


class _Unrendered(Vehicle):
    """The same simulated car with nothing drawn, for a driver who would not look."""

    NOTHING = np.zeros((1, 1, 3), np.uint8)

    def __init__(self, sim: SimVehicle) -> None:
        self.sim, self.spec = sim, sim.spec

    def reset(self, seed: int | None = None) -> Feedback:
        first = self.sim.reset(seed)
        self._now = first.observation.time
        return replace(first, observation=replace(first.observation, image=self.NOTHING))

    def step(self, action: Action) -> Feedback:
        truth, end = self.sim.advance(action, 1 / self.spec.rate_hz)
        self._now += 1 / self.spec.rate_hz
        speed = self.sim.journey.car.speed
        return Feedback(Observation(self.NOTHING, self._now, speed, resumed=truth.intervened), truth, end)

    def stop(self) -> None:
        self.sim.stop()
