"""A real car's code and the vendors' libraries, over emulated buses."""

import math
import socket
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import wait_until
from stand_ins.boards import LegoCar, ServoCar
from stand_ins.rigs import LEGO, SERVO, drive_until, on_bench

from copycar import Action, CopycarError
from copycar.vehicles.car.cameras import Feed
from copycar.vehicles.car.chassis import Chassis, stop_car
from copycar.vehicles.car.check import check_car
from copycar.vehicles.car.config import LEGO_CAR, CameraConfig, GamepadConfig, SteeringConfig, write_config
from copycar.vehicles.car.motors import open_motors
from copycar.vehicles.car.ssh import Connection
from copycar.vehicles.car.vehicle import Car, Linkage


def near(value, wanted, by=0.03):
    return abs(value - wanted) < by


def test_the_lego_car_finds_its_middle_and_obeys_within_its_limit(tmp_path):
    lego = LegoCar(left=("B", -1), steering=("A", -1), start_deg=-35)
    board = replace(LEGO.board, left_reversed=True, steering_reversed=True)
    with on_bench(lego, tmp_path) as bench, Car(replace(LEGO, board=board)) as car:
        assert car.reset().observation.image[0, 0, 0] >= 150  # red, as the scene is
        feedback = drive_until(car, Action(0, 1), lambda: near(bench.look().steer, 0))
        assert feedback.applied in (Action(0, 0), Action()) and bench.changes == []

        car.arm()
        drive_until(car, Action(0, 1), lambda: min(bench.look().wheel_dps) > 795)
        assert max(lego.wheel_dps) <= 800
        wait_until(lambda: near(car.step(Action(0, 1)).observation.speed, 800 / 360 * math.pi * 0.056, 0.005))

        drive_until(car, Action(1, 1), lambda: near(bench.look().steer, 0.95) and 500 < lego.wheel_dps[1] < 520)
        assert max(lego.wheel_dps) <= 800

        drive_until(car, Action(-1, -0.5), lambda: bench.look().speed < -0.1 and lego.steer < -0.9)
        car.chassis.drive(math.nan, 1.0)
        assert not lego.driven
    assert not lego.driven


def test_a_halt_while_feeling_for_the_end_stops_is_not_taken_for_one(tmp_path, monkeypatch):
    @contextmanager
    def stuttering_ssh(on_lost):
        calls = count()
        yield lambda: -math.inf if 12 < next(calls) < 50 else time.monotonic()

    monkeypatch.setattr("copycar.vehicles.car.chassis.watching_ssh", stuttering_ssh)
    with on_bench(LegoCar(start_deg=45), tmp_path), Chassis(LEGO) as chassis:
        assert near(chassis.motors.travel_deg, 100, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="a car runs Linux")
