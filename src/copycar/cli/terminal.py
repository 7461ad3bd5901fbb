"""What commands share: parsing, progress on standard error and results on standard output."""

from __future__ import annotations

import gc
import json
import os
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import tyro
from rich.console import Console

from copycar.cli.interrupts import nothing_to_unwind
from copycar.core import Progress

Args = TypeVar("Args")

LOG_EVERY_S = 5.0


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """As after `| head`. The work goes on, for its files are still wanted."""
        self.quiet = True


# Markup is off because file names and notes are the user's text.
out = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def parse(args: type[Args], command: str, argv: list[str]) -> Args:
    """One dataclass is both a command's settings and its `--help`."""
    style = tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone, tyro.conf.PositionalMetavarFromFieldName
    return tyro.cli(args, prog=f"copycar {command}", args=argv, config=style)


def print_json(result: dict[str, Any]) -> None:
    out.out(json.dumps(result, allow_nan=False))


def command_line(*words: object) -> str:
    """Quoted, so that it can be pasted into this system's shell. A car's link is a secret, and is left out."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["copycar", *("LINK" if "token=" in word else word for word in map(str, words))])


def suggest(*words: object) -> None:
    err.print(f"Next: {command_line(*words)}", style="cyan")


@contextmanager
def loading_torch() -> Iterator[None]:
    """Round the imports that take seconds, before anything is opened."""
    with nothing_to_unwind():
        err.print("Loading torch...", style="dim")
        # All that they make lasts until the end, so looking through it for garbage, now or at exit, only takes time.
        gc.disable()
        try:
            yield
        finally:
            gc.freeze()
            gc.enable()


@contextmanager
def progress() -> Iterator[Progress]:
    """Yields `report(what, share_done)`. Each new `what` gets its own bar, or lines where there is no terminal."""
    if not err.is_terminal or err.is_dumb_terminal:
        with _logged() as log:
            yield log
        return
    from rich import progress as parts

    label = parts.TextColumn("{task.description}", markup=False)
    columns = label, parts.BarColumn(), parts.TaskProgressColumn(), parts.TimeElapsedColumn()
    with parts.Progress(*columns, console=err, refresh_per_second=4, redirect_stdout=out.is_terminal) as bars:
        tasks: dict[str, Any] = {}

        def report(what: str, share_done: float) -> None:
            if what not in tasks:
                tasks[what] = bars.add_task(_capitalised(what), total=1.0)
            bars.update(tasks[what], completed=share_done)

        yield report


@contextmanager
def _logged() -> Iterator[Progress]:
    """A line as each piece of work begins, and one every few seconds for as long as it lasts."""
    begun: set[str] = set()
    latest, began, over = ("", 1.0), time.monotonic(), threading.Event()

    def report(what: str, share_done: float) -> None:
        nonlocal latest
        latest = what, share_done
        if what not in begun:
            begun.add(what)
            err.print(f"{_capitalised(what)}...")

    def keep_telling() -> None:
        while not over.wait(LOG_EVERY_S):
            what, share_done = latest
            if share_done < 1:
                err.print(f"{_capitalised(what)}: {share_done:.0%}, after {time.monotonic() - began:.0f} s")

    teller = threading.Thread(target=keep_telling, name="progress", daemon=True)
    teller.start()
    try:
        yield report
    finally:
        over.set()
        teller.join()


def _capitalised(what: str) -> str:
    return what[:1].upper() + what[1:]
