"""Notices when our SSH session goes silent. sshd takes minutes to, and meanwhile Ctrl-C cannot arrive."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TABLES = Path("/proc/net/tcp"), Path("/proc/net/tcp6")
LOOK_EVERY_S = 0.2
MOST_UNANSWERED = 1  # Wi-Fi loses a packet now and then


def unanswered(our_port: int, their_port: int) -> int:
    """How many times in a row the kernel has tried again on that connection, and heard nothing."""
    for table in TABLES:
        with suppress(OSError):
            for line in table.read_text().splitlines()[1:]:
                _, ours, theirs, _, _, _, retransmits, _, probes, *_ = line.split()
                if ours.endswith(f":{our_port:04X}") and theirs.endswith(f":{their_port:04X}"):
                    return int(retransmits, 16) + int(probes)
    return 0


@contextmanager
def watching_ssh(on_lost: Callable[[str], None]) -> Iterator[None]:
    """Does nothing under tmux or nohup, which are how a person asks to outlive the session."""
    session = os.environ.get("SSH_CONNECTION", "").split()
    if len(session) != 4 or not os.isatty(2) or os.ttyname(2) != os.environ.get("SSH_TTY"):
        yield
        return
    terminal = os.open(os.ttyname(2), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(LOOK_EVERY_S):
            with suppress(OSError):
                os.write(terminal, b"\0")  # which shows nothing, but must be acknowledged
            if unanswered(int(session[3]), int(session[1])) > MOST_UNANSWERED:
                on_lost("The car stopped because its SSH connection went silent. Check the Wi-Fi and start again.")

    thread = threading.Thread(target=watch, name="ssh", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        os.close(terminal)
