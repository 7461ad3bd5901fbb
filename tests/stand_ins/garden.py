"""The simulator's Lego car as the body that a bench's motors move, and a scripted owner who watches it."""

import time

import numpy as np

from copycar import Action, images, open_vehicle
from stand_ins.boards import LegoCar


class Garden:
    """A world for a `Bench`. The car is free to leave the path; `journey` tells where it is."""

    def __init__(self, name="garden"):
        self.sim = open_vehicle(f"sim:{name},delay=0")  # the delays are real ones here
        self.put_back()
        self.picture(160, 120)

    @property
    def journey(self):
        return self.sim.journey

    def put_back(self, seed=None):
        self.sim.reset(seed)

    def move(self, steer, speed, dt):
        car = self.journey.car
        car.speed = max(0.0, speed)
        self.journey.advance(Action(steer, car.speed / car.chassis.top_speed), dt)

    def picture(self, width, height):
        return np.ascontiguousarray(images.resize(self.sim.observe().image, (width, height)))


class Owner:
    """Answers `calibrate` from what the car really did since the last question."""

    def __init__(self, bench):
        self.bench = bench
        self._steer, self._angles = 0.0, self._wheel_angles()

    def __call__(self, question, choices):
        time.sleep(0.03)  # nobody answers at once, and an ESC must see that pause at neutral before it will reverse
        with self.bench.lock:
            car = self.bench.look()
            steer_before, self._steer = self._steer, car.steer
            angles_before, self._angles = self._angles, self._wheel_angles()
            left, right = self._angles - angles_before
            if "level, patterned ground" in question:
                self.bench.world.put_back()
            if "rear wheel" in question:
                return "neither" if abs(left) + abs(right) < 10 else "left" if abs(left) > abs(right) else "right"
            if "would it move" in question:
                return "forward" if left + right > 0 else "backward"
            if "wheels point" in question:
                return "right" if car.steer > 0 else "left"
            if "turn further" in question:
                return "yes" if abs(car.steer) > abs(steer_before) + 0.01 or car.steer * steer_before < 0 else "no"
            if "Did the car move" in question:
                return "no" if left == 0 else "forward" if left > 0 else "backward"
            assert not choices, question
            return ""

    def _wheel_angles(self):
        car = self.bench.look()
        if isinstance(car, LegoCar):
            return np.array([car.motors[port].angle * sign for port, sign in (car.left, car.right)])
        return np.array([car.travelled_m] * 2)
