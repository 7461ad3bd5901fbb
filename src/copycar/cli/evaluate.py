"""copycar evaluate"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from tyro.conf import Positional

from copycar.cli.driving import parse_route
from copycar.cli.terminal import err, out, parse, print_json, progress
from copycar.files import check_output

if TYPE_CHECKING:
    from copycar.evaluate import Scores

MOST_FAILURES_TOLD = 5
COLOURS = {"good": "green", "warn": "yellow", "bad": "red"}


@dataclass
class Args:
    """Score a model in closed loop, beside a driver who never steers."""

    model: Positional[Path]
    """An ONNX file from `copycar train`, or base."""
    targets: Positional[list[str]]
    """Recordings, vehicles such as sim:lake, or suites: weathers, tracks, unseen, junctions.
    A suite takes a track's options, as in junctions,weather=fog."""
    json: bool = False
    """Print one JSON object."""
    report: Path | None = None
    """Write this HTML page: maps, each failure's frames, and the steering."""
    videos: Path | None = None
    """Film each run into this folder."""
    speed: str | None = None
    """The speed to hold, such as 9mph or 0.3m/s. A recording keeps its own."""
    route: str = ""
    """The turns to take, such as left,right,straight."""
    seconds: float | None = None
    """End each run on a vehicle after this long. Two minutes, on one with no finishing line."""
    workers: int | None = None
    """How many processes drive simulated runs. One for each core, if not given."""
    cluster: str | None = None
    """Drive simulated runs on the Ray cluster at this HOST:PORT."""
    host: str = "127.0.0.1"
    """Where to listen for Udacity's simulator."""


def main(argv: list[str]) -> None:
    args = parse(Args, "evaluate", argv)
    from copycar.cockpit.units import parse_speed
    from copycar.evaluate import score, write_report

    if args.report:
        check_output(args.report, ".html")
    with progress() as report:
        scores = score(
            args.model,
            *args.targets,
            speed=None if args.speed is None else partial(parse_speed, args.speed),
            route=parse_route(args.route),
            seconds=args.seconds,
            videos=args.videos,
            cluster=args.cluster,
            workers=args.workers,
            host=args.host,
            progress=report,
        )
    if args.json:
        print_json(scores.to_dict())
    else:
        print_scores(scores)
    if args.report:
        write_report(scores, args.report, args.model.name)
        err.print(f"The report is {args.report}")
    elif scores.interventions and not args.json:
        err.print("\n--report scores.html shows where it failed, and `copycar explain` looks for why.")


def print_scores(scores: Scores) -> None:
    from rich.table import Table

    from copycar.evaluate.wording import figures, verdict, where

    for name, part in scores.targets.items():
        sentence, tone = verdict(part)
        out.print(f"\n{name}", style="bold")
        out.print(sentence, style=COLOURS.get(tone))
        rows = [(each.label, each.value, each.interval, each.never_steer) for each in figures(part)]
        headings = "", "Model", "95% interval", "Never steering"
        filled = [any(column) for column in zip(*rows, strict=True)]
        table = Table(*compress(headings, filled), box=None, header_style="dim")
        for row in rows:
            table.add_row(*compress(row, filled))
        out.print(table)
        failures = [(run, failure) for run in part.each for failure in run.failures]
        for run, failure in failures[:MOST_FAILURES_TOLD]:
            out.print(f"  {run.name if len(part.each) > 1 else 'It'} {where(run, failure)}")
        if len(failures) > MOST_FAILURES_TOLD:
            out.print(f"  and {len(failures) - MOST_FAILURES_TOLD} more", style="dim")
        for note in dict.fromkeys(note for run in part.each for note in run.notes):
            out.print(note, style="yellow")
