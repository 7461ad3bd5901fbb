import base64
import json
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest
from stand_ins import free_port, wait_until
from stand_ins.udacity import Road, UdacitySimulator
from tiny_model import write_tiny_model

from copycar import Action, CopycarError, drive, images, open_vehicle
from copycar.control import FunctionPilot
from copycar.core import MPH
from copycar.vehicles.udacity import UdacityVehicle


def red_picture(width=320, height=160):
    return images.encode(np.full((height, width, 3), (200, 20, 20), np.uint8))


def telemetry(**changes):
    fields = {"steering_angle": "0.0", "throttle": "0.0", "speed": "1.0", "image": as_text(red_picture())}
    return "42" + json.dumps(["telemetry", {**fields, **changes}])


def as_text(jpeg):
    return base64.b64encode(jpeg).decode()


@contextmanager
def connected(speed=0.0, **settings):
    car = UdacityVehicle(port=0).__enter__()
    with UdacitySimulator(car.port, Road(red_picture(), speed), **settings) as simulator:
        try:
            yield car, simulator
        finally:
            car.__exit__()


@pytest.mark.parametrize("locale", ["en", "de", "fr"])
def test_units_colours_and_numbers_in_each_locale(locale):
    with connected(speed=5.0, locale=locale) as (car, simulator):
        first = car.reset().observation
        assert first.speed == pytest.approx(simulator.world.speed, abs=1e-3)
        assert np.abs(first.image.astype(int) - (200, 20, 20)).max() < 4
        car.step(Action(-0.125, 0.2))
        car.step(Action(1e-7, 1))
        car.step(Action(float("nan"), 0.5))
        assert simulator.commands[-3:] == [(-0.125, 0.2), (0, 1), (0, 0)]
        assert simulator.pongs == 1
        assert not simulator.stalled


def test_one_frame_stays_in_flight_through_stops_and_resets():
    with connected() as (car, simulator):
        for _ in range(5):
            car.reset()
            for _ in range(4):
                car.step(Action(0.1, 0.3))
                car.stop()
                car.stop()
        car.step(Action())
        assert simulator.most_in_flight == 1
        assert simulator.frames == len(simulator.commands) + 1


def test_a_person_takes_over_with_w_and_hands_back():
    with connected() as (car, simulator):
        car.reset()
        assert not car.step(Action(0, 0.3)).observation.resumed
        simulator.holding_w = True

        def let_go():
            wait_until(lambda: simulator.manuals >= 5)
            simulator.holding_w = False

        threading.Thread(target=let_go).start()
        before = len(simulator.commands)
        assert car.step(Action(0, 0.3)).observation.resumed
        assert len(simulator.commands) == before + 1
        assert not car.step(Action(0, 0.3)).observation.resumed
        assert simulator.connections == 1


def test_a_reconnect_is_ordinary_even_in_another_locale():
    with connected() as (car, simulator):
        car.reset()
        car.step(Action(0.5, 0.3))
        simulator.locale = "de"
        simulator.drop()
        wait_until(lambda: simulator.pongs == 2)
        assert car.step(Action(0.5, 0.3)).observation.resumed
        car.step(Action(-0.25, 0.3))
        assert simulator.commands[-1] == (-0.25, 0.3)


def test_damaged_telemetry_is_answered_without_throttle_and_skipped():
    damaged = [
        '42["telemetry",{"speed":"1.0","ima',
        '42["telemetry"]',
        '42["telemetry",7]',
        '42["telemetry",' + "[" * 5000,
        telemetry(image="?"),
        telemetry(image=None),
        telemetry(image=as_text(red_picture()[:200])),
        telemetry(image=as_text(red_picture(64, 64))),
        telemetry(speed="NaN"),
        telemetry(speed="9" * 400),
        telemetry(speed=None),
    ]
    with connected() as (car, simulator):
        car.reset()
        before = len(simulator.commands)
        simulator.instead += damaged
        assert car.step(Action(0.25, 0.5)).observation.image.shape == (160, 320, 3)
        assert simulator.commands[before:] == [(0.25, 0.5)] + [(0.25, 0)] * len(damaged)
        assert simulator.connections == 1


def test_other_packets_get_no_answer():
    with connected() as (car, simulator):
        car.reset()
        for packet in ["", "40", "41", "1", "hello", '42["other",{}]', b"\xff\x00", "2"]:
            simulator.send(packet)
        wait_until(lambda: simulator.pongs == 2)
        car.step(Action(0, 0.5))
        assert simulator.frames == len(simulator.commands) + 1


def test_it_brakes_at_speed_but_never_at_walking_pace():
    with connected(speed=20 * MPH) as (car, simulator):
        car.reset()
        feedbacks = [car.step(Action(0, -1)) for _ in range(30)]
        assert feedbacks[0].applied is None
        assert feedbacks[-1].applied == Action(0, 0)
        assert not simulator.world.reversed
        assert simulator.world.brake == 0


def test_leaving_slows_the_car_and_leaves_no_command_on():
    with connected(speed=30 * MPH) as (car, simulator):
        list(islice(drive(car, FunctionPilot(lambda frame: 0.01, 30 * MPH)), 5))
        car.close()
        wait_until(lambda: simulator.commands[-1] == (0, 0))
        assert simulator.world.speed < 20 * MPH
        assert not simulator.world.reversed


def test_a_simulator_that_stays_open_finds_the_next_drive_in_the_same_process():
    with UdacitySimulator(port := free_port(), Road(red_picture())) as simulator:
        for drives in range(1, 11):
            with UdacityVehicle(port=port) as car:
                car.reset()
                assert simulator.connections == drives


def test_a_web_page_cannot_pose_as_the_simulator():
    with UdacityVehicle(port=0) as car:
        request = urllib.request.Request(f"http://127.0.0.1:{car.port}/socket.io/", headers={"Origin": "http://a.test"})
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_mistakes_are_named():
    assert open_vehicle("udacity").port == 4567
    with pytest.raises(CopycarError, match="--host"):
        open_vehicle("udacity:localhost:4567")
    with UdacityVehicle(port=0) as car, pytest.raises(CopycarError, match="other program"):
        open_vehicle(f"udacity:{car.port}").__enter__()


@pytest.mark.skipif(sys.platform == "win32", reason="terminate cannot be caught there")
def test_the_command_drives_and_stops_the_car_when_told_to_end(tmp_path):
    port, model = free_port(), write_tiny_model(tmp_path / "model.onnx", bias=-0.125)
    command = [sys.executable, "-m", "copycar", "drive", model, f"udacity:{port}", "--headless", "--speed", "9"]
    with (
        UdacitySimulator(port, Road(red_picture()), "de", frame_s=0.01) as simulator,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            wait_until(lambda: len(simulator.commands) > 10 or process.poll() is not None)
        finally:
            process.terminate()
        assert "Traceback" not in process.communicate()[1]
        assert simulator.commands[5][0] == pytest.approx(-0.125, abs=0.002)
        assert simulator.commands[5][1] > 0
        wait_until(lambda: simulator.commands[-1] == (0, 0))
