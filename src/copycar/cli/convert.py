"""copycar convert"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from copycar.cli.terminal import out, parse, progress


@dataclass
class Args:
    """Turn a recording into another format, with its edits applied. The original is left as it is."""

    data: Positional[Path]
    """Our own recording, a Udacity folder or its CSV, or a Donkeycar tub."""
    output: Annotated[Path, arg(aliases=["-o"])]
    """The new file or folder."""
    to: Literal["copycar", "udacity", "tub"] | None = None
    """The format. Not needed for a name that ends in .drive."""
    behavior: Annotated[tuple[str, ...], arg(metavar="LABEL=COMMAND ...")] = ()
    """Route commands from a tub's behaviour labels, such as Turn_Left=left Turn_Right=right."""


def main(argv: list[str]) -> None:
    args = parse(Args, "convert", argv)
    from copycar.recordings.convert import convert
    from copycar.recordings.reading import parse_behaviors

    with progress() as report:
        done = convert(args.data, args.output, args.to, parse_behaviors(args.behavior), report)
    out.print(f"Wrote {done.frames:,} frames to {args.output}.")
    if done.left_out:
        out.print(f"Left out {done.left_out:,} that were excluded, damaged or without a label.")
