"""What a person has asked for, and the rules for when the car must stand still. Safe from any thread."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from copycar.core import Command, Vehicle

SILENCE_S = 0.2


class Mode(StrEnum):
    MANUAL = "manual"
    STEER = "steer"  # the model steers, and the person works the throttle
    AUTO = "auto"


class Halt(StrEnum):
    """Why the car is held still."""

    DISARMED = "disarmed"
    STOPPED = "stopped"
    LOST = "lost"  # the page went quiet while a real car drove itself
    UNATTENDED = "unattended"  # the page is needed and is not there; the only one that clears by itself
    PAUSE = "pause"
    FAILED = "failed"
    FINISHED = "finished"


class Key(StrEnum):
    """A judge's keys."""

    PAUSE = "pause"
    FAILED = "failed"
    FINISHED = "finished"


@dataclass(frozen=True)
class Press:
    key: Key
    time: float  # `Observation.time` of the frame that the judge was looking at


@dataclass(frozen=True)
class Hands:
    """Where a person holds the controls, -1 to 1. None is hands off."""

    steer: float | None = None
    throttle: float | None = None
    ramped: bool = False  # keys, which give only a direction

    @property
    def on(self) -> bool:
        return self.steer is not None or self.throttle is not None


class Controls:
    """It stops the vehicle the moment that it must, whatever the loop is busy with."""

    def __init__(self, vehicle: Vehicle, mode: Mode, clock: Callable[[], float] = time.monotonic) -> None:
        self.mode = mode
        self.cruise = False
        self.command: Command | None = None  # None leaves the route to the vehicle
        self._vehicle, self._clock = vehicle, clock
        self._physical, self._was_armed = vehicle.spec.physical, vehicle.armed
        self._lock = threading.RLock()
        self._latch = Halt.DISARMED if self._physical else None
        self._halted = self._physical
        self._hands = self._unread = Hands()
        self._heard = -math.inf
        self._watched = False

    def hear(self, hands: Hands) -> None:
        """The page in control is there, and this is what it holds."""
        with self._lock:
            self.halt()  # a silence counts even if nobody looked while it lasted
            self._heard, self._watched, self._hands = self._clock(), True, hands
            if hands.on:
                self._unread = hands
            if (hands.throttle or 0) < 0:
                self.cruise = False

    def lose_page(self) -> None:
        """It was closed or hidden."""
        with self._lock:
            self._heard = -math.inf
            self.halt()

    @property
    def silent_in_s(self) -> float:
        """How long from now the page counts as gone, unless it is heard."""
        return SILENCE_S - (self._clock() - self._heard)

    @property
    def page_is_there(self) -> bool:
        return self.silent_in_s >= 0

    def take_hands(self) -> Hands:
        """A tap shorter than a frame still counts for one."""
        with self._lock:
            hands = self._hands if self._hands.on else self._unread
            self._unread = Hands()
            return hands if self.page_is_there else Hands()

    def latch(self, why: Halt) -> None:
        with self._lock:
            self._set_latch(why)
            self._halted = True
            self._vehicle.disarm()
            self._was_armed = self._vehicle.armed

    def release(self) -> None:
        with self._lock:
            self._vehicle.arm()
            self._was_armed = self._vehicle.armed
            self._set_latch(None)

    @property
    def latched(self) -> bool:
        return self._latch is not None

    def halt(self) -> Halt | None:
        """Why the car must stand still now, if it must."""
        with self._lock:
            self._follow_buttons()
            unattended = self._needs_page() and not self.page_is_there
            moves_unbidden = self.mode is Mode.AUTO or self.cruise or self._vehicle.gamepad
            if unattended and self._physical and moves_unbidden and self._latch is None:
                self.latch(Halt.LOST)  # it must not set off again merely because the Wi-Fi came back
            halt = self._latch or (Halt.UNATTENDED if unattended else None)
            was_halted, self._halted = self._halted, halt is not None
            if halt and not was_halted:
                self._vehicle.stop()
            return halt

    def _follow_buttons(self) -> None:
        """A gamepad on the car arms and disarms it directly."""
        was_armed, self._was_armed = self._was_armed, self._vehicle.armed
        if was_armed != self._was_armed:
            self._set_latch(None if self._was_armed else self._latch or Halt.STOPPED)

    def _set_latch(self, why: Halt | None) -> None:
        self._latch = why
        if why:
            self.cruise = False
        elif not self.page_is_there:  # so someone at the terminal or the gamepad answers for the car now
            self._watched, self._hands = False, Hands()

    def _needs_page(self) -> bool:
        driven_from_page = self._hands.on or (self.mode is not Mode.AUTO and not self._vehicle.gamepad)
        return driven_from_page or (self._physical and self._watched)
