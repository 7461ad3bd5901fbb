"""Makes Ctrl-C, being told to end and losing the terminal all unwind cleanly, so that cars stop and files close."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

STATUS = 130
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
INSISTING_S = 0.5  # a second Ctrl-C sooner than this is an echo of the first
heard: dict[int, float] = {}  # when each signal first came
_nothing_to_unwind = False


def listen() -> None:
    for number in (signal.SIGINT, *ENDINGS):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    sys.unraisablehook = _raise_again
    if hasattr(signal, "pthread_kill"):
        _wake_on_signals()


def _wake_on_signals() -> None:
    """The system may hand a signal to any thread. Only the main one handles it, and would sleep on unawares."""
    arrived, arriving = os.pipe()
    os.set_blocking(arriving, False)
    signal.set_wakeup_fd(arriving, warn_on_full_buffer=False)
    signal.signal(signal.SIGURG, lambda *_: None)
    main = threading.get_ident()

    def nudge() -> None:
        while True:
            if os.read(arrived, 1)[0] != signal.SIGURG:
                signal.pthread_kill(main, signal.SIGURG)

    threading.Thread(target=nudge, name="signals", daemon=True).start()


def stop_listening() -> None:
    """There is nothing left to unwind while Python shuts down."""
    for number in (signal.SIGINT, *ENDINGS):
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def nothing_to_unwind() -> Iterator[None]:
    """For slow imports before a command has opened anything, in which Ctrl-C can end the process on the spot."""
    global _nothing_to_unwind
    _nothing_to_unwind = True
    try:
        yield
    finally:
        _nothing_to_unwind = False


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Compiled libraries abort, or swallow it, if they are interrupted as they load. So the first waits for that."""
    if _nothing_to_unwind:
        os._exit(STATUS)
    if number in ENDINGS and any(earlier in ENDINGS for earlier in heard):
        return  # a closed terminal says so twice, and the second must not break off the unwinding
    first = heard.setdefault(number, time.monotonic())
    outermost_import = None
    while frame:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            outermost_import = frame
        frame = frame.f_back
    if outermost_import is None or time.monotonic() - first > INSISTING_S:
        raise KeyboardInterrupt
    _raise_on_return_to(outermost_import)


def _raise_again(lost: Any) -> None:
    """Python would print and drop one that lands in a finaliser or in a callback from C, as Numba's compiler makes."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        _raise_on_return_to(sys._getframe(1))
    else:
        sys.__unraisablehook__(lost)


def _raise_on_return_to(frame: FrameType) -> None:
    def interrupt(*_: object) -> Any:
        raise KeyboardInterrupt

    frame.f_trace = interrupt
    sys.settrace(lambda *_: None)  # a frame's own trace function is called only while there is a global one
