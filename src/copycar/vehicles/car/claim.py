"""One program drives the car at a time. It locks a file, and anything written to that file asks it to stop."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import IO

from copycar.core import CopycarError


def lock_path() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "copycar" / "car.lock"


def _open() -> IO[bytes]:
    if sys.platform != "linux":
        raise CopycarError("A car's motors are driven from its Raspberry Pi. Run this there, or `copycar car serve`.")
    lock_path().parent.mkdir(parents=True, exist_ok=True)
    return lock_path().open("ab", buffering=0)


def claim() -> IO[bytes]:
    """The car is ours until the file is closed, or this process dies."""
    file = _open()
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        file.close()
        raise CopycarError("Another copycar is using the car. End it first, or run: copycar car stop") from error
    file.truncate(0)
    return file


def ask_to_stop() -> None:
    with _open() as file:
        file.truncate(1)  # which needs no room on a full card


def stop_was_asked(lock: Path) -> bool:
    try:
        return lock.stat().st_size > 0
    except FileNotFoundError:
        return True  # nobody could ask any more
