"""copycar inspect"""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tyro.conf import Positional

from copycar.cli.terminal import err, out, parse, print_json, progress, suggest
from copycar.files import check_output

if TYPE_CHECKING:
    from copycar.doctor import Inspection

MOST_SKIPPED_SHOWN = 10
STYLES = ("bold green", "bold yellow", "bold red")  # by severity


@dataclass
class Args:
    """What is in the data, and what is wrong with it."""

    data: Positional[list[Path]]
    """Our own recordings, Udacity folders or their CSVs, and Donkeycar tubs, judged together."""
    json: bool = False
    """Print one JSON object."""
    report: Path | None = None
    """Also write an HTML page, with the histograms and the frames."""


def main(argv: list[str]) -> None:
    args = parse(Args, "inspect", argv)
    from copycar.doctor import inspect

    if args.report:
        check_output(args.report, ".html")
    with progress() as report:
        inspection = inspect(*args.data, progress=report)
    if args.report:
        from copycar.doctor.report import write_report

        write_report(inspection, args.report)
        err.print(f"Wrote {args.report}")
    if args.json:
        print_json(inspection.to_dict())
    else:
        _print(inspection)
        if all(finding.mended for finding in inspection.findings):
            suggest("train", *args.data, "-o", "model.onnx")


def _print(inspection: Inspection) -> None:
    from copycar.doctor.report import LABELS, figures, frames_concerned, verdict

    for name, value, detail in figures(inspection):
        out.print(f"{name:<14} {value}" + (f" ({detail})" if detail else ""))
    for finding in inspection.findings:
        out.print(f"\n{LABELS[finding.severity]}: {finding.title}", style=STYLES[finding.severity])
        for text in filter(None, (finding.evidence, finding.remedy, frames_concerned(finding))):
            out.print(textwrap.fill(text, min(out.width, 110), initial_indent="  ", subsequent_indent="  "))
    if skipped := inspection.skipped:
        out.print("\nSkipped", style="bold")
        for skip in skipped[:MOST_SKIPPED_SHOWN]:
            out.print("".join(filter(str.isprintable, f"  {skip.where}: {skip.why}")))
        if len(skipped) > MOST_SKIPPED_SHOWN:
            out.print(f"  and {len(skipped) - MOST_SKIPPED_SHOWN:,} more, which --json lists")
    out.print(f"\n{verdict(inspection)}")
