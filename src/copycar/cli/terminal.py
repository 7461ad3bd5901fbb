"""What commands share: parsing, progress on standard error and results on standard output."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import tyro
from rich.console import Console

Args = TypeVar("Args")

# Markup is off because file names and notes are the user's text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def parse(args: type[Args], command: str, argv: list[str]) -> Args:
    """One dataclass is both a command's settings and its `--help`."""
    return tyro.cli(args, prog=f"copycar {command}", args=argv, config=(tyro.conf.FlagCreatePairsOff,))


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """Yields `report(what, share_done)`. Each new `what` gets its own bar."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, refresh_per_second=4) as bars:
        tasks: dict[str, Any] = {}

        def report(what: str, share_done: float) -> None:
            if what not in tasks:
                tasks[what] = bars.add_task(what, total=1.0)
            bars.update(tasks[what], completed=share_done)

        yield report
