"""A process that stops the motors unless it is told, again and again, that they may run.

The boards hold their last command when a program dies. So the driving program sends leases: times on the system's
monotonic clock until which the motors may run. The watchdog halts them whenever the latest lease has run out, and
when the pipe closes. It answers with pulses, the times at which it was awake, by which the driving program watches it
in turn.
"""

from __future__ import annotations

import json
import os
import select
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from copycar.core import CopycarError
from copycar.vehicles.car.claim import lock_path, stop_was_asked
from copycar.vehicles.car.config import CarConfig
from copycar.vehicles.car.motors import Motors, open_motors, twice

LEASE = struct.Struct("d")
PULSE = struct.Struct("d?")  # when, and whether `copycar car stop` has been run
TICK_S = 0.04
QUIET_S, HUNG_S = 0.15, 1.0
START_S = 30.0
LAST_HALTS, LAST_HALTS_S = 3, 10.0


class Watchdog:
    """The driving program's end. Another thread calls `on_quiet` while pulses fail, and `on_lost` to end the run."""

    def __init__(self, config: CarConfig, on_quiet: Callable[[], None], on_lost: Callable[[str], None]) -> None:
        # In a session of its own, nothing aimed at the terminal's processes reaches it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, json.dumps(config.to_dict())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        assert self.process.stdin and self.process.stdout
        self._leases, self._pulses = self.process.stdin, self.process.stdout
        os.set_blocking(self._leases.fileno(), False)
        self._closing = False
        if not (select.select([self._pulses], [], [], START_S)[0] and self._pulses.read(PULSE.size)):
            self.process.kill()
            self.close()
            raise CopycarError("The watchdog did not start, so the car may not drive. Run: copycar car check")
        self._heard = time.monotonic()
        threading.Thread(target=self._listen, args=[on_quiet, on_lost], name="watchdog", daemon=True).start()

    @property
    def silence_s(self) -> float:
        return time.monotonic() - self._heard

    def lease(self, until: float) -> None:
        with suppress(OSError):  # its death or its silence is noticed elsewhere
            self._leases.write(LEASE.pack(until))

    def close(self) -> None:
        self._closing = True
        self._leases.close()
        with suppress(subprocess.TimeoutExpired):  # with the bus dead, it goes on trying
            self.process.wait(1.0)

    def _listen(self, on_quiet: Callable[[], None], on_lost: Callable[[str], None]) -> None:
        with self._pulses:
            while not self._closing:
                # Counted from when the pulse was sent, or this thread's own delay in reading it would be added.
                if not select.select([self._pulses], [], [], max(0.0, QUIET_S - self.silence_s))[0]:
                    on_quiet()
                    if self.silence_s > HUNG_S:
                        on_lost("The car stopped because its watchdog process hangs. Start again.")
                    time.sleep(TICK_S / 4)
                    continue
                if not (news := self._pulses.read(8192 * PULSE.size)):
                    break
                self._heard, stop_asked = PULSE.unpack(news[-PULSE.size :])
                if stop_asked:
                    on_lost("The car was stopped by `copycar car stop`.")
        if not self._closing:
            on_lost("The car stopped because its watchdog process died. Start again.")


def _halt(motors: Motors) -> bool:
    try:
        twice(motors.halt)
    except OSError:
        return False
    return True


def _watch(motors: Motors, leases: int, pulses: int) -> None:
    """Returns when the driving program has gone."""
    gone = select.poll()
    gone.register(leases, select.POLLHUP)
    lock = lock_path()
    until, wait, stop_asked = 0.0, 0.0, False
    while not gone.poll(1000 * wait):
        with suppress(BlockingIOError):
            # Writes this small arrive whole, so the last bytes are always one lease.
            if received := os.read(leases, 8192 * LEASE.size):
                (until,) = LEASE.unpack(received[-LEASE.size :])
        stop_asked = stop_asked or stop_was_asked(lock)
        left = until - time.monotonic()
        if left <= 0 or stop_asked:
            _halt(motors)  # at every tick: a write can be lost, or overtaken by a late one from the other process
        with suppress(OSError):
            os.write(pulses, PULSE.pack(time.monotonic(), stop_asked))
        wait = left if 0 < left < TICK_S else TICK_S


def main() -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)  # it must outlive the driving program, whose end is its own
    pulses = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's chatter is no pulse
    os.set_blocking(pulses, False)
    os.set_blocking(sys.stdin.fileno(), False)
    try:
        motors = open_motors(CarConfig.from_dict(json.loads(sys.argv[1])).board)
    except CopycarError as error:
        sys.exit(str(error))
    try:
        _watch(motors, sys.stdin.fileno(), pulses)
    finally:
        halts, give_up = 0, time.monotonic() + LAST_HALTS_S
        while halts < LAST_HALTS and time.monotonic() < give_up:
            halts += _halt(motors)
            time.sleep(0.01)


if __name__ == "__main__":
    main()
