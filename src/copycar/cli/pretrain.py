"""`copycar pretrain`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from copycar.cli.terminal import loading_torch, out, parse, progress


@dataclass
class Args:
    """Make the base driver's weights from random worlds. The package comes with those that the defaults make."""

    output: Annotated[Path, arg(aliases=["-o"])]
    """The .safetensors file to write."""
    worlds: int | None = None
    """How many worlds to photograph. Each takes about 1 MB of memory."""
    samples: int | None = None
    """How many augmented frames to learn from."""
    seed: int = 0


def main(argv: list[str]) -> None:
    args = parse(Args, "pretrain", argv)
    with loading_torch():
        from copycar.learn.pretrain import SAMPLES, WORLDS, pretrain

    with progress() as report:
        report("rendering", 0.0)
        error = pretrain(args.output, args.worlds or WORLDS, args.samples or SAMPLES, args.seed, report)
    out.print(f"Wrote {args.output}")
    if error is not None:
        out.print(f"On held-out worlds, a waypoint is off by {error / 2:.1%} of the picture's width on average.")
