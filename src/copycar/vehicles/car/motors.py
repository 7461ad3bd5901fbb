"""What every motor board can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from copycar.vehicles.car.config import Board, BrickPiConfig

Result = TypeVar("Result")
Wait = Callable[[float], bool]
"""Lets that many seconds pass under the watchdog's eye. False if the motors had to halt meanwhile."""


@dataclass(frozen=True)
class Reading:
    speed: float | None = None
    battery_v: float | None = None
    battery_low: bool = False


class Motors(ABC):
    """Making one moves nothing. Any method raises OSError if the bus fails."""

    @abstractmethod
    def prepare(self, wait: Wait) -> None:
        """Whatever must happen once before driving. It may move the steering, but not the car."""

    @abstractmethod
    def drive(self, position: float, power: float) -> None:
        """The steering's position between its end stops, and the share of full power, each -1 to 1."""

    @abstractmethod
    def halt(self) -> None:
        """Raises OSError unless the board is there to hear it."""

    @abstractmethod
    def read(self) -> Reading: ...


def open_motors(board: Board) -> Motors:
    if isinstance(board, BrickPiConfig):
        from copycar.vehicles.car.brickpi import BrickPiMotors

        return BrickPiMotors(board)
    from copycar.vehicles.car.servo import ServoMotors

    return ServoMotors(board)


def twice(transfer: Callable[[], Result]) -> Result:
    """A motor's electrical noise spoils a transfer now and then. Two in a row mean a dead bus."""
    try:
        return transfer()
    except OSError:
        return transfer()
