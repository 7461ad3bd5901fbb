"""copycar drive"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from copycar.cli.driving import CockpitArgs, attended, check_laps, open_to_watch, parse_route, tell_recorded
from copycar.cli.terminal import err, parse
from copycar.core import End, Step


@dataclass
class Args(CockpitArgs):
    """Let a model drive, with a page on which you can watch and take over."""

    model: Positional[Path]
    """A model file from `copycar train`, or base."""
    vehicle: Positional[str]
    """sim:TRACK, udacity, donkey, gym:ID, a car.toml, or the link of a served car."""
    record: Path | None = None
    """Keep the drive: in a file such as run.drive, or as a folder of frames for `copycar video`."""
    laps: float | None = None
    """End after this many, where the vehicle counts them. One, for a simulator that nobody is watching."""


def main(argv: list[str]) -> None:
    args = parse(Args, "drive", argv)
    from copycar.cockpit import Cockpit
    from copycar.cockpit.units import parse_speed
    from copycar.model import BASE, Model, open_model
    from copycar.vehicles import VehicleOptions

    check_laps(args.laps)
    model = None if str(args.model) == BASE else Model(args.model)  # a wrong file is told before any waiting
    options = VehicleOptions(args.host, real_time=args.is_watched, route=parse_route(args.route))
    last = None
    with ExitStack() as stack:
        vehicle = stack.enter_context(open_to_watch(args.vehicle, options))
        model = model or open_model(BASE, vehicle.spec)
        model.check_camera(vehicle.spec.camera.width, vehicle.spec.camera.height)
        model.speed = parse_speed(args.speed, vehicle.spec)
        recorder = None
        if args.record:
            from copycar.recordings import open_recorder

            recorder = stack.enter_context(open_recorder(args.record, vehicle.spec))
        cockpit = Cockpit(vehicle, model, recorder=recorder, speed=model.speed)
        unwatched = not (args.is_watched or vehicle.spec.real_time)
        with attended(cockpit, args, page=not (args.headless or unwatched)):
            err.print(f"Ready to drive {vehicle.spec.name}. Ctrl-C ends the drive.")
            for step in cockpit.drive() if unwatched and not args.laps else cockpit.run(args.laps):
                last = step
                if unwatched and step.end in (End.FAILED, End.TIMEOUT):
                    break
    if last:
        err.print(_outcome(last))
    if recorder:
        tell_recorded(recorder, "video")


def _outcome(last: Step) -> str:
    distance = f" after {last.truth.distance_m:,.0f} m" if last.truth and last.truth.distance_m else ""
    endings = {End.FINISHED: "Finished", End.FAILED: "Left the road", End.TIMEOUT: "Ran out of time", None: "Ended"}
    return f"{endings[last.end]}{distance}."
