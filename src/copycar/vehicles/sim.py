"""The built-in simulator as a vehicle: `sim:TRACK[,SETTING...]`."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from copycar.core import Action, Command, CopycarError, End, Feedback, Observation, Spec, Truth, Vehicle
from copycar.vehicles import VehicleOptions

try:
    from copycar.sim.cameras import PI_LENS, UDACITY_LENS, Lens
    from copycar.sim.car import FULL_SIZE, Car
    from copycar.sim.journey import Journey
    from copycar.sim.line import Pose
    from copycar.sim.names import LANES, Settings, parse, weather_for
    from copycar.sim.track import Track
    from copycar.sim.world import World
except ModuleNotFoundError as error:
    if error.name != "numba":
        raise
    raise CopycarError('The simulator is not part of a car\'s install. Add it with: pip install ".[train]"') from None

FAILURE_REWARD = -1.0
PATIENCE_S = 60.0


def create(name: str, options: VehicleOptions) -> SimVehicle:
    return SimVehicle(*parse(name.partition(":")[2]), options, name)


class SimVehicle(Vehicle):
    """A simulated car. `sim.names.Settings` lists what can follow the track's name.

    An episode has FAILED once the car leaves the road, takes a wrong branch, turns round or is stuck under throttle,
    and is FINISHED after `laps` laps (an attribute too; infinity is endless), or at the end of an open track or a part.
    With `rescue`, a car that would have failed is put back instead: that step's truth is `intervened` and tells where
    the car was lost, and its observation is `resumed`. A step's reward is the distance gained, in seconds at cruising
    speed, or -1 for getting lost. Except in real time, when a person may be resting, a minute of standing still is a
    TIMEOUT.

    `reset()` starts at rest on the line. `reset(seed)` starts a little off it, and draws a garden's route; the same
    seed and actions give the same frames.

    `track` is the track (`centreline`, `edges`, `length_m`, `width_m`), `world` renders it, and `journey` holds this
    episode's `car`, `line` and place. To move the car by a clock of your own, call `advance` and `observe`.
    """

    _due: float  # when the next frame is, in real time

    def __init__(
        self,
        track: Track,
        settings: Settings | None = None,
        options: VehicleOptions | None = None,
        name: str | None = None,
    ) -> None:
        self.track, self.settings, self.options = track, settings or Settings(), options or VehicleOptions()
        settings, chassis = self.settings, track.chassis
        if settings.part is not None and settings.part not in track.parts:
            choices = f"Choose from: {', '.join(track.parts)}." if track.parts else "Leave that setting out."
            raise CopycarError(f"The track {track.name} has no part {settings.part!r}. {choices}")
        speed = settings.speed or track.speed or chassis.cruise_speed
        if speed > chassis.top_speed:
            raise CopycarError(f"This car cannot cruise at {speed:.3g} m/s. Give up to {chassis.top_speed:g} m/s.")
        self.laps, self.lens = settings.laps, self._fit_lens()
        self.spec = Spec(
            name=name or f"sim:{track.name}",
            camera=self.lens.camera,
            rate_hz=settings.rate or chassis.rate_hz,
            real_time=self.options.real_time,
            wheelbase_m=chassis.wheelbase_m,
            lock_rad=chassis.lock_rad,
            cruise_speed=speed,
            cruise_throttle=speed / chassis.top_speed,
            grip=chassis.grip * 0.55,
        )
        self.world = World(track, weather_for(track, settings.weather), settings.without)
        self._rng = np.random.default_rng(track.seed)
        self._epoch = 0.0  # the clock runs on from one episode to the next
        self._begin()

    def reset(self, seed: int | None = None) -> Feedback:
        if seed is not None:
            self._rng = np.random.default_rng([abs(seed), self.track.seed])
        self._epoch += self.journey.car.time + 1 / self.spec.rate_hz
        self._begin()
        if seed is not None:
            self.journey.jitter(self._rng, self.settings.jitter)
        return Feedback(self.observe(resumed=True), self.journey.truth())

    def step(self, action: Action) -> Feedback:
        period, before = 1 / self.spec.rate_hz, self.journey.distance_m
        truth, end = self.advance(action, period)
        lost = truth.intervened or end is End.FAILED
        reward = FAILURE_REWARD if lost else (truth.distance_m - before) / (self.spec.cruise_speed or 1.0)
        observation = self.observe(resumed=truth.intervened)
        if self.options.real_time:
            self._due = max(self._due + period, time.monotonic())  # after a pause, do not hurry to catch up
            time.sleep(max(0.0, self._due - time.monotonic()))
        elif end is None and self.journey.stalled_s > PATIENCE_S:
            end = End.TIMEOUT
        return Feedback(observation, truth, end, reward)

    def stop(self) -> None:
        """The car stands still at once, as the world does between steps."""
        self._halted = True

    def direct(self, command: Command) -> None:
        self.journey.redirect(command, self._rng)

    def advance(self, action: Action, seconds: float) -> tuple[Truth, End | None]:
        """Drive for a while without drawing anything."""
        journey, car = self.journey, self.journey.car
        if self._halted:
            self._halted = False
            car.place(car.x, car.y, car.heading, 0.0, car.steer)
        journey.advance(action, seconds)
        if journey.lost and not self.settings.rescue:
            return journey.truth(), End.FAILED
        truth = journey.truth(intervened=journey.lost)
        if truth.intervened:
            journey.rescue()
        laps = self.laps if self.loops else min(self.laps, 1.0)
        return truth, End.FINISHED if truth.distance_m >= laps * journey.route.lap_m else None

    def observe(self, resumed: bool = False) -> Observation:
        """What the cameras see now."""
        car, places = self.journey.car, self.lens.camera.sides_m
        pose, render, sides = Pose(car.x, car.y, car.heading), self.world.render, None
        if self.options.sides and places:
            sides = render(self.lens, pose, places[0], self._rng), render(self.lens, pose, places[1], self._rng)
        image = render(self.lens, pose, 0.0, self._rng)
        return Observation(image, self._epoch + car.time, car.speed, self.journey.command, resumed, sides)

    @property
    def loops(self) -> bool:
        """Whether one episode can hold more than one lap."""
        return self.track.line.closed and self.settings.part is None

    def _begin(self) -> None:
        track, settings = self.track, self.settings
        route = track.route(self._rng, settings.reverse, settings.part, self.options.route)
        car = Car(track.chassis, settings.delay, settings.pull, self.world.weather.wetness)
        self.journey = Journey(track, route, car, LANES[settings.lane] * track.width_m)
        self._halted, self._due = False, time.monotonic()

    def _fit_lens(self) -> Lens:
        settings, lenses = self.settings, {"udacity": UDACITY_LENS, "pi": PI_LENS}
        own = UDACITY_LENS if self.track.chassis is FULL_SIZE else PI_LENS
        lens = lenses[settings.camera] if settings.camera else own
        if lens is not own:
            mounted = replace(lens.camera, height_m=own.camera.height_m, ahead_m=own.camera.ahead_m, sides_m=None)
            lens = replace(lens, camera=mounted)
        aspect = lens.camera.width / lens.camera.height
        width = settings.width or round((settings.height or lens.camera.height) * aspect)
        return lens.resized(width, settings.height or round(width / aspect))
