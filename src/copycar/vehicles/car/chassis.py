"""The motors, under the watchdog. Everything that moves a real car goes through here."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

from copycar.core import Action, CopycarError
from copycar.files import StrPath
from copycar.vehicles.car.claim import ask_to_stop, claim
from copycar.vehicles.car.config import CarConfig, read_config
from copycar.vehicles.car.motors import Motors, Reading, Result, open_motors, twice
from copycar.vehicles.car.ssh import watching_ssh
from copycar.vehicles.car.watchdog import QUIET_S, Watchdog

LEASE_S = 0.25  # no motor runs on a picture older than this, or for longer after an SSH session was last heard


class Chassis:
    """A fault is latched: the motors halt, and every later call to drive or read raises it."""

    motors: Motors

    def __init__(self, config: CarConfig) -> None:
        self.config = config
        self._bus = threading.RLock()
        self._fault: str | None = None
        self._open = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(claim())
            self.motors = open_motors(self.config.board)
            self._open = True
            self.halt()  # of whatever an earlier program left running
            self.watchdog = Watchdog(self.config, self.halt, self.trip)
            stack.callback(self.watchdog.close)
            stack.callback(self._shut)
            self._ssh_heard = stack.enter_context(watching_ssh(self.trip))
            self.wait(0.15)  # long enough to tell a flat battery from a dip
            try:
                self.motors.prepare(self.wait)
            except OSError as error:
                raise self._dead_bus(error) from error
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def drive(self, position: float, power: float, since: float | None = None) -> bool:
        """Runs the motors until a lease's length after `since`. False if it was already too late, and they halted."""
        asked, limit = Action(position, power), self.config.throttle.limit
        return self.run(lambda: self.motors.drive(asked.steer, min(limit, max(-limit, asked.throttle))), since)

    def run(self, command: Callable[[], None], since: float | None = None) -> bool:
        """As `drive`, for any command to the board."""
        with self._bus:
            self.raise_fault()
            until = min(time.monotonic() if since is None else since, self._ssh_heard()) + LEASE_S
            if time.monotonic() >= until or self.watchdog.silence_s > QUIET_S:
                self.halt()
                return False
            self.watchdog.lease(until)
            self._transfer(command)
            return True

    def read(self) -> Reading:
        with self._bus:
            self.raise_fault()
            reading = self._transfer(self.motors.read)
            if reading.battery_low:  # the board would cut the motors, and start them again by itself
                self.trip(f"The car stopped because its battery is low ({reading.battery_v:.1f} V). Charge it.")
            self.raise_fault()
            return reading

    def wait(self, seconds: float, command: Callable[[], None] = lambda: None) -> bool:
        """Repeats a command for a while, or lets the last one run on. False if the motors had to halt meanwhile."""
        end, unbroken = time.monotonic() + seconds, True
        while True:
            unbroken &= self.run(command)
            self.read()
            if (left := end - time.monotonic()) <= 0:
                return unbroken
            time.sleep(min(left, 0.03))

    def halt(self) -> None:
        """Never raises, from any thread."""
        with self._bus, suppress(OSError):
            if self._open:
                twice(self.motors.halt)

    def trip(self, why: str) -> None:
        with self._bus:
            if self._fault is None:
                self._fault = why
                self.halt()

    def raise_fault(self) -> None:
        if self._fault:
            raise CopycarError(self._fault)

    def _shut(self) -> None:
        with self._bus:
            self.halt()
            self._open, self._fault = False, self._fault or "The car is closed. Use it inside its `with` block."

    def _transfer(self, transfer: Callable[[], Result]) -> Result:
        try:
            return twice(transfer)
        except OSError as error:
            raise self._dead_bus(error) from error

    def _dead_bus(self, error: OSError) -> CopycarError:
        self.trip(f"The motor board stopped answering ({error}). If the wheels still turn, switch the car off.")
        return CopycarError(self._fault)


def stop_car(path: StrPath = "car.toml") -> None:
    """Ends whichever copycar is driving, and halts the motors whether or not one was."""
    ask_to_stop()
    try:
        twice(open_motors(read_config(path).board).halt)
    except (CopycarError, OSError) as error:
        raise CopycarError(
            f"Any copycar that was driving has been told to stop, but the board could not be reached. {error}"
        ) from error
