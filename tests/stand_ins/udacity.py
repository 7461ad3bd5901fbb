"""The client side of Udacity's Term 1 simulator, quirks included, over a bare socket.

It needs only the standard library, so any world in any venv can be put behind it. A world has `look()`, which gives
a 320x160 JPEG and a speed in m/s, and `apply(steer, throttle)`, both -1 to 1.
"""

import base64
import json
import re
import socket
import threading
import time
from contextlib import suppress

from stand_ins.websocket import WebSocket, fragments

MPH = 0.44704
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
        self._link = None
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
            self._link.socket.shutdown(socket.SHUT_RDWR)

    def run(self):
        while self._running:
            try:
                link = f"ws://127.0.0.1:{self.port}/?EIO=4&transport=websocket"
                with WebSocket(link, "/socket.io/") as self._link:
                    self._converse()
            except (OSError, EOFError):
                time.sleep(0.005)

    def _converse(self):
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
            owed += self._on_message(self._link.receive())
            while self._link.unread:
                owed += self._on_message(self._link.receive())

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
        for fragment in fragments(message):
            self._sent_at = time.perf_counter()
            self._link.socket.sendall(fragment)
