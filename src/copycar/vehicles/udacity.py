"""Udacity's Term 1 simulator. It connects to us, and sends one frame for each message that it gets."""

from __future__ import annotations

import asyncio
import base64
import json
import logging
import re
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, cast

from aiohttp import WSMsgType, web

from copycar import images
from copycar.access import LOOPBACK, Access
from copycar.core import MPH, UDACITY, Action, CopycarError, Feedback, Observation, Vehicle
from copycar.vehicles import VehicleOptions
from copycar.vehicles.network import Listener, Socket, parse

PORT = 4567
# Under 5 mph the brake becomes reverse, and one released there may stay on. The rest is a frame of hard braking.
BRAKES_ABOVE = 8 * MPH
STOPPING_BRAKE = 0.5
LONGEST_PARKING_S = 1.5
FRESH_FOR_S = 0.5
MAX_MESSAGE_BYTES = 4 << 20

PING, PONG, EVENT = "2", "3", "42"
TELEMETRY = re.compile(r'42\s*\[\s*"telemetry"')
MANUAL = '42["manual",{}]'
# The last two decimal marks are those of Arabic and of Persian Windows.
NUMBER = re.compile(r"[-\u2212]?[0-9]{1,3}(?:(?P<mark>[.,\u066b/])[0-9]{1,20})?")

log = logging.getLogger(__name__)


def create(name: str, options: VehicleOptions) -> UdacityVehicle:
    port = name.partition(":")[2] or str(PORT)
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise CopycarError(f"{name!r} names no port. Write udacity or udacity:{PORT}; the address goes in --host.")
    return UdacityVehicle(options.host, int(port))


class Link:
    """One connection. Only a message from the simulator is ever answered, which keeps one frame in flight."""

    def __init__(self, websocket: Socket) -> None:
        self.websocket = websocket
        self._decimal_mark = "."
        self.speed = 0.0
        self.sent = Action()

    def read(self, text: str) -> Observation | None:
        """None while a person holds W or S. Raises ValueError for a message that makes no sense."""
        now = time.perf_counter()  # `monotonic` ticks only 64 times a second on Windows
        match parse(text.removeprefix(EVENT)):
            case [_, fields] if fields in (None, {}):
                return None
            case [_, {"image": str(image), "speed": str() | float() as mph} as fields] if NUMBER.fullmatch(str(mph)):
                jpeg = base64.b64decode(image)
            case _:
                raise ValueError("it lacks an image, or a speed that a car could have")
        if (size := images.size_of(jpeg)) != (UDACITY.camera.width, UDACITY.camera.height):
            raise ValueError(f"its image is {size[0]}x{size[1]}, not 320x160")
        frame = images.decode(jpeg)
        numbers = (NUMBER.fullmatch(value) for value in (mph, *fields.values()) if isinstance(value, str))
        self._decimal_mark = next((found["mark"] for found in numbers if found and found["mark"]), self._decimal_mark)
        self.speed = float(str(mph).replace(self._decimal_mark, ".").replace("\u2212", "-")) * MPH
        return Observation(frame, now, self.speed, jpeg=jpeg)

    def command(self, action: Action) -> str:
        """The message for an action. Anything but strings, in the PC's own locale, stalls the simulator for good."""
        self.sent = action if self.speed > BRAKES_ABOVE else Action(action.steer, max(0.0, action.throttle))
        values = {"steering_angle": self.sent.steer, "throttle": self.sent.throttle}
        # Zero goes without a mark, for it may be needed before any telemetry has shown which.
        texts = {key: f"{round(value, 4) or 0:g}".replace(".", self._decimal_mark) for key, value in values.items()}
        return EVENT + json.dumps(["steer", texts], separators=(",", ":"), ensure_ascii=False)


