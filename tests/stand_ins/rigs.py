"""Fixtures and ready-made settings for tests of a real car."""

import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from copycar.vehicles.car.config import LEGO_CAR, SERVO_CAR, SteeringConfig
from copycar.vehicles.car.server import CarServer
from stand_ins import wait_until

LEGO = replace(LEGO_CAR, board=replace(LEGO_CAR.board, steering_travel_deg=100), steering=SteeringConfig(0.0))
SERVO = replace(SERVO_CAR, board=replace(SERVO_CAR.board, left_us=1850, right_us=1200), steering=SteeringConfig(0.0))


@contextmanager
def on_bench(car, folder, world=None):
    """This process, and those that it starts, see the bench's devices."""
    if sys.platform != "linux":
        pytest.skip("a car runs Linux")
    from stand_ins.bench import PI, Bench

    with Bench(car, folder, world) as bench, pytest.MonkeyPatch.context() as patch:
        for name, value in bench.variables.items():
            patch.setenv(name, value)
        patch.syspath_prepend(PI)
        import bench_link
        import brickpi3

        bench_link.install(patch.setattr)
        patch.setattr(brickpi3.core, "BP_SPI", None)
        yield bench


@contextmanager
def served(make_car):
    """The link of a car that is served from a thread."""
    with CarServer(make_car, "127.0.0.1", 0) as server:
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield server.links[0]
        finally:
            server.finish()
            thread.join(30)


def drive_until(car, action, condition):
    """The feedback of the step after which the condition held."""
    return wait_until(lambda: (feedback := car.step(action)) and condition() and feedback)
