"""Everything that must stop a car, done to real `copycar` processes that are driving one on the bench."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from tiny_model import write_tiny_model

from copycar.vehicles.car.config import GamepadConfig, write_config
from copycar.vehicles.car.vehicle import describe
from stand_ins import wait_until
from stand_ins.bench import Bench
from stand_ins.boards import LegoCar, ServoCar
from stand_ins.rigs import LEGO, SERVO

COPYCAR = [sys.executable, "-m", "copycar"]
# The program runs on a terminal of its own, as it does under sshd.
LOGIN = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGHUP):  # a background job, or one under nohup, inherits them ignored
    signal.signal(number, signal.SIG_DFL)
os.environ["SSH_TTY"] = os.ttyname(0)
os.login_tty(0)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Terminal:
    """A command on a terminal of its own. It is killed, if need be, when the block ends."""

    def __init__(self, *words, **options):
        self._terminal, theirs = pty.openpty()
        os.set_blocking(self._terminal, False)
        self.program = subprocess.Popen([sys.executable, "-S", "-c", LOGIN, *COPYCAR, *words], stdin=theirs, **options)
        os.close(theirs)
        self._said = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.program.kill()
        self.program.wait()
        self.hang_up()

    @property
    def said(self):
        with suppress(OSError, TypeError):
            while more := os.read(self._terminal, 65536):
                self._said += more
        return self._said.decode(errors="replace")

    def wait_for(self, words):
        wait_until(lambda: words in self.said or self.program.poll() is not None, repr(words))
        assert words in self.said, self.said

    def link(self):
        self.wait_for("http://")
        return wait_until(lambda: re.search(r"(http://\S+)\s", self.said))[1]

    def wait_for_end(self):
        wait_until(lambda: self.said is not None and self.program.poll() is not None, "the program to end")
        assert "Traceback" not in self.said and "Exception" not in self.said, self.said
        return self.program.returncode

    def children(self):
        return psutil.Process(self.program.pid).children(recursive=True)

    def type(self, keys):
        os.write(self._terminal, keys)

    def hang_up(self):
        if self._terminal is not None:
            os.close(self._terminal)
            self._terminal = None


class Run:
    """`copycar drive` on the car, or on a laptop through `copycar car serve`."""

    def __init__(self, folder, board="lego", remote=False, gamepad=False):
        self.folder, self.remote = Path(folder), remote
        self.config = replace(LEGO if board == "lego" else SERVO, gamepad=GamepadConfig() if gamepad else None)
        self.bench = Bench(LegoCar() if board == "lego" else ServoCar(), folder)

    def __enter__(self):
        self.file = self.folder / "car.toml"
        write_config(self.config, self.file)
        model = write_tiny_model(self.folder / "model.onnx", describe(self.config))
        with ExitStack() as stack:
            stack.enter_context(self.bench)
            stack.callback(time.sleep, 0.1)  # for the watchdog's last halts
            vehicle = self.file
            if self.remote:
                serve = "car", "serve", self.file, "--host", "127.0.0.1", "--port", "0"
                server = stack.enter_context(Terminal(*serve, env=self.bench.environment))
                vehicle = server.link()
            drive = "drive", model, vehicle, "--headless", "--record", self.folder / "run.drive"
            self.terminal = stack.enter_context(Terminal(*drive, env=self.bench.environment))
            self.program = self.terminal.program
            self.terminal.wait_for("Ready")
            (self.watchdog,) = (server if self.remote else self.terminal).children()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def go(self):
        self.terminal.type(b"go\n")
        wait_until(lambda: self.bench.car.driven, "the car to drive")

    def freeze_watchdog(self):
        self.watchdog.suspend()
        self._cleanup.callback(self.watchdog.kill)


@dataclass(frozen=True)
class Fault:
    cause: object  # takes the run
    says: str | None = None  # the run ends with a message that has this in it
    remote: bool = False
    gamepad: bool = False


FAULTS = {
    "stale command": Fault(lambda run: run.program.send_signal(signal.SIGSTOP), remote=True),
    "lost link": Fault(lambda run: run.program.kill(), remote=True),
    "frozen camera": Fault(lambda run: setattr(run.bench, "camera", "frozen"), "no new picture"),
    "dead camera": Fault(lambda run: setattr(run.bench, "camera", "dead"), "no new picture"),
    "lost gamepad": Fault(lambda run: run.bench.unplug_gamepad(), "gamepad was lost", gamepad=True),
    "low battery": Fault(lambda run: setattr(run.bench.car, "volts", 6.9), "battery is low"),
    "Ctrl-C": Fault(lambda run: run.terminal.type(b"\x03"), ""),
    "SIGTERM": Fault(lambda run: run.program.terminate(), ""),
    "dropped SSH": Fault(lambda run: run.terminal.hang_up(), ""),
    "hung loop": Fault(lambda run: run.program.send_signal(signal.SIGSTOP)),
    "hung watchdog": Fault(Run.freeze_watchdog, "watchdog process hangs"),
    "SIGKILL of the program": Fault(lambda run: run.program.kill()),
    "SIGKILL of the watchdog": Fault(lambda run: run.watchdog.kill(), "watchdog process died"),
}


def seconds_to_stop(run, fault):
    """From the fault until the rear motors are at zero for good."""
    wait_until(lambda: run.bench.car.driven, "the car to drive")
    caused = time.monotonic()
    fault.cause(run)
    wait_until(lambda: not run.bench.car.driven and time.monotonic() - run.bench.changes[-1][0] > 0.5, "a stop")
    return run.bench.changes[-1][0] - caused


def silence_ssh(folder):
    """Seconds to stop and the program's last words, or None where a private network cannot be had."""
    private = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], capture_output=True).returncode:
        return None
    command = [*private, sys.executable, "-m", "stand_ins.silent_ssh", Path(folder).resolve()]
    seconds, said = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True).split("\n", 1)
    return float(seconds), said
