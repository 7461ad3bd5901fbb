"""copycar record"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from copycar.cli.driving import CockpitArgs, attended, check_laps, open_to_watch, parse_route, tell_recorded
from copycar.cli.terminal import err, parse, progress
from copycar.core import CopycarError, Vehicle

if TYPE_CHECKING:
    from copycar.recordings import Recorder

SCRIPTED_LAPS = 3


@dataclass
class Args(CockpitArgs):
    """Drive a vehicle, from a page or a gamepad on the car, and keep what it sees."""

    vehicle: Positional[str]
    """sim:TRACK, udacity, donkey, gym:ID, a car.toml, or the link of a served car."""
    output: Annotated[Path, arg(aliases=["-o"])]
    """A new file, such as laps.drive."""
    driver: str | None = None
    """A scripted driver, such as expert or keyboard, to drive the simulator in your place, with no page."""
    laps: float | None = None
    """End after this many, where the vehicle counts them. Three, for a scripted driver."""
    seed: int = 0


def main(argv: list[str]) -> None:
    args = parse(Args, "record", argv)
    from copycar.recordings import Recorder
    from copycar.vehicles import VehicleOptions

    check_laps(args.laps)
    options = VehicleOptions(args.host, real_time=args.driver is None, sides=True, route=parse_route(args.route))
    with open_to_watch(args.vehicle, options) as vehicle, Recorder(args.output, vehicle.spec) as recorder:
        if args.driver is None:
            _by_hand(args, vehicle, recorder)
        else:
            _by_script(args.driver, args, vehicle, recorder)
    tell_recorded(recorder, "train", "-o", "model.onnx")


def _by_script(name: str, args: Args, vehicle: Vehicle, recorder: Recorder) -> None:
    from copycar.cockpit.units import parse_speed
    from copycar.drivers.scripted import demonstrate

    laps, laps_before = args.laps or SCRIPTED_LAPS, 0.0
    with progress() as report, suppress(KeyboardInterrupt):
        for step in demonstrate(vehicle, name, laps, args.seed, parse_speed(args.speed, vehicle.spec)):
            recorder.append(step)
            driven = laps_before + ((step.truth and step.truth.laps) or 0.0)
            laps_before = driven if step.end else laps_before
            report("recording", driven / laps)


def _by_hand(args: Args, vehicle: Vehicle, recorder: Recorder) -> None:
    from copycar.cockpit import Cockpit
    from copycar.cockpit.units import parse_speed

    if args.headless and not vehicle.gamepad:
        raise CopycarError(
            "With --headless nobody can drive. Leave it out for the page, give the car a gamepad, "
            "or add --driver expert in the simulator."
        )
    cockpit = Cockpit(vehicle, recorder=recorder, speed=parse_speed(args.speed, vehicle.spec))
    with attended(cockpit, args, page=not args.headless):
        err.print("It records whenever the car moves. Ctrl-C ends the recording.")
        for _ in cockpit.run(args.laps):
            pass
