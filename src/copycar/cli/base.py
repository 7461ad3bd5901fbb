"""`copycar base`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from copycar.cli.terminal import loading_torch, out, parse, suggest


@dataclass
class Args:
    """Save the pretrained base driver as an ordinary model file, for one camera and car."""

    target: Positional[str]
    """A vehicle, or a recording made with it."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="MODEL")]
    """The model file to write."""


def main(argv: list[str]) -> None:
    args = parse(Args, "base", argv)
    with loading_torch():
        from copycar.learn.base import save_base
        from copycar.recordings import read
        from copycar.vehicles import is_vehicle, open_vehicle

    if is_vehicle(args.target):
        with open_vehicle(args.target) as vehicle:
            save_base(vehicle.spec, args.output)
    else:
        save_base(read(args.target), args.output)
    out.print(f"Wrote {args.output}")
    suggest("drive" if is_vehicle(args.target) else "evaluate", args.output, args.target)
