"""copycar record"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from copycar.cli.terminal import err, parse
from copycar.vehicles import VehicleOptions, open_vehicle


@dataclass
class Args:
    """Drive a vehicle and keep what it sees."""

    vehicle: Positional[str]
    output: Annotated[Path, arg(aliases=["-o"])]
    driver: str = "expert"
    laps: float = 3
    seed: int = 0
    headless: bool = False


def main(argv: list[str]) -> None:
    args = parse(Args, "record", argv)
    from copycar.drivers.scripted import demonstrate
    from copycar.recordings import Recorder

    frames = 0
    with open_vehicle(args.vehicle, VehicleOptions(sides=True)) as vehicle, Recorder(args.output, vehicle.spec) as file:
        for step in demonstrate(vehicle, args.driver, args.laps, args.seed):
            file.append(step)
            frames += 1
    err.print(f"Recorded {frames} frames in {args.output}.")
