"""copycar reinforce"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from tyro.conf import Positional, arg

from copycar.cli.driving import DrivingArgs, announce
from copycar.cli.terminal import err, loading_torch, out, parse, print_json, progress, suggest

if TYPE_CHECKING:
    from copycar.cockpit import Cockpit
    from copycar.trials import ReinforceResult


@dataclass
class Args(DrivingArgs):
    """Learn to drive by trial and error, from a judge's three keys. Run the same command again to go on."""

    vehicle: Positional[str]
    """sim:TRACK, udacity, donkey, gym:ID, a car.toml, or the link of a served car."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="MODEL")]
    """The model file to write. The run is kept in a folder beside it."""
    judge: Literal["person", "auto"] = "person"
    """auto presses the keys for you in a simulator, as late as a person would."""
    start_from: Annotated[str | None, arg(name="from", metavar="MODEL")] = None
    """scratch, base, or a model file."""
    data: tuple[Path, ...] = ()
    """Demonstrations to learn from too."""
    recipe: str = "default"
    """default, or the published pi-mobile."""
    reward: Annotated[str | None, arg(metavar="FILE.py:FUNCTION")] = None
    """Your own reward(end, seconds, step_s)."""
    episodes: int | None = None
    """Drive this many in all. Otherwise it ends when the test is solved."""
    test_every: int = 5
    """Episodes between tests."""
    test_part: str | None = None
    """The part of a simulated track to test on, or whole. By default the one named test."""
    seconds: float = 60.0
    """The longest that an episode lasts."""
    weights: Path | None = None
    """mobilenetv2's ImageNet weights (model.safetensors), in place of a download."""
    seed: int = 0
    json: bool = False
    """Print the result as one JSON object."""


def main(argv: list[str]) -> None:
    args = parse(Args, "reinforce", argv)
    with loading_torch():
        from copycar.cli.judge_keys import terminal_keys
        from copycar.cockpit.units import parse_speed
        from copycar.learn.dqn_recipes import reward_named
        from copycar.trials import reinforce
        from copycar.vehicles import VehicleOptions, open_vehicle

    @contextmanager
    def attend(cockpit: Cockpit) -> Iterator[None]:
        with ExitStack() as stack:
            if not args.headless:
                announce(stack.enter_context(cockpit.serve(args.host, args.port)))
            stack.enter_context(terminal_keys(cockpit, alone=args.headless))
            yield

    reward = reward_named(args.reward) if args.reward else None
    options = VehicleOptions(args.host, real_time=args.judge == "person")
    with open_vehicle(args.vehicle, options) as vehicle, progress() as report:
        result = reinforce(
            vehicle,
            args.output,
            judge=args.judge,
            recipe=args.recipe,
            reward=reward,
            start_from=args.start_from,
            data=args.data,
            seed=args.seed,
            episodes=args.episodes,
            test_every=args.test_every,
            test_part=args.test_part,
            seconds=args.seconds,
            speed=parse_speed(args.speed, vehicle.spec),
            weights=args.weights,
            attend=attend,
            tell=err.print,
            progress=report,
        )
    if args.json:
        model, run = result.path and str(result.path), str(result.folder)
        print_json(
            {"episodes_to_solve": result.episodes_to_solve, "episodes": result.episodes, "model": model, "run": run}
        )
    else:
        _tell(result)
        if result.episodes_to_solve and not result.interrupted:
            suggest("drive", result.path, args.vehicle)
    if result.interrupted:
        raise KeyboardInterrupt


def _tell(result: ReinforceResult) -> None:
    from copycar.evaluate.wording import counted

    if result.episodes_to_solve:
        out.print(f"Solved after {counted(result.episodes_to_solve, 'episode')}.")
    elif result.episodes:
        out.print(
            f"Not solved after {counted(result.episodes, 'episode')}. The same command goes on, up to any --episodes."
        )
    out.print(f"Wrote {result.path}" if result.path else "Nothing was learnt, so no model was written.")
    if result.episodes:
        out.print(f"The recordings and a plot of distance against episodes are in {result.folder}")
