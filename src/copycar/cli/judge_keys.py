"""The judge's keys in a terminal: one press each, with no Enter to wait for."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from copycar.cli.terminal import err
from copycar.cockpit import Cockpit, Key
from copycar.core import CopycarError

KEYS = {"p": Key.PAUSE, " ": Key.PAUSE, "f": Key.FAILED, "g": Key.FINISHED}
LEGEND = "Keys: R releases the car. F failed, G finished, P or Space pauses. Q quits."
POLL_S = 0.02
# Arrows and function keys arrive as several characters, and F3 ends in an R.
SPECIAL_KEY = re.compile(r"\x1b(\[+[\d;]*.?|O.?|.?)|[\x00\xe0].?", re.DOTALL)


def obey(cockpit: Cockpit, typed: str) -> None:
    for letter in SPECIAL_KEY.sub("", typed).lower():
        if letter in KEYS:
            cockpit.press(KEYS[letter])
            if KEYS[letter] is Key.PAUSE:
                err.print("Paused. R drives on.")
        elif letter == "r":
            cockpit.release()
        elif letter == "q":
            cockpit.stop()
            cockpit.finished = True


@contextmanager
def terminal_keys(cockpit: Cockpit, alone: bool) -> Iterator[None]:
    """`alone` is for when there is no page, so that nobody can judge once the terminal has gone."""
    done, closed, is_terminal = threading.Event(), threading.Event(), os.isatty(0)

    def listen() -> None:
        with suppress(OSError, EOFError):
            while not done.is_set():
                obey(cockpit, _typed())
            return
        if alone or is_terminal:
            cockpit.stop()
        if alone and not cockpit.finished:
            closed.set()
            cockpit.finished = True

    with ExitStack() as stack:
        if is_terminal and sys.platform != "win32":
            import termios
            import tty

            stack.enter_context(suppress(termios.error))  # the terminal may be gone by the end
            stack.callback(termios.tcsetattr, 0, termios.TCSAFLUSH, termios.tcgetattr(0))
            tty.setcbreak(0)  # which also drops whatever was typed ahead
        listener = threading.Thread(target=listen, name="judge's keys", daemon=True)
        listener.start()
        stack.callback(listener.join)
        stack.callback(done.set)
        err.print(LEGEND)
        yield
    if closed.is_set():
        raise CopycarError(
            "The terminal is closed, so nobody can judge. Run this in a terminal (ssh -t), leave out --headless, "
            "or use --judge auto in a simulator."
        )


def _typed() -> str:
    """Whatever comes within a moment."""
    if sys.platform == "win32":
        import msvcrt

        time.sleep(POLL_S)
        return "".join(msvcrt.getwch() for _ in iter(msvcrt.kbhit, False))
    import select

    if not select.select([0], [], [], POLL_S)[0]:
        return ""
    if not (typed := os.read(0, 1024)):
        raise EOFError
    return typed.decode("ascii", "ignore")
