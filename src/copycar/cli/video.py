"""copycar video"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from copycar.cli.terminal import out, parse, progress


@dataclass
class Args:
    """Make an mp4 of a drive."""

    source: Positional[Path]
    """A folder of frames, as `drive --record FOLDER` leaves, or any recording."""
    output: Annotated[Path | None, arg(aliases=["-o"])] = None
    """By default SOURCE.mp4 beside the source, or in the current folder if that cannot be written to."""
    fps: float | None = None
    """By default 60 for a folder of frames, as in Udacity's course, and a recording's own rate."""


def main(argv: list[str]) -> None:
    args = parse(Args, "video", argv)
    from copycar.recordings.film import make_video

    source = Path(os.path.abspath(args.source))
    folder = source.parent if os.access(source.parent, os.W_OK) else Path()
    output = args.output or folder / f"{source.name if source.is_dir() else source.stem}.mp4"
    with progress() as report:
        frames = make_video(args.source, output, args.fps, report)
    out.print(f"Wrote {frames:,} frames to {output}.")
