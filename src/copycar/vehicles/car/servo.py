"""A radio-control car: a steering servo and an ESC on a PCA9685."""

from __future__ import annotations

import time
from typing import Any

from copycar.core import CopycarError
from copycar.vehicles.car.config import ServoConfig
from copycar.vehicles.car.motors import Motors, Reading, Wait, twice

FREQUENCY_HZ = 60  # Donkeycar's, so that its calibrations carry over exactly
COUNTS = 4096  # in each period
ESC_ARMING_S = 1.0
ESC_TAP_S = 0.12
ASLEEP = 0x10


def _connect(config: ServoConfig) -> Any:
    try:
        from adafruit_blinka import Lockable
        from adafruit_blinka.microcontroller.generic_linux.i2c import I2C
        from adafruit_pca9685 import PCA9685
    except ImportError as error:
        message = "The PCA9685's library is missing. On the car, run: pip install adafruit-circuitpython-pca9685"
        raise CopycarError(message) from error

    class Bus(I2C, Lockable):
        """/dev/i2c-N by its number. Going by its pins would need a GPIO library for each model of Pi."""

    try:
        bus = Bus(config.bus)
    except (RuntimeError, OSError) as error:
        raise CopycarError(
            f"/dev/i2c-{config.bus} cannot be opened. Turn I2C on with `sudo raspi-config nonint do_i2c 0`, "
            "and make sure that you are in the i2c group."
        ) from error

    def wake() -> Any:
        chip = PCA9685(bus, address=config.address)
        chip.frequency = FREQUENCY_HZ
        return chip

    try:
        return twice(wake)
    except (ValueError, OSError) as error:
        raise CopycarError(
            f"No PCA9685 answers at {config.address:#x}. Check its four wires to the Pi; "
            f"`i2cdetect -y {config.bus}` shows its address."
        ) from error


class ServoMotors(Motors):
    def __init__(self, config: ServoConfig) -> None:
        self.config = config
        self._chip = _connect(config)
        self._us_a_count = 1e6 / twice(lambda: self._chip.frequency) / COUNTS
        self._went_forward = True
        self._reversing_since: float | None = None

    def prepare(self, wait: Wait) -> None:
        twice(lambda: self.drive(0.0, 0.0))
        wait(ESC_ARMING_S)

    def drive(self, position: float, power: float) -> None:
        config = self.config
        power = self._for_esc(power)
        full_us = config.forward_us if power > 0 else config.reverse_us
        self._pulse(config.throttle_channel, config.stop_us + abs(power) * (full_us - config.stop_us))
        self.point((config.left_us + config.right_us + position * (config.right_us - config.left_us)) / 2)

    def point(self, pulse_us: float) -> None:
        self._pulse(self.config.steering_channel, pulse_us)

    def halt(self) -> None:
        """The chip holds its last pulse for ever, and some ESCs do so too when pulses cease."""
        self._reversing_since = None
        self._pulse(self.config.throttle_channel, self.config.stop_us)

    def read(self) -> Reading:
        if self._chip.mode1_reg & ASLEEP:
            raise OSError("the PCA9685 lost its power for a moment")
        return Reading()

    def _for_esc(self, power: float) -> float:
        """After going forward, an ESC takes reverse as the brake. It backs up on reverse, neutral, reverse."""
        if power >= 0 or not self._went_forward:
            self._went_forward |= power > 0
            self._reversing_since = None
            return power
        self._reversing_since = self._reversing_since or time.monotonic()
        taps = (time.monotonic() - self._reversing_since) / ESC_TAP_S
        self._went_forward = taps < 2
        return 0.0 if 1 <= taps < 2 else power

    def _pulse(self, channel: int, pulse_us: float) -> None:
        self._chip.channels[channel].duty_cycle = round(pulse_us / self._us_a_count) << 4
