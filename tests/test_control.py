import math
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copycar.control import PID, Cruise
from copycar.core import MPH, UDACITY, Camera, Observation, Spec
from copycar.vehicles.car.config import LEGO_CAR, SERVO_CAR
from copycar.vehicles.car.vehicle import describe

FRAME = np.zeros((2, 2, 3), np.uint8)
SMALL = Spec("small", Camera(2, 2), 10.0, wheelbase_m=0.15, lock_rad=0.6, cruise_speed=0.3)
BRICKPI = describe(LEGO_CAR)
# The spec, the speed at full throttle, the motor's lag, the brake in m/s^2, and the delay in frames.
CARS = {
    "udacity": (UDACITY, 47.0, 10.0, 15.0, 2),
    "full-size": (replace(UDACITY, cruise_speed=20 * MPH), 22.0, 4.0, 7.0, 2),
    "small": (SMALL, 1.0, 0.25, 3.0, 2),
    "brickpi": (BRICKPI, BRICKPI.cruise_speed / BRICKPI.cruise_throttle, 0.08, 0.0, 2),
}


def speeds(name, share, seconds, slope=0.0):
    spec, top, lag, brake, delay = CARS[name]
    cruise, dt = Cruise(spec, share * spec.cruise_speed), 1 / spec.rate_hz
    speed, on_the_way, trace = 0.0, deque([0.0] * delay), []
    for frame in range(round(seconds / dt)):
        on_the_way.append(cruise.throttle(Observation(FRAME, frame * dt, speed), 0.0))
        throttle = on_the_way.popleft()
        speed += (max(0, throttle) * top - speed) * -math.expm1(-dt / lag) + (min(0, throttle) * brake - slope) * dt
        speed = max(0.0, speed)
        trace.append(speed / cruise.speed)
    return np.array(trace)


@pytest.mark.parametrize("name", CARS)
@pytest.mark.parametrize("share", [0.6, 1.0, 1.3])
def test_every_size_of_car_settles_at_its_speed_without_surging(name, share):
    trace = speeds(name, share, 20)
    assert trace.max() < 1.2
    assert np.abs(trace[len(trace) // 3 :] - 1).max() < 0.04


@pytest.mark.parametrize("name", ["udacity", "full-size"])
@pytest.mark.parametrize("slope", [-1.5, 1.5])
def test_it_holds_its_speed_on_a_hill(name, slope):
    assert np.abs(speeds(name, 1.0, 30, slope)[-50:] - 1).max() < 0.02


def test_the_integral_does_not_wind_up_against_a_wall():
    pid = PID(kp=0.4, ki=0.2)
    for _ in range(1000):
        pid.update(5.0, 0.1)
    assert pid.update(-0.5, 0.1) < 0


def test_a_take_over_forgets_the_integral():
    wound, fresh = Cruise(UDACITY), Cruise(UDACITY)
    slow = UDACITY.cruise_speed - 0.5
    for frame in range(50):
        before = wound.throttle(Observation(FRAME, frame / 15, slow), 0.0)
    back = Observation(FRAME, 50 / 15, slow, resumed=True)
    assert wound.throttle(back, 0.0) == fresh.throttle(back, 0.0) < before


def test_it_eases_off_for_a_tight_bend_but_not_for_a_gentle_one():
    at_speed = Observation(FRAME, 0.0, 30 * MPH)
    straight, gentle, tight = (Cruise(UDACITY, 30 * MPH).throttle(at_speed, steer) for steer in (0, 0.1, -0.6))
    assert straight == gentle > 0 > tight


@given(st.floats(-1, 1))
def test_without_a_sensor_the_throttle_stays_above_the_dead_band(steer):
    spec = replace(describe(SERVO_CAR), min_throttle=0.4)
    throttle = Cruise(spec).throttle(Observation(FRAME, 0.0), steer)
    assert spec.min_throttle < throttle <= spec.cruise_throttle
    assert abs(steer) < 0.1 or throttle < spec.cruise_throttle


@given(st.lists(st.tuples(st.floats(), st.floats() | st.none(), st.floats()), max_size=20))
def test_nonsense_gives_a_bounded_throttle_and_leaves_no_trace(readings):
    cruise = Cruise(UDACITY)
    for time, speed, steer in readings:
        throttle = cruise.throttle(Observation(FRAME, time, speed), steer)
        assert -1 <= throttle <= 1
        assert throttle >= 0 or speed > 0.5
    assert cruise.throttle(Observation(FRAME, 0.0, 0.0, resumed=True), 0.0) > 0
