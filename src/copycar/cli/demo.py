"""copycar demo"""

from __future__ import annotations

import webbrowser
from dataclasses import dataclass
from pathlib import Path

from copycar.cli.driving import has_display
from copycar.cli.evaluate import print_scores
from copycar.cli.terminal import command_line, loading_torch, out, parse, progress


@dataclass
class Args:
    """Record three laps of the simulated lake, learn from them, and test there and on a track never seen."""

    folder: Path = Path("copycar-demo")
    """Where to leave the recording, the model and the report. If it holds anything, a new one is made beside it."""


def main(argv: list[str]) -> None:
    args = parse(Args, "demo", argv)
    with loading_torch():
        from copycar.demo import demo

    with progress() as report:
        made = demo(args.folder, report)
    print_scores(made.scores)
    out.print(f"\nThe report, with a film of each drive: {made.report.absolute().as_uri()}", style="bold")
    out.print(f"Watch it drive:        {command_line('drive', made.model, 'sim:lake')}")
    out.print(f"See what it learnt:    {command_line('explain', made.model)}")
    out.print("Teach it your own way: copycar record sim:lake -o mine.drive")
    if has_display():
        webbrowser.open(made.report.absolute().as_uri())
