"""The client side of Udacity's Term 1 simulator, quirks included, over a bare socket.

It needs only the standard library, so any world in any venv can be put behind it. A world has `look()`, which gives
a 320x160 JPEG and a speed in m/s, and `apply(steer, throttle)`, both -1 to 1.
"""

import base64
import json
import os
import re
import socket
import struct
import threading
import time
from contextlib import suppress

MPH = 0.44704
FRAGMENT_BYTES = 1016
CONTINUATION, TEXT, BINARY, CLOSE = 0, 1, 2, 8
PING_EVERY_S = 25


class Road:
    """A still picture, and the speed of Udacity's car with its odd brake. Each frame is a fifteenth of a second."""

    def __init__(self, jpeg, speed=0.0):
        self.jpeg, self.speed = jpeg, speed
        self.throttle = self.brake = 0.0
        self.reversed = False

    def apply(self, steer, throttle):
        self.throttle = throttle

    def look(self):
        if self.speed > 5 * MPH:
            self.brake = max(0.0, -self.throttle)  # any slower, and the brake stays as it was
        elif self.throttle < 0:
            self.reversed = True
        push = 4.5 * max(0.0, self.throttle) - 0.1 * self.speed - 15 * self.brake
        self.speed = min(30 * MPH, max(0.0, self.speed + push / 15))
        return self.jpeg, self.speed


class UdacitySimulator:
    """Connects, and reconnects, from a thread until its `with` block ends. `locale` is "en", "de" or "fr"."""

    def __init__(self, port, world, locale="en", frame_s=0.0):
        self.port, self.world, self.locale, self.frame_s = port, world, locale, frame_s
        self.holding_w = False
        self.instead = []  # texts to send in place of the next frames
        self.commands = []  # steer and throttle, as this locale reads them
        self.latencies = []  # seconds from the last byte of a frame to its reply
        self.frames = self.manuals = self.pongs = self.connections = self.most_in_flight = 0
        self.stalled = False
        self._socket = None
        self._running = True
        self._thread = threading.Thread(target=self.run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._running = False
        self.drop()
        self._thread.join()

    def drop(self):
        """Loses the connection without a goodbye."""
        with suppress(OSError, AttributeError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def run(self):
        while self._running:
            try:
                # Nagle's algorithm stays on, as it does in Unity.
                with socket.create_connection(("127.0.0.1", self.port)) as self._socket:
                    self._converse()
            except (OSError, EOFError):
                time.sleep(0.005)

    def _converse(self):
        self._received = b""
        self._socket.sendall(
            f"GET /socket.io/?EIO=4&transport=websocket HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            "User-Agent: websocket-sharp/1.0\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self._read(1)
        if b" 101 " not in head.splitlines()[0]:
            raise EOFError
        self.connections += 1
        pinged = float("-inf")
        owed = 1  # a frame for opening, then one for each message
        while self._running:
            if time.monotonic() - pinged > PING_EVERY_S:
                self.send("2")
                pinged = time.monotonic()
            self.most_in_flight = max(self.most_in_flight, owed)
            if owed:
                self._send_telemetry()
                owed -= 1
            owed += self._on_message(self._receive())
            while self._has_more():
                owed += self._on_message(self._receive())

    def _on_message(self, text):
        if text == "3":
            self.pongs += 1
        if text.startswith("0"):
            if "sid" not in json.loads(text[1:]):
                raise EOFError
            return 1
        if not text.startswith("42"):
            return 0
        self.latencies.append(time.perf_counter() - self._sent_at)
        name, fields = json.loads(text[2:])
        if fields is None:
            raise EOFError
        if name == "manual":
            self.manuals += 1
            return 1
        try:
            command = self._parse(fields["steering_angle"]), self._parse(fields["throttle"])
        except (KeyError, TypeError, ValueError):
            self.stalled = True
            return 0
        self.world.apply(*command)
        self.commands.append(command)
        return 1

    def _parse(self, text):
        """As C#'s float.Parse does: the other mark groups thousands, or is an error."""
        grouping, decimal = {"en": (",", "."), "de": (".", ","), "fr": (" ", ",")}[self.locale]
        plain = str.replace(text, grouping, "")
        if not re.fullmatch(rf"-?\d+([{decimal}]\d*)?", plain):
            raise ValueError(text)
        return float(plain.replace(decimal, "."))

    def _send_telemetry(self):
        time.sleep(self.frame_s)
        jpeg, speed = self.world.look()
        steer, throttle = self.commands[-1] if self.commands else (0, 0)
        numbers = {"steering_angle": 25 * steer, "throttle": max(0, throttle), "speed": speed / MPH}
        mark = "." if self.locale == "en" else ","
        fields = {key: f"{value:.4f}".replace(".", mark) for key, value in numbers.items()}
        fields["image"] = base64.b64encode(jpeg).decode()
        text = "42" + json.dumps(["telemetry", None if self.holding_w else fields], separators=(",", ":"))
        self.frames += 1
        self.send(self.instead.pop(0) if self.instead else text)

    def send(self, message):
        data, opcode = (message.encode(), TEXT) if isinstance(message, str) else (message, BINARY)
        starts = range(0, max(1, len(data)), FRAGMENT_BYTES)
        fragments = [
            _frame(CONTINUATION if start else opcode, data[start : start + FRAGMENT_BYTES], last=start == starts[-1])
            for start in starts
        ]
        for fragment in fragments:
            self._sent_at = time.perf_counter()
            self._socket.sendall(fragment)

    def _receive(self):
        first, size = self._read(2)
        if size == 126:
            (size,) = struct.unpack(">H", self._read(2))
        data = self._read(size)
        if first & 0xF == CLOSE:
            self._socket.sendall(_frame(CLOSE, b"", last=True))
            raise EOFError
        return data.decode()

    def _has_more(self):
        return bool(self._received)

    def _read(self, count):
        while len(self._received) < count:
            if not (more := self._socket.recv(65536)):
                raise EOFError
            self._received += more
        data, self._received = self._received[:count], self._received[count:]
        return data


def _frame(opcode, data, last):
    key = os.urandom(4)
    masked = (int.from_bytes(data) ^ int.from_bytes((key * len(data))[: len(data)])).to_bytes(len(data))
    size = bytes([0x80 | len(data)]) if len(data) < 126 else struct.pack(">BH", 0x80 | 126, len(data))
    return bytes([0x80 * last | opcode]) + size + key + masked
