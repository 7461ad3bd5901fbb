"""Notices when our SSH session goes silent. sshd takes minutes to, and meanwhile Ctrl-C cannot arrive.

A steady trickle to the terminal makes the laptop's TCP answer. The kernel tells when it last did, as it tells `ss -i`.
"""

from __future__ import annotations

import logging
import math
import os
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

TRICKLE_S = 0.05
MOST_RETRIES = 1  # Wi-Fi loses a packet now and then

# From linux/netlink.h, linux/inet_diag.h and linux/tcp.h.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, ONE, ALL_THAT_MATCH = 4, 20, 0x001, 0x301
INET_DIAG_INFO, ESTABLISHED = 2, 1
REQUEST = struct.Struct("=IHH8x BBBxI48s")  # length, kind, flags; family, protocol, extras, states, which socket
ANSWER = struct.Struct("=IH10x 4x48s20x")  # length, kind; which socket. Attributes follow
ATTRIBUTE = struct.Struct("=HH")  # length, kind
TCP_INFO = struct.Struct("=2xBB52xI")  # retransmits, probes, milliseconds since the last acknowledgement

log = logging.getLogger(__name__)


class Connection:
    """Another process's TCP connection. Raises OSError if there is none between those ports."""

    def __init__(self, our_port: int, their_port: int) -> None:
        self._which = struct.pack(">HH", our_port, their_port)
        for self._family in (socket.AF_INET, socket.AF_INET6):
            with suppress(OSError):
                self._ask(ALL_THAT_MATCH)
                return
        raise OSError("the kernel does not list it")

    def status(self) -> tuple[float, float]:
        """When the other end was last heard, on the monotonic clock, and how often it has been asked again since."""
        now = time.monotonic()
        try:
            retransmits, probes, silent_ms = self._ask(ONE)
        except OSError:
            return -math.inf, math.inf
        return now - silent_ms / 1000, retransmits + probes

    def _ask(self, flags: int) -> tuple[int, ...]:
        about = self._family, socket.IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 1 << ESTABLISHED, self._which
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(REQUEST.pack(REQUEST.size, SOCK_DIAG_BY_FAMILY, flags, *about))
            answer = kernel.recv(8192).ljust(ANSWER.size)
        (end, kind, which), at = ANSWER.unpack_from(answer), ANSWER.size
        while kind == SOCK_DIAG_BY_FAMILY and at < end:
            length, attribute = ATTRIBUTE.unpack_from(answer, at)
            if attribute == INET_DIAG_INFO:
                self._which = which  # in full, so that the kernel need not search again
                return TCP_INFO.unpack_from(answer, at + ATTRIBUTE.size)
            at += (length + 3) & ~3
        raise OSError("no such connection")


def _our_session() -> Connection | None:
    """None under tmux or nohup too, which are how a person asks to outlive the session."""
    session = os.environ.get("SSH_CONNECTION", "").split()
    if len(session) != 4 or not os.isatty(2) or os.ttyname(2) != os.environ.get("SSH_TTY"):
        return None
    try:
        return Connection(int(session[3]), int(session[1]))
    except OSError as error:
        log.warning("This SSH connection cannot be watched (%s), so the car will not stop if it goes silent.", error)
        return None


@contextmanager
def watching_ssh(on_lost: Callable[[str], None]) -> Iterator[Callable[[], float]]:
    """Yields a function that tells when the person's laptop was last heard from: now, if there is no session."""
    if (connection := _our_session()) is None:
        yield time.monotonic
        return
    terminal = os.open(os.ttyname(2), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(TRICKLE_S):
            with suppress(OSError):
                os.write(terminal, b"\0")  # which shows nothing, but must be acknowledged
            if connection.status()[1] > MOST_RETRIES:
                on_lost("The car stopped because its SSH connection went silent. Check the Wi-Fi and start again.")

    thread = threading.Thread(target=watch, name="ssh", daemon=True)
    thread.start()
    try:
        yield lambda: connection.status()[0]
    finally:
        finished.set()
        thread.join()
        os.close(terminal)
