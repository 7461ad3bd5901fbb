"""Donkeycar's simulator: a TCP server that streams JSON, twenty frames a second, whether or not we answer."""

from __future__ import annotations

import base64
import json
import math
import re
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from copycar import images
from copycar.core import Action, Camera, CopycarError, End, Feedback, Observation, Spec, Truth, Vehicle
from copycar.vehicles import VehicleOptions
from copycar.vehicles.network import FASTEST, parse

HOST, PORT, SCENE = "127.0.0.1", 9091, "generated_track"
CONNECT_S, LOADING_S, FRAME_S = 5.0, 60.0, 5.0
STALE_AFTER_RESET_S = 1.0
OFF_ROAD_CTE, GLITCH_CTE = 8.0, 16.0
MAX_LINE_BYTES = 16 << 20
NAME = re.compile(r"(?:(?P<host>[^:,=]+)(?::(?P<port>\d{1,5}))?)?,?(?:scene=(?P<scene>[\w -]+))?")
DECIMAL_COMMA = re.compile(rb",(?<=\d,)(?=\d)")

Message = dict[str, Any]


def create(name: str, options: VehicleOptions) -> DonkeyVehicle:
    parts = NAME.fullmatch(name.partition(":")[2])
    if parts is None or (parts["host"] or "").isdecimal() or not 0 < int(parts["port"] or PORT) < 65536:
        raise CopycarError(
            f"{name!r} is not an address. Write donkey, donkey:HOST:PORT or donkey:HOST:PORT,scene=NAME."
        )
    return DonkeyVehicle(parts["host"] or HOST, int(parts["port"] or PORT), parts["scene"])


def _number(message: Message, key: str, below: float = math.inf) -> float | None:
    value = message.get(key)
    with suppress(ValueError):
        if isinstance(value, float | str) and abs(float(value)) < below:
            return float(value)
    return None


class DonkeyVehicle(Vehicle):
    """Lengths and speeds are the simulator's own, whose scale differs between its releases."""

    spec = Spec("donkey", Camera(160, 120), rate_hz=20.0, real_time=True, cruise_throttle=0.2)

    def __init__(self, host: str = HOST, port: int = PORT, scene: str | None = None) -> None:
        self.host, self.port, self.scene = host, port, scene
        self._arrived = threading.Condition()
        self._sending = threading.Lock()
        self._socket: socket.socket | None = None
        self._newest: tuple[Message, float] | None = None
        self._fault: str | None = None
        self._hit = False
        self._size: tuple[int, int] | None = None
        self._distance, self._last_time = 0.0, math.inf

    def __enter__(self) -> Self:
        try:
            self._socket = socket.create_connection((self.host, self.port), CONNECT_S)
        except (OSError, UnicodeError) as error:
            raise CopycarError(f"No Donkeycar simulator answers at {self.host}:{self.port}. Start it first.") from error
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._fault = self._newest = self._size = None
        self._reader = threading.Thread(target=self._listen, args=[self._socket], name="donkey", daemon=True)
        self._reader.start()
        try:
            self._size = images.size_of(self._next_frame(LOADING_S)[0].jpeg or b"")
        except BaseException:
            self.close()
            raise
        self.spec = replace(self.spec, camera=Camera(*self._size))
        return self

    def reset(self, seed: int | None = None) -> Feedback:
        self.stop()
        # Messages have no terminator, so they are kept a frame apart. The reset is not acknowledged.
        self._skip_frames(0.0)
        self._send("reset_car")
        self._skip_frames(STALE_AFTER_RESET_S)
        self._hit, self._distance, self._last_time = False, 0.0, math.inf
        feedback = self._feedback()
        return replace(feedback, observation=replace(feedback.observation, resumed=True), end=None)

    def step(self, action: Action) -> Feedback:
        self._send("control", steering=f"{action.steer:.4f}", throttle=f"{action.throttle:.4f}", brake="0")
        return self._feedback()

    def stop(self) -> None:
        self._send("control", steering="0", throttle="0", brake="1")

    def close(self) -> None:
        connection, self._socket = self._socket, None
        if connection:
            with connection:
                with suppress(OSError):
                    # Closing with frames unread would reset the connection, and could lose the last stop.
                    connection.shutdown(socket.SHUT_WR)
                    self._reader.join(0.2)
                    connection.shutdown(socket.SHUT_RD)
                self._reader.join()

    def _feedback(self) -> Feedback:
        observation, message = self._next_frame(FRAME_S)
        self._distance += (observation.speed or 0.0) * max(0.0, observation.time - self._last_time)
        self._last_time = observation.time
        cte = _number(message, "cte", GLITCH_CTE)
        failed = self._hit or abs(cte or 0.0) > OFF_ROAD_CTE
        truth = Truth(self._distance, cte, _number(message, "pos_x"), _number(message, "pos_z"), off_road=failed)
        return Feedback(observation, truth, End.FAILED if failed else None)

    def _skip_frames(self, seconds: float) -> None:
        until = time.perf_counter() + seconds
        while self._next_frame(FRAME_S)[0].time < until:
            pass

    def _next_frame(self, patience_s: float) -> tuple[Observation, Message]:
        deadline = time.monotonic() + patience_s
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._newest or self._fault, 0.2)
                newest, self._newest = self._newest, None
            if self._fault:
                raise CopycarError(self._fault)
            if newest:
                message, arrival = newest
                with suppress(KeyError, TypeError, ValueError):  # a damaged frame is as good as none
                    jpeg = base64.b64decode(message["image"])
                    if self._size in (None, images.size_of(jpeg)):
                        speed = _number(message, "speed", FASTEST)
                        return Observation(images.decode(jpeg), arrival, speed, jpeg=jpeg), message
            if time.monotonic() > deadline:
                raise CopycarError(
                    f"Donkeycar's simulator sent no usable frame for {patience_s:g} s. See that it is not paused, and "
                    "that its camera gives JPEGs of one size, or start it again."
                )

    def _send(self, kind: str, **fields: str) -> None:
        with self._sending, suppress(OSError, ValueError):  # its going is noticed where we listen
            if (connection := self._socket) and select.select([], [connection], [], 0)[1]:
                connection.sendall(json.dumps({"msg_type": kind, **fields}).encode())
            elif connection:
                self._fault = "Donkeycar's simulator has stopped reading its commands. Start it again."

    def _listen(self, connection: socket.socket) -> None:
        with suppress(OSError), connection.makefile("rb") as stream:
            while line := stream.readline(MAX_LINE_BYTES):
                message = parse(DECIMAL_COMMA.sub(b".", line))
                with self._arrived:
                    self._handle(message)
                    self._arrived.notify_all()
        with self._arrived:
            self._fault = self._fault or "Donkeycar's simulator closed the connection. Start it again."
            self._arrived.notify_all()

    def _handle(self, message: Any) -> None:
        match message:
            case {"msg_type": "telemetry"}:
                self._newest = message, time.perf_counter()
                hit = message.get("hit")  # told once, perhaps in a frame that we skip
                self._hit |= isinstance(hit, str) and hit != "none"
            case {"msg_type": "scene_selection_ready"}:
                self._send("get_scene_names")
            case {"msg_type": "scene_names", "scene_names": list(names)} if {type(name) for name in names} == {str}:
                scene = self.scene or (SCENE if SCENE in names else names[0])
                if scene in names:
                    self._send("load_scene", scene_name=scene)
                else:
                    self._fault = f"The simulator has no scene {scene!r}. It has: {', '.join(map(repr, names))}."