@pytest.mark.parametrize(
    ("listen_on", "call"), [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1")]
)
def test_the_kernel_tells_when_a_connection_was_last_heard(listen_on, call):
    six = {"family": socket.AF_INET6, "dualstack_ipv6": True} if ":" in listen_on else {}
    try:
        listener = socket.create_server((listen_on, 0), **six)
    except (OSError, ValueError):
        pytest.skip("needs IPv6")
    with listener, socket.create_connection((call, listener.getsockname()[1])) as laptop, listener.accept()[0] as sshd:
        connection = Connection(listener.getsockname()[1], laptop.getsockname()[1])
        time.sleep(0.1)
        quiet_since, retries = connection.status()
        assert quiet_since < time.monotonic() - 0.05 and retries == 0
        sshd.send(b"\0")
        wait_until(lambda: connection.status()[0] > quiet_since + 0.05)
    assert connection.status() == (-math.inf, math.inf)


def test_one_lost_transfer_is_retried_and_a_dead_bus_ends_the_run(tmp_path):
    for board, config in ((LegoCar(), LEGO), (ServoCar(), SERVO)):
        with on_bench(board, tmp_path), Car(config) as car:
            car.reset()
            car.arm()
            for _ in range(3):
                board.spoil = 1
                car.chassis.read()
                board.spoil = 1
                drive_until(car, Action(0, 1), lambda board=board: board.driven and not board.spoil)
            board.present = False
            with pytest.raises(CopycarError, match="switch the car off"):
                car.step(Action(0, 1))
            board.present = True
            wait_until(lambda board=board: not board.driven, "the watchdog to get through")
            with pytest.raises(CopycarError, match="stopped answering"):
                car.step(Action(0, 1))


def test_a_battery_that_recovers_does_not_start_the_car_again(tmp_path):
    with on_bench(LegoCar(), tmp_path) as bench, Car(LEGO) as car:
        car.reset()
        car.arm()
        drive_until(car, Action(0, 1), lambda: bench.car.driven)
        for bench.car.volts in (6.2, 8.4):
            with pytest.raises(CopycarError, match="battery is low"):
                car.step(Action(0, 1))
            assert not bench.car.driven


def test_a_late_command_is_not_obeyed_but_the_next_one_is(tmp_path):
    with on_bench(LegoCar(), tmp_path) as bench, Car(LEGO) as car:
        car.reset()
        car.arm()
        time.sleep(0.3)
        late = car.step(Action(0.5, 1))
        assert (late.applied, late.observation.resumed, bench.changes) == (Action(), True, [])
        drive_until(car, Action(0.5, 1), lambda: bench.car.driven)
        with pytest.raises(CopycarError, match="Another copycar"):
            Chassis(LEGO).__enter__()


def test_after_a_long_gap_even_a_fresh_command_is_refused(tmp_path, monkeypatch):
    with on_bench(LegoCar(), tmp_path) as bench, Car(LEGO) as car:
        car.reset()
        car.arm()
        wait_until(lambda: car.step(Action(0, 1)).applied is None)
        monkeypatch.setattr("copycar.vehicles.car.vehicle.GIVE_UP_S", 0.4)
        bench.camera = "frozen"
        threading.Timer(0.8, setattr, [bench, "camera", "live"]).start()
        with pytest.raises(CopycarError, match="no command came in time"):
            drive_until(car, Action(0, 1), lambda: False)
        assert not bench.car.driven


def test_the_servo_car_arms_its_esc_and_reverses(tmp_path):
    with on_bench(ServoCar(), tmp_path) as bench, Car(SERVO) as car:
        assert car.reset().observation.speed is None
        car.arm()
        drive_until(car, Action(1, 1), lambda: bench.look().speed > 0)
        assert near(bench.car.pulse_us(1), 1200, 3)
        drive_until(car, Action(1, 1), lambda: near(bench.car.pulse_us(0), 1500 + 0.4 * 500, 3))
        drive_until(car, Action(-1, -1), lambda: bench.look().speed < 0)
        assert near(bench.car.pulse_us(1), 1850, 3)
    assert near(bench.car.pulse_us(0), 1500, 3)  # neutral, and not silence


def test_the_gamepad_arms_steers_and_stops(tmp_path):
    with on_bench(LegoCar(), tmp_path) as bench, Car(replace(LEGO, gamepad=GamepadConfig())) as car:
        seen = car.reset().observation
        bench.push(0, 0.05)
        assert car.gamepad.act(seen) is None and not car.armed
        bench.push(0, -1)
        bench.push(1, -0.55)  # up
        wait_until(lambda: (car.gamepad.act(seen) or Action()).throttle)
        assert (car.gamepad.act(seen).steer, round(car.gamepad.act(seen).throttle, 3)) == (-1, 0.5)
        bench.press(0)
        drive_until(car, Action(0, 1), lambda: bench.car.driven)
        bench.press(3)
        wait_until(lambda: not car.armed)
        assert car.step(Action(0, 1)).applied.throttle == 0
        assert not bench.car.driven


def test_car_stop_halts_motors_that_nothing_is_watching(tmp_path):
    write_config(LEGO, tmp_path / "car.toml")
    with on_bench(LegoCar(), tmp_path) as bench:
        open_motors(LEGO.board).drive(0, 0.5)
        assert bench.car.driven
        stop_car(tmp_path / "car.toml")
        assert not bench.car.driven


@pytest.mark.parametrize(
    ("board", "config", "advice"),
    [
        (LegoCar(spi_enabled=False), LEGO, "do_spi"),
        (LegoCar(present=False), LEGO, "does not answer"),
        (LegoCar(firmware=1003000), LEGO, "firmware"),
        (LegoCar(volts=6.8), LEGO, "battery is low"),
        (LegoCar(travel_deg=60), LEGO, "in its way"),
        (LegoCar(travel_deg=4, start_deg=0), LEGO, "hardly moves"),
        (LegoCar(), LEGO_CAR, "not been calibrated"),
        (LegoCar(), replace(LEGO, gamepad=GamepadConfig(index=3)), "js3"),
        (LegoCar(), replace(LEGO, camera=CameraConfig(index=1)), "ribbon"),
        (ServoCar(present=False), SERVO, "i2cdetect"),
        (ServoCar(), replace(SERVO, board=replace(SERVO.board, bus=7)), "do_i2c"),
    ],
)
def test_a_car_that_cannot_start_says_why(board, config, advice, tmp_path):
    with on_bench(board, tmp_path) as bench, pytest.raises(CopycarError, match=advice):
        Car(config).__enter__()
    assert bench.changes == []


def test_check_names_all_that_is_wrong_and_never_drives(tmp_path):
    with on_bench(LegoCar(volts=7.2), tmp_path) as bench:
        bench.gamepad_plugged = False
        checks = {check.name: check for check in check_car(replace(LEGO_CAR, gamepad=GamepadConfig()))}
        assert checks["board"].passed
        assert not any(checks[name].passed for name in ("battery", "gamepad", "steering"))
        assert "7.2 V" in checks["battery"].detail

        bench.car.volts = 8.4
        checks = {check.name: check for check in check_car(replace(LEGO, camera=CameraConfig(rate_hz=40)))}
        assert checks["battery"].passed and checks["steering"].passed
        assert " a second" in checks.get("loop", checks["camera"]).detail  # a busy machine may fail either
        assert bench.changes == []


def test_a_usb_camera_is_turned_upright_into_rgb_at_the_size_asked(monkeypatch):
    class Webcam:
        def __init__(self, index):
            self.frames = 0
            self.isOpened = self.release = lambda: True
            self.set = lambda name, value: False

        def read(self):
            time.sleep(0.01)
            self.frames += 1
            bgr = np.full((480, 640, 3), self.frames % 50, np.uint8)
            bgr[240:, 320:, 2] = 255
            return self.frames > 2, bgr

    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    with Feed(CameraConfig("usb", upside_down=True)) as feed:
        frames, times = zip(*(feed.next() for _ in range(5)), strict=True)
    assert frames[0].shape == (120, 160, 3)
    assert frames[0][0, 0, 0] == 255 > frames[0][0, 0, 2]
    assert np.diff(times).min() >= 0.5 / 20


@given(st.floats(-0.4, 0.4), st.floats(0, 0.5), st.lists(st.floats(-1, 1), min_size=1))
def test_the_linkage_points_loose_crooked_wheels_as_asked(trim, backlash, steers):
    linkage, rack = Linkage(SteeringConfig(trim, backlash)), 0.0
    for steer in [1, -1, *steers]:
        position = linkage.position(steer)
        rack = min(position + backlash / 2, max(position - backlash / 2, rack))
        assert abs(position) <= 1 + 1e-9
    assert near((rack - trim) / linkage.reach, steers[-1], 0.021)
