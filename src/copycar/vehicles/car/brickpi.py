"""The Lego car: two rear motors and a steering motor on a BrickPi3."""

from __future__ import annotations

import io
import math
import time
from collections import deque
from contextlib import redirect_stdout
from typing import Any

from copycar.core import CopycarError
from copycar.vehicles.car.config import PORTS, BrickPiConfig
from copycar.vehicles.car.motors import Motors, Reading, Wait, twice

FULL_DPS = 1000  # about what a large Lego motor does unloaded
STEERING_POWER = 70  # per cent; the board reads a limit of 0 as none
FEELING_DPS = 250
CLEAR_OF_STOPS = 0.95  # pushing on an end stop bends the linkage
TRAVEL_TOLERANCE = 0.2
LOW_VOLTAGE_FLAG = 1
SAG_S = 0.1  # the voltage dips for less than this as the motors start
POLL_S, STILL_POLLS, STILL_DEG, LONGEST_FEEL_S = 0.02, 10, 2, 8.0


def top_speed(config: BrickPiConfig) -> float:
    return FULL_DPS / 360 * math.pi * config.wheel_diameter_m


def _mask(*ports: str) -> int:
    return sum(1 << PORTS.index(port) for port in ports)


def _sign(is_reversed: bool) -> int:
    return -1 if is_reversed else 1


def _connect() -> Any:
    try:
        with redirect_stdout(io.StringIO()):  # it prints advice of its own, and then exits
            import brickpi3

            try:
                return twice(brickpi3.BrickPi3)
            except brickpi3.FirmwareVersionError as error:
                raise CopycarError(f"{error}. Update it with the script in Dexter's BrickPi3 repository.") from error
            except SystemExit:
                brickpi3.core.BP_SPI = None  # or the next try would use the device that failed to open
                raise
    except ImportError as error:
        raise CopycarError("The BrickPi3's library is missing. On the car, run: pip install brickpi3") from error
    except SystemExit as error:
        raise CopycarError(
            "SPI cannot be opened. Turn it on with `sudo raspi-config nonint do_spi 0`, "
            "install python3-spidev with apt, and make sure that you are in the spi group."
        ) from error
    except OSError as error:
        raise CopycarError("The BrickPi3 does not answer. Press it home on the Pi's pins and switch it on.") from error


class BrickPiMotors(Motors):
    """The rear motors are given speeds and not powers, so the board makes up for slopes and a tiring battery."""

    def __init__(self, config: BrickPiConfig) -> None:
        self.config = config
        self._board = _connect()
        self._steering = _mask(config.steering_motor)
        self._middle_deg = self.travel_deg = 0.0
        self._low_since: float | None = None

    def prepare(self, wait: Wait) -> None:
        """The encoders count from wherever they woke up, so the steering's middle is found again each time."""
        config = self.config
        twice(lambda: self._board.set_motor_limits(_mask(config.left_motor, config.right_motor), 0, FULL_DPS))
        twice(lambda: self._board.set_motor_limits(self._steering, config.steering_power, FEELING_DPS))
        low, high = self._feel_for_stop(-1, wait), self._feel_for_stop(1, wait)
        self._middle_deg, self.travel_deg = (low + high) / 2, high - low
        expected = config.steering_travel_deg
        if self.travel_deg < 20:
            raise CopycarError(
                f"The steering motor on port {config.steering_motor} hardly moves. Check its cable, free the "
                "linkage, or raise steering_power in [brickpi]."
            )
        if expected and abs(self.travel_deg / expected - 1) > TRAVEL_TOLERANCE:
            raise CopycarError(
                f"The steering turns through {self.travel_deg:.0f}°, and was calibrated at {expected}°. Something is "
                "in its way, or a gear slips. Mend that, or if the car was rebuilt, run: copycar car calibrate"
            )
        twice(lambda: self._board.set_motor_limits(self._steering, max(STEERING_POWER, config.steering_power), 0))
        twice(lambda: self.drive(0.0, 0.0))
        wait(0.3)

    def drive(self, position: float, power: float) -> None:
        config = self.config
        turn_deg = _sign(config.steering_reversed) * position * CLEAR_OF_STOPS * self.travel_deg / 2
        self._board.set_motor_position(self._steering, round(self._middle_deg + turn_deg))
        # In a turn to the right, the left wheel has further to go. Neither may pass the throttle's limit.
        spread = math.tan(position * math.radians(config.lock_deg)) * config.track_m / (2 * config.wheelbase_m)
        outer = power / (1 + abs(spread))
        self.spin(config.left_motor, _sign(config.left_reversed) * outer * (1 + spread))
        self.spin(config.right_motor, _sign(config.right_reversed) * outer * (1 - spread))

    def spin(self, port: str, power: float) -> None:
        if dps := round(power * FULL_DPS):
            self._board.set_motor_dps(_mask(port), dps)
        else:
            self._board.set_motor_power(_mask(port), 0)

    def halt(self) -> None:
        self._board.set_motor_power(_mask(self.config.left_motor, self.config.right_motor) | self._steering, 0)
        self._board.get_voltage_battery()  # a write succeeds even with no board

    def read(self) -> Reading:
        config = self.config
        left_flags, _, _, left_dps = self._board.get_motor_status(_mask(config.left_motor))
        right_flags, _, _, right_dps = self._board.get_motor_status(_mask(config.right_motor))
        volts, now = self._board.get_voltage_battery(), time.monotonic()
        self._low_since = (self._low_since or now) if volts < config.low_battery_v else None
        cut_out = (left_flags | right_flags) & LOW_VOLTAGE_FLAG
        low = bool(cut_out) or (self._low_since is not None and now - self._low_since >= SAG_S)
        dps = (_sign(config.left_reversed) * left_dps + _sign(config.right_reversed) * right_dps) / 2
        return Reading(dps / FULL_DPS * top_speed(config), volts, low)

    def _feel_for_stop(self, direction: int, wait: Wait) -> float:
        """Turns the steering gently until its encoder stands still. The board's own stall flag can stick."""
        recent: deque[int] = deque(maxlen=STILL_POLLS)
        for _ in range(round(LONGEST_FEEL_S / POLL_S)):
            twice(lambda: self._board.set_motor_dps(self._steering, direction * FEELING_DPS))
            if not wait(POLL_S):
                recent.clear()  # it stood still because it was halted, and not at a stop
            recent.append(twice(lambda: self._board.get_motor_encoder(self._steering)))
            if len(recent) == STILL_POLLS and max(recent) - min(recent) <= STILL_DEG:
                return recent[-1]
        raise CopycarError(
            f"The motor on port {self.config.steering_motor} turns without meeting an end stop. Set steering_motor "
            "in [brickpi] to the steering's port, or build stops for the steering."
        )
