"""Everything that can be driven, by name."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module

from copycar.core import Command, CopycarError, Vehicle

NAMES = "sim:TRACK, udacity[:PORT], donkey[:HOST:PORT], gym:ID, a car.toml, or the link that `copycar car serve` prints"
MODULES = {"sim": "sim", "udacity": "udacity", "donkey": "donkey", "gym": "gym", "http": "remote", "ws": "remote"}


@dataclass(frozen=True)
class VehicleOptions:
    """Wishes about a vehicle. Each kind takes those that mean something to it."""

    host: str = "127.0.0.1"  # where to listen for Udacity's simulator
    real_time: bool = False  # slow a simulator to the wall clock, for a person to drive or watch
    sides: bool = False  # include the side cameras' frames
    route: tuple[Command, ...] = ()  # the turns to take, in order


def is_vehicle(name: str) -> bool:
    return name.partition(":")[0].lower() in MODULES or _is_car_file(name)


def _is_car_file(name: str) -> bool:
    return name.lower().endswith(".toml") and name.partition(":")[0].lower() not in MODULES


def open_vehicle(name: str, options: VehicleOptions | None = None) -> Vehicle:
    """The vehicle of that name, to be used in a `with` block.

    Each kind is one module here, with a function `create(name, options)`.
    """
    if not is_vehicle(name):
        raise CopycarError(f"{name!r} is not a vehicle. Name one of: {NAMES}.")
    module = "car" if _is_car_file(name) else MODULES[name.partition(":")[0].lower()]
    return import_module(f"{__name__}.{module}").create(name, options or VehicleOptions())
