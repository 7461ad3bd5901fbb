"""What the commands with a page share: its options, opening it, and arming a real car from the terminal."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from copycar.cli.terminal import err, suggest
from copycar.core import Command, CopycarError, Vehicle
from copycar.vehicles import VehicleOptions, open_vehicle

if TYPE_CHECKING:
    from copycar.cockpit import Cockpit
    from copycar.cockpit.server import Server
    from copycar.recordings import StepWriter

LIVE_RATE_HZ = 32


@dataclass(kw_only=True)
class PageArgs:
    host: str = "127.0.0.1"
    """Where to listen. 0.0.0.0 lets in a phone, with a token, or a simulator outside WSL or a container."""
    port: int | None = None
    """The page's port. By default 8887, or any free one if that is taken."""


@dataclass(kw_only=True)
class DrivingArgs(PageArgs):
    speed: str | None = None
    """The speed to hold: 9mph, 4m/s or 30km/h. A bare number is mph for a full-size car, and m/s for a small one."""
    headless: bool = False
    """No page. A simulator then runs as fast as it can."""

    @property
    def is_watched(self) -> bool:
        """Whether anyone could be there to see a simulator at the speed of life."""
        asked_for_page = self.port is not None or self.host != PageArgs.host
        return not self.headless and (asked_for_page or sys.stderr.isatty() or has_display())


@dataclass(kw_only=True)
class CockpitArgs(DrivingArgs):
    route: str = ""
    """The turns to take in order, such as left,right,straight, where the vehicle knows its junctions."""


def open_to_watch(name: str, options: VehicleOptions, rescue: bool = False) -> Vehicle:
    """For a person, the built-in simulator gives smooth video, drives lap after lap, and puts a lost car back."""
    if not name.lower().startswith("sim:") or not (options.real_time or rescue):
        return open_vehicle(name, options)
    wishes = {"rescue": "rescue", "laps": "endless"} | ({"rate": f"rate={LIVE_RATE_HZ}"} if options.real_time else {})
    added = [wish for key, wish in wishes.items() if not re.search(rf",\s*{key}\b", name.lower())]
    vehicle = open_vehicle(",".join([name, *added]), options)
    vehicle.spec = replace(vehicle.spec, name=name)
    return vehicle


def parse_route(text: str) -> tuple[Command, ...]:
    words = text.replace(",", " ").upper().split()
    if unknown := [word for word in words if word not in Command.__members__]:
        raise CopycarError(f"--route has no turn called {unknown[0].lower()!r}. Use left, right and straight.")
    return tuple(Command[word] for word in words)


def check_laps(laps: float | None) -> None:
    if laps is not None and not 0 < laps < float("inf"):
        raise CopycarError(f"--laps {laps:g} is not a distance. Give a number above zero.")


def tell_recorded(recorder: StepWriter, next_command: str, *options: str) -> None:
    if recorder.dropped:
        err.print(f"The disk was too slow, and {recorder.dropped:,} frames were dropped.")
    if recorder.frames:
        err.print(f"Recorded {recorder.frames:,} frames in {recorder.path}.")
        suggest(next_command, recorder.path, *options)
    else:
        err.print("Nothing was driven, so nothing was recorded.")


def has_display() -> bool:
    if sys.platform in ("win32", "darwin"):
        return sys.stderr.isatty() and "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def announce(page: Server) -> None:
    """Prints the link, with a QR code if a phone can use it, and opens a browser if there is a screen."""
    link, *others = page.access.links(page.port)
    err.print(f"Open {link}" + "".join(f"\n  or {other}" for other in others))
    if page.access.token and err.encoding.startswith("utf"):
        from copycar.access import qr_code

        err.print(qr_code(link))
    if has_display():
        import webbrowser

        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


@contextmanager
def attended(cockpit: Cockpit, args: PageArgs, page: bool) -> Iterator[None]:
    """Serves the page if one is wanted, and listens to the terminal for a real car. Ctrl-C ends the block quietly."""
    unarmable = threading.Event()
    with ExitStack() as stack:
        if page:
            announce(stack.enter_context(cockpit.serve(args.host, args.port)))
        if cockpit.vehicle.spec.physical:
            err.print("The car is disarmed. Type go and press Enter to arm it; Enter alone stops it again.")
            alone = not (page or cockpit.vehicle.inner.gamepad)
            threading.Thread(target=_obey_terminal, args=[cockpit, alone, unarmable], daemon=True).start()
        stack.callback(cockpit.vehicle.stop)  # before the server takes its time to close
        with suppress(KeyboardInterrupt):
            yield
    if unarmable.is_set():
        raise CopycarError("Nobody can arm the car. Run this in a terminal, leave out --headless, or add a gamepad.")


def _obey_terminal(cockpit: Cockpit, alone: bool, unarmable: threading.Event) -> None:
    """A word, since a second Enter left over from typing the command must not start a car."""
    is_terminal = os.isatty(0)
    with suppress(OSError):
        while typed := os.read(0, 1024):  # a thread waiting on sys.stdin would hold its lock at exit
            if typed.lower().split()[-1:] == [b"go"]:
                cockpit.release()
                err.print("Armed.")
            else:
                cockpit.stop()
                err.print("Stopped. Type go to drive on.")
    if is_terminal:  # whoever was watching from it has gone, even if nohup hides that
        cockpit.stop()
    elif alone and cockpit.held:
        unarmable.set()
        cockpit.finished = True
