"""A car on the bench: a board, a camera and a gamepad, which any number of real processes can open."""

import errno
import os
import secrets
import socketserver
import struct
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from stand_ins import wait_until

PI = Path(__file__).parent / "pi"
TICK_S = 0.004
REPLY = struct.Struct("=BI")  # errno, length


class Noise:
    """A reddish picture that is never the same twice, and nowhere to go."""

    def __init__(self):
        self._random = np.random.default_rng(0)

    def move(self, steer, speed, dt):
        pass

    def picture(self, width, height):
        return self._random.integers(0, 4, (height, width, 3), np.uint8) + np.uint8([150, 60, 40])


class Bench:
    """`car` is a LegoCar or a ServoCar. `camera` is "live", "frozen" (one picture again and again) or "dead"."""

    def __init__(self, car, folder, world=None):
        self.car, self.world = car, world or Noise()
        self.camera = "live"
        self.gamepad_plugged = True
        self.changes = []  # when the rear motors were switched on or off, and which
        self.lock = threading.RLock()
        self._gamepad = self._picture = None
        self._now = time.monotonic()
        name = f"copycar-bench-{secrets.token_hex(8)}"
        self.variables = {"BENCH": name, "PYTHONPATH": str(PI), "XDG_CACHE_HOME": str(folder)}
        self.environment = {**os.environ, **self.variables}
        self._server = socketserver.ThreadingUnixStreamServer("\0" + name, self._handle)
        self._server.daemon_threads = True
        self._server.socket.listen(64)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def look(self):
        """The car, brought up to the present."""
        with self.lock:
            while time.monotonic() - self._now > TICK_S:
                self._now += TICK_S
                self.car.advance(TICK_S)
                self.world.move(self.car.steer, self.car.speed, TICK_S)
            return self.car

    def push(self, axis, share):
        self._send_event(round(32767 * share), 0x02, axis)

    def press(self, button):
        self._send_event(1, 0x01, button)
        self._send_event(0, 0x01, button)

    def unplug_gamepad(self):
        self.gamepad_plugged = False
        self._gamepad.close()

    def _send_event(self, value, kind, number):
        wait_until(lambda: self._gamepad).sendall(struct.pack("IhBB", 0, value, kind, number))

    def _handle(self, link, address, server):
        with suppress(OSError):
            while request := link.recv(4096):
                device, payload = request[:1], request[1:]
                if device == b"j" and self.gamepad_plugged:
                    # The kernel first reports every control as it stands: here, the arming button is stuck down.
                    link.sendall(REPLY.pack(0, 0) + struct.pack("IhBB", 0, 1, 0x81, 0))
                    self._gamepad = link.dup()
                    link.close()
                    return
                try:
                    number, reply = 0, self._capture(payload) if device == b"c" else self._transfer(device, payload)
                except OSError as error:
                    number, reply = error.errno, b""
                link.sendall(REPLY.pack(number, len(reply)) + reply)

    def _transfer(self, device, payload):
        bus = getattr(self.car, {b"s": "spi", b"i": "i2c"}.get(device, "none"), None)
        if bus is None:
            raise OSError(errno.ENOENT, "no such device")
        with self.lock:
            before = self.look().driven
            reply = bus(payload)
            if self.car.driven != before:
                self.changes.append((time.monotonic(), self.car.driven))
            return reply

    def _capture(self, payload):
        width, height, period, patience = struct.unpack("HHdd", payload)
        time.sleep(period - time.monotonic() % period)
        if self.camera == "dead":
            time.sleep(patience)
            return b""
        if self.camera == "live":
            self.look()
            self._picture = self.world.picture(width, height).tobytes()
        return self._picture
