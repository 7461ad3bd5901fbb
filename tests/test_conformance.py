"""The `Vehicle` contract, held against every kind of vehicle."""

import math
import threading
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest
from stand_ins import free_port, wait_until
from stand_ins.boards import LegoCar, ServoCar
from stand_ins.donkey import DonkeySimulator
from stand_ins.rigs import LEGO, SERVO, on_bench, served
from stand_ins.udacity import Road, UdacitySimulator
from stripe_world import stripe_recording

from copycar import Action, Command, End, Recorder, Spec, drive, images, open_vehicle, read
from copycar.vehicles import MODULES
from copycar.vehicles.car.config import write_config
from copycar.vehicles.replay import ReplayVehicle

JPEG = images.encode(np.full((160, 320, 3), 90, np.uint8))

# Each yields a way to make the vehicle, and, where the world goes on by itself, a way to see if the wheels are driven.


@contextmanager
def sim(folder):
    yield lambda: open_vehicle("sim:paper"), None


@contextmanager
def replay(folder):
    yield lambda: ReplayVehicle(stripe_recording()), None


@contextmanager
def gym(folder):
    yield lambda: open_vehicle("gym:copycar:copycar/Drive-v0,track=paper,action=steer/throttle"), None


@contextmanager
def udacity(folder):
    port = free_port()
    with UdacitySimulator(port, Road(JPEG)) as simulator:
        yield lambda: open_vehicle(f"udacity:{port}"), lambda: simulator.world.throttle > 0


@contextmanager
def donkey(folder):
    with DonkeySimulator(JPEG) as simulator:
        yield lambda: open_vehicle(simulator.name), lambda: bool(simulator.controls and simulator.controls[-1][1])


@contextmanager
def car(folder, board=LegoCar, config=LEGO):
    write_config(config, folder / "car.toml")
    with on_bench(board(), folder) as bench:
        yield lambda: open_vehicle(str(folder / "car.toml")), lambda: bench.car.driven


def servo_car(folder):
    return car(folder, ServoCar, SERVO)


@contextmanager
def remote(folder):
    with car(folder) as (make, is_driven), served(make) as link:
        yield lambda: open_vehicle(link), is_driven


RIGS = {rig.__name__: rig for rig in (sim, replay, gym, udacity, donkey, car, servo_car, remote)}


def test_no_kind_of_vehicle_is_left_out():
    assert set(MODULES.values()) <= set(RIGS)


def check_feedback(feedback, spec):
    seen = feedback.observation
    assert (seen.image.shape, seen.image.dtype) == ((spec.camera.height, spec.camera.width, 3), np.uint8)
    assert math.isfinite(seen.time) and math.isfinite(seen.speed or 0) and math.isfinite(feedback.reward or 0)
    assert isinstance(seen.command, Command)
    assert feedback.end in (None, *End)
    assert seen.jpeg is None or np.array_equal(images.decode(seen.jpeg), seen.image)
    return feedback


def frames_of(vehicle, seed):
    vehicle.reset(seed)
    return np.stack([vehicle.step(Action(0.1, 0.3)).observation.image for _ in range(3)])


@pytest.mark.parametrize("kind", RIGS)
def test_the_contract(kind, tmp_path):
    with RIGS[kind](tmp_path) as (make, is_driven):
        with make() as vehicle:
            spec = vehicle.spec
            assert Spec.from_dict(spec.to_dict()) == spec and spec.rate_hz > 0
            assert spec.real_time == (is_driven is not None)
            vehicle.stop()  # safe before anything else

            first = check_feedback(vehicle.reset(0), spec)
            assert first.observation.resumed and first.end is None
            kept = first.observation.image.copy()

            assert vehicle.armed != spec.physical
            if spec.physical:
                assert vehicle.step(Action(0, 1)).applied.throttle == 0 and not is_driven()
            vehicle.arm()

            actions = [Action(0.1, 0.3), Action(math.nan, 1), Action(-9, 9), Action(0, -1), Action(), Action(0, 0.3)]
            feedbacks = [first, *(check_feedback(vehicle.step(action), spec) for action in actions)]
            assert np.all(np.diff([feedback.observation.time for feedback in feedbacks]) > 0)
            assert not all(feedback.observation.resumed for feedback in feedbacks)
            assert np.array_equal(first.observation.image, kept)  # a frame is ours to keep

            def sets_off():
                return check_feedback(vehicle.step(Action(0, 0.5)), spec) and (is_driven is None or is_driven())

            def comes_to_rest():
                return is_driven is None or not is_driven()

            wait_until(sets_off)
            stopper = threading.Thread(target=vehicle.stop)
            stopper.start()
            stopper.join()
            wait_until(comes_to_rest)
            wait_until(sets_off)  # the next step drives on

            if not spec.real_time:
                assert np.array_equal(frames_of(vehicle, 1), frames_of(vehicle, 1))

            with Recorder(tmp_path / "run.drive", spec) as recorder:
                for step in islice(drive(vehicle, lambda frame: 0.0), 4):
                    recorder.append(step)
            assert len(read(tmp_path / "run.drive")) == 4

            assert vehicle.reset().observation.resumed
            wait_until(sets_off)
        wait_until(comes_to_rest)  # leaving stops it
        vehicle.stop()
        vehicle.close()
