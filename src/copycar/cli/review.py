"""copycar review"""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from copycar.cli.driving import PageArgs, announce
from copycar.cli.terminal import err, parse


@dataclass
class Args(PageArgs):
    """Trim and label a recording in the browser. Edits are kept apart from the frames, and training honours them."""

    data: Positional[Path]
    """A recording, a Udacity folder or a Donkeycar tub."""
    model: Path | None = None
    """Lay this model's steering over the labels, and find where they differ most."""


def main(argv: list[str]) -> None:
    args = parse(Args, "review", argv)
    from copycar.cockpit.review import Review
    from copycar.recordings import read

    recording, model = read(args.data), None
    if args.model:
        from copycar.model import open_model

        model = open_model(args.model, recording)
    with Review(recording, model).serve(args.host, args.port) as page, suppress(KeyboardInterrupt):
        announce(page)
        err.print("Edits are saved as you make them. Ctrl-C ends the review.")
        while True:
            time.sleep(60)
