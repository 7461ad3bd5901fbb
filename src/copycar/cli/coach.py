"""copycar coach"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from copycar.cli.driving import CockpitArgs, attended, open_to_watch, parse_route
from copycar.cli.terminal import err, out, parse, progress, suggest
from copycar.core import CopycarError

SCRIPTED_ROUNDS = 3


@dataclass
class Args(CockpitArgs):
    """Let a model drive, and take over where it goes wrong. It learns from each take-over as it drives on."""

    model: Positional[Path]
    """The model to start from, or base."""
    vehicle: Positional[str]
    """sim:TRACK, udacity, donkey, gym:ID, a car.toml, or the link of a served car."""
    output: Annotated[Path, arg(aliases=["-o"])]
    """Where the coached model goes. The corrections are kept in a folder beside it."""
    data: tuple[Path, ...] = ()
    """Earlier recordings to learn from too, so that the model does not forget them."""
    teacher: str | None = None
    """A scripted driver, such as expert, to play the person in the simulator. It steps in if there is no page."""
    rounds: int | None = None
    """Retrain at most this often: 3 times for a scripted teacher, and for a person until they finish."""
    net: str | None = None
    """If the model has a net of your own, that net again: file.py:Class."""
    seed: int = 0


def main(argv: list[str]) -> None:
    args = parse(Args, "coach", argv)
    from copycar.cockpit.coach import Coach
    from copycar.cockpit.units import parse_speed
    from copycar.drivers.scripted import Simulated, scripted_driver
    from copycar.model import open_model
    from copycar.vehicles import VehicleOptions

    if args.seed < 0 or (args.rounds is not None and args.rounds < 1):
        raise CopycarError("--rounds must be 1 or more, and --seed 0 or more.")
    # A scripted teacher works at the simulator's own speed, unless a page is asked for by its port.
    live = args.is_watched and (args.teacher is None or args.port is not None)
    options = VehicleOptions(args.host, real_time=live, sides=True, route=parse_route(args.route))
    with ExitStack() as stack:
        vehicle = stack.enter_context(open_to_watch(args.vehicle, options, rescue=True))
        model = open_model(args.model, vehicle.spec)
        model.speed = parse_speed(args.speed, vehicle.spec)
        page = not args.headless and (live or vehicle.spec.real_time)
        teacher = None
        if args.teacher or not (page or vehicle.gamepad):
            if not (args.teacher or isinstance(vehicle, Simulated)):
                raise CopycarError(
                    "With no page, nobody can correct the model. Leave out --headless, and give a --port."
                )
            teacher = scripted_driver(args.teacher or "expert", vehicle, args.seed, model.speed)
            err.print(f"The scripted {args.teacher or 'expert'} is the teacher.")
        report = stack.enter_context(progress())
        coach = stack.enter_context(Coach(vehicle, model, args.output, args.data, teacher, args.seed, report, args.net))
        with attended(coach.cockpit, args, page):
            coach.run(args.rounds or (SCRIPTED_ROUNDS if teacher else None))
    for number, driven in enumerate(coach.rounds, 1):
        if driven.seconds:
            out.print(f"Round {number}: {driven.seconds:.0f} s driven, take-overs: {driven.takeovers}")
    if len(coach.rounds) > 1:
        out.print(f"Wrote {args.output}, which has learnt from the corrections in {coach.corrections}.")
    elif coach.cockpit.finished and args.output.exists():
        out.print(f"There was too little to learn from, so {args.output} is a copy of {args.model}.")
    if coach.has_unlearnt:
        out.print("The last corrections are kept, but not yet learnt.")
        net = ["--net", args.net] if args.net else []
        start = coach.model.path if len(coach.rounds) > 1 else args.model
        suggest("train", coach.corrections, "--from", start, *net, "-o", args.output)
