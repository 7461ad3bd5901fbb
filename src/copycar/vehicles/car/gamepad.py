"""A gamepad plugged into, or paired with, the car, through Linux's joystick device."""

from __future__ import annotations

import math
import select
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from copycar.core import Action, CopycarError, Driver, Observation
from copycar.vehicles.car.config import GamepadConfig

EVENT = struct.Struct("IhBB")  # milliseconds, value, kind, number
BUTTON, AXIS, INITIAL = 0x01, 0x02, 0x80
DEAD_ZONE = 0.1


class Gamepad(Driver):
    """Its buttons and its loss act at once, from its own thread, whoever is driving."""

    def __init__(
        self, config: GamepadConfig, arm: Callable[[], None], disarm: Callable[[], None], lost: Callable[[str], None]
    ) -> None:
        self.config, self._arm, self._disarm, self._lost = config, arm, disarm, lost
        self._axes: dict[int, float] = {}

    def __enter__(self) -> Self:
        path = f"/dev/input/js{self.config.index}"
        try:
            self._device = open(path, "rb", buffering=0)
        except OSError as error:
            raise CopycarError(
                f"The gamepad at {path} cannot be opened: {error.strerror}. Switch it on and pair it, "
                "or take [gamepad] out of the car's file."
            ) from error
        self._running = True
        self._thread = threading.Thread(target=self._listen, name="gamepad", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running = False
        self._thread.join()
        self._device.close()

    def act(self, observation: Observation) -> Action | None:
        steer, down = (self._axes.get(axis, 0.0) for axis in (self.config.steering_axis, self.config.throttle_axis))
        return Action(steer, -down or 0.0) if steer or down else None

    def _listen(self) -> None:
        with suppress(OSError):
            while self._running:
                if select.select([self._device], [], [], 0.1)[0]:
                    if len(event := self._device.read(EVENT.size)) < EVENT.size:
                        break
                    self._handle(*EVENT.unpack(event)[1:])
        self._axes = {}
        if self._running:
            self._lost("The car stopped because its gamepad was lost. Charge or reconnect it, and start again.")

    def _handle(self, value: int, kind: int, number: int) -> None:
        if kind & ~INITIAL == AXIS:
            beyond = max(0.0, abs(value) / 32767 - DEAD_ZONE) / (1 - DEAD_ZONE)
            self._axes[number] = math.copysign(beyond, value)
        elif kind == BUTTON and value:  # not INITIAL: a button that was down all along is no press
            (self._arm if number == self.config.arm_button else self._disarm)()
