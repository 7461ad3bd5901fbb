"""Is the car ready? Nothing here turns the rear wheels."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from copycar.control import Autopilot
from copycar.core import CopycarError, Driver
from copycar.loop import drive
from copycar.vehicles.car.cameras import Feed
from copycar.vehicles.car.chassis import LEASE_S
from copycar.vehicles.car.claim import claim
from copycar.vehicles.car.config import BrickPiConfig, CarConfig
from copycar.vehicles.car.gamepad import Gamepad
from copycar.vehicles.car.motors import open_motors, twice
from copycar.vehicles.car.vehicle import Car

FRAMES = 30
SLOWEST_SHARE = 0.8  # of the configured rate
DARKEST = 15
BATTERY_MARGIN_V = 0.4  # about what it sags under load


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str  # what was found, or what to fix


def check_car(config: CarConfig, driver: Driver | None = None) -> Iterator[Check]:
    """Each check as it is made. Given a model, the loop is timed with it."""
    claim().close()  # another copycar would make good parts look faulty
    parts = {"camera": _camera, "board": _board, "battery": _battery, "gamepad": _gamepad}
    if not config.gamepad:
        del parts["gamepad"]
    failed = set()
    for name, attempt in parts.items():
        if name == "battery" and "board" in failed:
            continue
        yield (check := _try(name, attempt, config))
        failed |= set() if check.passed else {name}
    if not failed:
        yield _try("loop", partial(_loop, driver=driver or Autopilot()), config)
    yield _try("steering", _steering, config)


def _try(name: str, attempt: Callable[[CarConfig], str], config: CarConfig) -> Check:
    try:
        return Check(name, True, attempt(config))
    except CopycarError as error:
        return Check(name, False, str(error))


def _camera(config: CarConfig) -> str:
    with Feed(config.camera) as feed:
        frames, times = zip(*(feed.next() for _ in range(FRAMES)), strict=True)
    rate = 1 / np.median(np.diff(times))
    if frames[-1].mean() < DARKEST:
        raise CopycarError("The picture is black. Uncover the lens, or put a light on.")
    if rate < SLOWEST_SHARE * config.camera.rate_hz:
        raise CopycarError(
            f"It gives {rate:.0f} frames a second, not {config.camera.rate_hz:g}. Give it more light, "
            "or lower rate_hz in [camera]."
        )
    return f"{frames[-1].shape[1]}x{frames[-1].shape[0]}, {rate:.0f} frames a second"


def _board(config: CarConfig) -> str:
    open_motors(config.board)
    return f"the {'BrickPi3' if isinstance(config.board, BrickPiConfig) else 'PCA9685'} answers"


def _battery(config: CarConfig) -> str:
    if not isinstance(config.board, BrickPiConfig):
        return "a PCA9685 cannot measure it: rely on the ESC's own cut-off"
    try:
        reading = twice(open_motors(config.board).read)
    except OSError as error:
        raise CopycarError("The BrickPi3 stopped answering. Press it home on the Pi's pins.") from error
    if reading.battery_low or (reading.battery_v or 0) < config.board.low_battery_v + BATTERY_MARGIN_V:
        raise CopycarError(f"{reading.battery_v:.1f} V is too low. Switch the battery on, or charge it.")
    return f"{reading.battery_v:.1f} V"


def _gamepad(config: CarConfig) -> str:
    assert config.gamepad
    with Gamepad(config.gamepad, lambda: None, lambda: None, lambda why: None):
        return "connected"


def _loop(config: CarConfig, driver: Driver) -> str:
    """The whole car, watchdog and steering included, but never armed."""
    with Car(replace(config, steering=replace(config.steering, trim=config.steering.trim or 0.0))) as car:
        steps = drive(car, driver, takeover=lambda proposed, label: None)
        # When a step is yielded, its command has run until the next frame: that long must fit in a lease.
        times, ages = np.transpose(
            [(step.observation.time, time.monotonic() - step.observation.time) for step in islice(steps, FRAMES)]
        )
    rate, age = 1 / np.median(np.diff(times)), np.percentile(ages, 90)
    if rate < SLOWEST_SHARE * config.camera.rate_hz or age > LEASE_S / 2 + 1 / config.camera.rate_hz:
        raise CopycarError(
            f"It runs {rate:.0f} times a second, not {config.camera.rate_hz:g}. Close other programs, cool the Pi, "
            "use a smaller model, or drive from a laptop through `copycar car serve`."
        )
    return f"{rate:.0f} steps a second, with the watchdog running"


def _steering(config: CarConfig) -> str:
    if config.steering.trim is None:
        raise CopycarError("Nobody has measured whether straight goes straight. Run: copycar car calibrate")
    return f"calibrated, with a trim of {config.steering.trim:+.1%}. Calibrate again after a crash or a rebuild"
