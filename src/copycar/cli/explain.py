"""copycar explain"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from copycar.cli.terminal import err, out, parse, print_json, progress
from copycar.core import CopycarError
from copycar.files import check_output

COLOURS = {"strong": "red", "some": "yellow"}


@dataclass
class Args:
    """Show what a model looks at, and find what it depends on by taking one cue away at a time."""

    model: Positional[Path]
    """An ONNX file from `copycar train`."""
    data: Positional[str | None] = None
    """A recording, or sim:TRACK. If not given, the simulated track most like the one that it learnt on."""
    json: bool = False
    """Print one JSON object."""
    report: Path | None = None
    """The HTML page to write. If no output is named, it goes in this folder, named after the model."""
    picture: Path | None = None
    """Write its attention on six frames as this .jpg."""
    film: Path | None = None
    """Write half a minute of its attention as this .mp4."""


def main(argv: list[str]) -> None:
    args = parse(Args, "explain", argv)
    from copycar.doctor.explain import explain
    from copycar.doctor.explain_report import write_explanation

    if not (args.json or args.report or args.picture or args.film):
        args.report = Path(f"{args.model.stem}-explained.html")
    for path, suffix in ((args.report, ".html"), (args.picture, ".jpg"), (args.film, ".mp4")):
        if path:
            check_output(path, suffix)
    if args.picture and args.picture.exists() and args.picture.resolve().parent.name.lower() in {"img", "images"}:
        raise CopycarError(f"{args.picture} may be a recording's own frame, so it is left alone. Choose another name.")
    with progress() as report:
        explanation = explain(args.model, args.data, report)
    if args.json:
        print_json(explanation.to_dict())
    else:
        out.print(f"\nOn {explanation.subject}. {explanation.summary}", style="bold")
        for each in explanation.what_ifs:
            out.print(f"  {each.conclusion}", style=COLOURS.get(each.reliance))
        for line in (explanation.attention_in_words, *explanation.notes):
            out.print(line)
    if args.film or args.report:
        err.print("Filming its attention...", style="dim")
    if args.picture:
        explanation.write_picture(args.picture)
    if args.film:
        explanation.write_film(args.film)
    if args.report:
        write_explanation(explanation, args.report)
    for path in filter(None, (args.picture, args.film, args.report)):
        err.print(f"Wrote {path}")
