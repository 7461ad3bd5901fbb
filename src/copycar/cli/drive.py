"""copycar drive"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from copycar.cli.driving import parse_route, parse_speed
from copycar.cli.terminal import err, parse
from copycar.loop import drive
from copycar.model import Model
from copycar.vehicles import VehicleOptions, open_vehicle


@dataclass
class Args:
    """Let a model drive."""

    model: Positional[Path]
    vehicle: Positional[str]
    record: Path | None = None
    speed: str | None = None
    host: str = "127.0.0.1"
    route: str = ""
    laps: float | None = None
    headless: bool = False


def main(argv: list[str]) -> None:
    args = parse(Args, "drive", argv)
    model = Model(args.model)
    with ExitStack() as stack:
        vehicle = stack.enter_context(
            open_vehicle(args.vehicle, VehicleOptions(args.host, route=parse_route(args.route)))
        )
        model.speed = parse_speed(args.speed, vehicle.spec)
        recorder = None
        if args.record:
            from copycar.recordings import open_recorder

            recorder = stack.enter_context(open_recorder(args.record, vehicle.spec))
        laps = args.laps or (None if vehicle.spec.real_time else 1)
        err.print(f"Ready to drive {vehicle.spec.name}. Ctrl-C stops.")
        for step in drive(vehicle, model):
            if recorder:
                recorder.append(step)
            if laps and step.truth and (step.truth.laps or 0) >= laps:
                break
