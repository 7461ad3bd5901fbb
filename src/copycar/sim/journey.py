"""One episode: a car on a route, and the truth about how it is doing."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from copycar.core import Action, Command, Truth
from copycar.sim.car import Car
from copycar.sim.line import wrapped
from copycar.sim.track import Junction, Route, Track

STUCK_S = 15.0  # of throttle without getting any further
START_OFFSET, START_YAW = 0.1, 0.1  # a jittered start is within this share of the road's width, and these radians


class Journey:
    """`s` (along the route) and `offset_m` (right of the road's centre) are of the middle of the car."""

    s: float
    offset_m: float
    _furthest_m: float
    _pushing_s: float

    def __init__(self, track: Track, route: Route, car: Car, lane_m: float = 0.0) -> None:
        self.track, self.route, self.line, self.car, self.lane_m = track, route, route.line, car, lane_m
        self.junctions_met = self.junctions_correct = 0
        self.stalled_s = 0.0  # since the car last drove any further
        self._passed = 0  # junctions that are behind the car
        self._earlier = 0  # of those, the ones on routes since abandoned
        self._put(route.start_m, lane_m, 0.0, 0.0)

    def jitter(self, rng: np.random.Generator, scale: float) -> None:
        """Start as a person would put the car down: never quite on the line, nor quite straight."""
        room = self.track.width_m / 2 - abs(self.lane_m) - self.car.chassis.width_m / 2
        offset, yaw = rng.uniform(-1, 1, 2).tolist()
        reach = min(START_OFFSET * self.track.width_m, 0.4 * max(room, 0))
        self._put(self.route.start_m, self.lane_m + scale * offset * reach, scale * yaw * START_YAW, 0.0)

    @property
    def distance_m(self) -> float:
        return self.s - self.route.start_m

    @property
    def yaw(self) -> float:
        """How far the car points to the right of the road."""
        return wrapped(self.line.at(self.s)[3] - self.car.heading)

    @property
    def off_road(self) -> bool:
        """Its middle is past the edge of its route, as it soon is on a wrong branch."""
        return abs(self.offset_m) > self.track.width_m / 2

    @property
    def lost(self) -> bool:
        """Off the road, stuck, or turned round."""
        return self.off_road or self._pushing_s > STUCK_S or self.s < self._furthest_m - 2 * self.track.width_m

    @property
    def command(self) -> Command:
        junction, s = self._next_junction()
        return junction.command if junction and junction.from_m <= s <= junction.to_m else Command.FOLLOW

    def advance(self, action: Action, seconds: float) -> None:
        car, half = self.car, self.car.chassis.wheelbase_m / 2
        car.advance(action, seconds, self.line.at(self.s)[5])
        x, y = car.x + half * math.cos(car.heading), car.y + half * math.sin(car.heading)
        self.s, self.offset_m = self.line.locate(x, y, self.s + car.speed * seconds)
        self._pushing_s += seconds * (action.throttle > 0)
        self.stalled_s += seconds
        if self.s > self._furthest_m + half / 4:
            self._furthest_m, self._pushing_s, self.stalled_s = self.s, 0.0, 0.0
        junction, s = self._next_junction()
        if junction and (s > junction.clear_m or (self.lost and s >= junction.from_m)):
            if self.junctions_met == self._passed:
                self.junctions_met += 1
                self.junctions_correct += not self.lost
            self._passed += s > junction.clear_m

    def redirect(self, turn: Command, rng: np.random.Generator) -> None:
        """Take that turn at the next junction, if it has one and the car is not yet committed to another."""
        junction, s = self._next_junction()
        if junction is None or turn == junction.command or s > junction.to_m:
            return
        if route := self.track.detour(junction, turn, rng):
            shift = s - junction.approach_m - self.s
            self.route = replace(route, start_m=self.route.start_m + shift, lap_m=self.route.lap_m)
            self.line, self._earlier = route.line, self._passed
            self.s, self._furthest_m = self.s + shift, self._furthest_m + shift

    def rescue(self) -> None:
        """Put the car back on its line where it left it, at a speed that the bend there allows."""
        curvature = self.line.at(self.s)[4]
        speed = min(self.car.speed, math.sqrt(0.5 * self.car.grip / max(abs(curvature), 1e-9)))
        self._put(max(self.s, self._furthest_m), self.lane_m, 0.0, speed)

    def truth(self, intervened: bool = False) -> Truth:
        car, half = self.car, self.car.chassis.wheelbase_m / 2
        return Truth(
            distance_m=self.distance_m,
            offset_m=self.offset_m - self.lane_m,
            x=car.x + half * math.cos(car.heading),
            y=car.y + half * math.sin(car.heading),
            on_kerb=abs(self.offset_m) + car.chassis.width_m / 2 > self.track.width_m / 2,
            off_road=self.off_road,
            intervened=intervened,
            laps=self.distance_m / self.route.lap_m,
            junctions=self.junctions_met,
            junctions_correct=self.junctions_correct,
        )

    def _next_junction(self) -> tuple[Junction | None, float]:
        """The junction ahead or under the car, and the car's place on the same round of the route."""
        if not self.route.junctions:
            return None, self.s
        rounds, number = divmod(self._passed - self._earlier, len(self.route.junctions))
        return self.route.junctions[number], self.s - rounds * self.line.length_m

    def _put(self, s: float, offset_m: float, yaw: float, speed: float) -> None:
        middle, chassis = self.line.pose(s, offset_m, yaw), self.car.chassis
        x = middle.x - chassis.wheelbase_m / 2 * math.cos(middle.heading)
        y = middle.y - chassis.wheelbase_m / 2 * math.sin(middle.heading)
        self.car.place(x, y, middle.heading, speed, chassis.steer_for(self.line.at(s)[4]) if speed else 0.0)
        self.s, self.offset_m, self._furthest_m, self._pushing_s = s, offset_m, s, 0.0