class Acknowledging:
    """Stands in front of aiohttp's protocol, and acknowledges whatever is read.

    The simulator holds each fragment back until the one before is acknowledged, which Linux would put off for 40 ms.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._protocol: Any = transport.get_protocol()
        self._connection = transport.get_extra_info("socket")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._protocol, name)

    def data_received(self, data: bytes) -> None:
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        self._protocol.data_received(data)


class UdacityVehicle(Vehicle):
    """`reset` and `step` wait for as long as the simulator is away, or a person is driving it with W and S."""

    spec = UDACITY

    def __init__(self, host: str = LOOPBACK, port: int = PORT) -> None:
        self.host, self.port = host, port
        self._changed = threading.Condition()
        self._open = False
        self._link: Link | None = None
        self._unanswered: Observation | None = None
        self._interrupted = True
        self._stopping = False
        self._complained = False
        self._sending: set[asyncio.Task[None]] = set()

    def __enter__(self) -> Self:
        access = Access(self.host)
        access.token = None  # the simulator cannot give one; web pages are still kept out
        app = access.application()
        app.router.add_get("/socket.io/", self._serve)
        app.on_shutdown.append(self._leave)
        self._listener = Listener(
            app, self.host, [self.port], "End the other program that drives the simulator: a copycar, or a drive.py."
        )
        self.port, self._open = self._listener.port, True
        return self

    def reset(self, seed: int | None = None) -> Feedback:
        with self._changed:
            self._stopping = False
            if self._link is None:
                log.warning("Waiting for Udacity's simulator on port %d. Start it in Autonomous Mode.", self.port)
            if self._unanswered and time.perf_counter() - self._unanswered.time > FRESH_FOR_S:
                self._answer(Action())
            self._interrupted = True
            return Feedback(self._next_frame())

    def step(self, action: Action) -> Feedback:
        with self._changed:
            self._stopping = False
            # A stop or a reconnect may have used up the frame that this action answers.
            self._wait_for(lambda: self._unanswered is not None)
            applied = self._answer(action)
            return Feedback(self._next_frame(), applied=applied if applied != action else None)

    def stop(self) -> None:
        with self._changed:
            self._stopping = self._interrupted = True
            self._go_on_stopping()

    def close(self) -> None:
        if not self._open:
            return
        try:
            with self._changed:
                self.stop()
                self._changed.wait_for(self._is_at_rest, LONGEST_PARKING_S)
        finally:
            with self._changed:
                self._open = False
                self._changed.notify_all()
            self._listener.close()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not self._changed.wait_for(lambda: condition() or not self._open, 0.2):
            pass  # Windows lets Ctrl-C through only between waits
        if not self._open:
            raise CopycarError("The link to Udacity's simulator is closed. Use the vehicle inside its `with` block.")

    def _next_frame(self) -> Observation:
        self._wait_for(lambda: self._unanswered is not None)
        assert self._unanswered is not None
        resumed, self._interrupted = self._interrupted, False
        return replace(self._unanswered, resumed=resumed)

    def _answer(self, action: Action) -> Action:
        assert self._link is not None
        self._unanswered = None
        self._listener.loop.call_soon_threadsafe(self._send_soon, self._link, self._link.command(action))
        return self._link.sent

    def _send_soon(self, link: Link, text: str) -> None:
        task = asyncio.create_task(link.websocket.tell(text))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    def _is_at_rest(self) -> bool:
        return self._link is None or (self._link.sent == Action() and self._link.speed <= BRAKES_ABOVE)

    def _go_on_stopping(self) -> None:
        """Brakes down to a running pace, then lets go of everything and rolls out."""
        if self._open and self._stopping and self._link and self._unanswered and not self._is_at_rest():
            self._answer(Action(0.0, -STOPPING_BRAKE))

    async def _serve(self, request: web.Request) -> Socket:
        websocket = Socket(request, MAX_MESSAGE_BYTES)
        await websocket.prepare(request)
        if request.transport and hasattr(socket, "TCP_QUICKACK"):
            request.transport.set_protocol(cast(asyncio.Protocol, Acknowledging(request.transport)))
        # No Engine.IO greeting: it would put a second frame in flight for good.
        link = Link(websocket)
        replaced = self._link
        self._use(link)
        try:
            if replaced:  # it may have died without a word
                replaced.websocket.drop()
            async for message in websocket:
                if message.type is WSMsgType.ERROR:
                    self._complain(message.data)
                if message.type is not WSMsgType.TEXT:
                    continue
                if message.data.startswith(PING):
                    await link.websocket.tell(PONG + message.data.removeprefix(PING))
                elif TELEMETRY.match(message.data) and (reply := self._take(link, message.data)):
                    await link.websocket.tell(reply)
        finally:
            if self._link is link:
                self._use(None)
        return websocket

    def _use(self, link: Link | None) -> None:
        with self._changed:
            self._link, self._unanswered, self._interrupted = link, None, True
            self._changed.notify_all()

    def _take(self, link: Link, text: str) -> str | None:
        """Hands a frame to the driver, or returns the reply that keeps the simulator talking without one."""
        with self._changed:
            if self._link is not link:
                return None
            try:
                observation = link.read(text)
            except ValueError as error:
                self._complain(error)
                return link.command(Action(link.sent.steer, 0.0))
            if observation is None:
                self._unanswered, self._interrupted = None, True
                return MANUAL
            self._unanswered = observation
            self._go_on_stopping()
            self._changed.notify_all()
            return None

    def _complain(self, error: Exception) -> None:
        if not self._complained:
            log.warning("Skipping a message from the simulator, and any more like it: %s", error)
        self._complained = True

    async def _leave(self, app: web.Application) -> None:
        await asyncio.gather(*self._sending)
        if link := self._link:
            if link.sent != Action():  # its physics holds the last command for ever, and a brake ends as reverse
                await link.websocket.tell(link.command(Action()))
            await link.websocket.close()
