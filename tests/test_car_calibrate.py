from dataclasses import replace

import numpy as np
import pytest
from stand_ins.boards import LegoCar, ServoCar
from stand_ins.garden import Garden, Owner
from stand_ins.rigs import LEGO, drive_until, on_bench

from copycar import Action, CopycarError, open_vehicle
from copycar.vehicles.car import calibrate
from copycar.vehicles.car.brickpi import CLEAR_OF_STOPS
from copycar.vehicles.car.calibrate import calibrate_trim, calibrate_wheels
from copycar.vehicles.car.config import LEGO_CAR, SERVO_CAR
from copycar.vehicles.car.pull import measure_pull
from copycar.vehicles.car.vehicle import Car, Linkage


def free_to_roam(name, see=lambda image: image):
    car = open_vehicle(f"sim:{name},rate=20")
    advance, observe = car.advance, car.observe
    car.advance = lambda action, seconds: (advance(action, seconds)[0], None)
    car.observe = lambda resumed=False: (seen := observe(resumed)) and replace(seen, image=see(seen.image).copy())
    return car


@pytest.mark.parametrize("pull", [-0.06, 0.0, 0.03])
def test_the_camera_sees_a_pull(pull):
    assert measure_pull(free_to_roam(f"garden-3,pull={pull}")) == pytest.approx((pull, 0), abs=0.02)


@pytest.mark.parametrize(
    ("see", "message"), [(lambda image: image[::-1, ::-1], "upside down"), (lambda image: 0 * image, "detail")]
)
def test_a_camera_that_cannot_tell_says_so(see, message):
    with pytest.raises(CopycarError, match=message):
        measure_pull(free_to_roam("garden-3", see))


def test_a_crooked_loose_lego_car_wired_any_way_round_ends_up_going_straight(tmp_path):
    lego = LegoCar(left=("C", -1), right=("B", 1), steering=("A", -1), start_deg=-30, backlash_deg=8, pull=-0.12)
    told = []
    with on_bench(lego, tmp_path, Garden()) as bench:
        owner = Owner(bench)
        config = calibrate_wheels(LEGO_CAR, owner)
        wiring = {"left_motor": "C", "right_motor": "B", "left_reversed": True, "steering_reversed": True}
        assert config.board == replace(LEGO.board, **wiring)
        config = calibrate_trim(config, owner, told.append)
        assert "PULLS LEFT" in told[0]
        with Car(config) as car:
            car.reset()
            for side in (1, -1):
                drive_until(car, Action(side), lambda side=side: side * bench.look().steer > 0.65)
                for _ in range(15):
                    car.step(Action())
                assert abs(bench.look().steer) < 0.04


@pytest.mark.parametrize("seed", range(200))
def test_the_trim_settles_however_coarse_the_motors_steps(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    travel, loose_deg, pull = int(rng.integers(50, 140)), rng.choice([0, rng.uniform(0, 8)]), rng.uniform(-0.15, 0.15)
    half_deg = (travel - loose_deg) / 2

    def wheels(linkage, coming_from):
        linkage.position(coming_from)
        motor_deg = round(linkage.position(0.0) * CLEAR_OF_STOPS * travel / 2)
        return (motor_deg + coming_from * loose_deg / 2) / half_deg + pull

    def measure(car):
        from_right, from_left = wheels(car.linkage, 1), wheels(car.linkage, -1)
        return (from_right + from_left) / 2 + rng.normal(0, 0.002), from_right - from_left + rng.normal(0, 0.005)

    monkeypatch.setattr(calibrate, "measure_pull", measure)
    monkeypatch.setattr(Car, "__enter__", lambda car: car)
    monkeypatch.setattr(Car, "stop", lambda car: None)
    config = replace(LEGO, board=replace(LEGO.board, steering_travel_deg=travel))
    linkage = Linkage(calibrate_trim(config, lambda *_: "", lambda _: None).steering)
    assert abs(wheels(linkage, 1) + wheels(linkage, -1)) / 2 < 0.01 + 0.75 / half_deg


def test_a_servo_cars_stops_directions_and_dead_band_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrate, "SHOW_S", 0.1)
    with on_bench(ServoCar(left_us=1180, right_us=1900, dead_band_us=25), tmp_path) as bench:
        config = calibrate_wheels(SERVO_CAR, Owner(bench))
    assert 1180 <= config.board.left_us < 1240 and 1840 < config.board.right_us <= 1900
    assert 25 / 500 <= config.throttle.dead_band < config.throttle.cruise < 0.13
    assert config.steering.trim is None


def test_an_esc_that_is_wired_backwards_is_turned_round(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrate, "_servo", lambda config, board, ask: board)
    with on_bench(ServoCar(forward_sign=-1, dead_band_us=15), tmp_path) as bench:
        config = calibrate_wheels(SERVO_CAR, Owner(bench))
    assert config.board.forward_us < config.board.stop_us
