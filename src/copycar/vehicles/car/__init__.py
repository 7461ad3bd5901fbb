"""A real car on a Raspberry Pi, described by a car.toml."""

from __future__ import annotations

from copycar.core import Vehicle
from copycar.vehicles import VehicleOptions


def create(name: str, options: VehicleOptions) -> Vehicle:
    # Imported here, since the watchdog's process is in this package too, and needs none of it.
    from copycar.vehicles.car.config import read_config
    from copycar.vehicles.car.vehicle import Car

    return Car(read_config(name))
