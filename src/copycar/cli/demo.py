"""copycar demo"""

from __future__ import annotations

import webbrowser
from dataclasses import dataclass
from pathlib import Path

from copycar.cli.driving import _has_display
from copycar.cli.evaluate import print_scores
from copycar.cli.terminal import out, parse, progress


@dataclass
class Args:
    """Record three laps of the simulated lake, learn from them, and test there and on a track never seen."""

    folder: Path = Path("copycar-demo")
    """Where to leave the recording, the model and the report. If it holds anything, a new one is made beside it."""


def main(argv: list[str]) -> None:
    args = parse(Args, "demo", argv)
    from copycar.demo import demo

    with progress() as report:
        made = demo(args.folder, report)
    print_scores(made.scores)
    out.print(f"\nThe report, with a film of each drive: {made.report.absolute().as_uri()}", style="bold")
    out.print(f"Watch it drive:        copycar drive {made.model} sim:lake")
    out.print(f"See what it learnt:    copycar explain {made.model}")
    out.print("Teach it your own way: copycar record sim:lake -o mine.drive")
    if _has_display():
        webbrowser.open(made.report.absolute().as_uri())
