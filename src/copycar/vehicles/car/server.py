"""Offers a car over the network. `copycar.vehicles.remote` is the other end, and describes the protocol."""

from __future__ import annotations

import asyncio
import json
import logging
import queue
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from aiohttp import WSMsgType, web

from copycar.access import LOOPBACK, Access
from copycar.core import Action, CopycarError, Vehicle
from copycar.vehicles.background import Background
from copycar.vehicles.remote import HEARTBEAT_S, PROTOCOL, pack, pack_feedback

MAX_REQUEST_BYTES = 1024
ABOUT = "This is a car. On your laptop, use this link as the vehicle: copycar record 'LINK' -o first.drive"

log = logging.getLogger(__name__)


@dataclass
class Visit:
    websocket: web.WebSocketResponse
    requests: queue.SimpleQueue[str | None] = field(default_factory=queue.SimpleQueue)  # None: they have gone
    gone: bool = False


class CarServer:
    """One client at a time. `make_car` is called for each, so that each begins disarmed and free of old faults."""

    def __init__(self, make_car: Callable[[], Vehicle], host: str = LOOPBACK, port: int = 0) -> None:
        self.port = port
        self._make_car, self._spec = make_car, make_car().spec
        self._access = Access(host, secrets.token_urlsafe(16))  # even on loopback, since it moves motors
        self._visits: queue.SimpleQueue[Visit | None] = queue.SimpleQueue()
        self._visitor: web.WebSocketResponse | None = None

    @property
    def links(self) -> list[str]:
        return self._access.links(self.port)

    def __enter__(self) -> Self:
        self._background = Background("serve")
        try:
            self._runner = self._background.run(self._listen())
        except (OSError, OverflowError) as error:
            self._background.close()
            raise CopycarError(f"Cannot listen on port {self.port}: {error}. Try another --port or --host.") from error
        return self

    def __exit__(self, *exception: object) -> None:
        self._background.run(self._runner.cleanup())
        self._background.close()

    def run(self) -> None:
        """Until Ctrl-C or `finish`. The car is driven from this thread, so whatever ends it also stops the car."""
        while visit := self._visits.get():
            try:
                with self._make_car() as car:
                    self._obey(car, visit)
            except CopycarError as error:
                log.warning("%s", error)
                self._send(visit, pack({"error": str(error)}))
            finally:
                self._background.run(visit.websocket.close())

    def finish(self) -> None:
        """Lets `run` return once the present client has gone."""
        self._visits.put(None)

    def _obey(self, car: Vehicle, visit: Visit) -> None:
        self._send(visit, pack({"gamepad": car.gamepad is not None}))
        while (text := visit.requests.get()) is not None and not visit.gone:
            request = None
            with suppress(ValueError):
                request = json.loads(text, parse_int=float)
            match request:
                case {"do": "step", "number": float(number), "action": [float(steer), float(throttle)]}:
                    feedback = car.step(Action(steer, throttle))
                case {"do": "reset", "number": float(number)}:
                    feedback = car.reset()
                case {"do": "stop"}:
                    car.stop()
                    continue
                case {"do": "arm"}:
                    car.arm()
                    continue
                case {"do": "disarm"}:
                    car.disarm()
                    continue
                case _:
                    raise CopycarError("The car stopped at a request that it does not understand.")
            sticks = car.gamepad.act(feedback.observation) if car.gamepad else None
            self._send(visit, pack_feedback(number, feedback, sticks, car.armed))

    def _send(self, visit: Visit, data: bytes) -> None:
        with suppress(OSError):  # the client's going, or its stalling (a TimeoutError), is noticed where we listen
            self._background.run(asyncio.wait_for(visit.websocket.send_bytes(data), HEARTBEAT_S))

    async def _listen(self) -> web.AppRunner:
        app = self._access.application()
        app.add_routes([web.get("/", self._describe), web.get("/drive", self._welcome)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, self._access.host, self.port).start()
        self.port = runner.addresses[0][1]
        return runner

    async def _describe(self, request: web.Request) -> web.Response:
        return web.json_response({"about": ABOUT, "protocol": PROTOCOL, "spec": self._spec.to_dict()})

    async def _welcome(self, request: web.Request) -> web.WebSocketResponse:
        if self._visitor is not None and not self._visitor.closed:
            raise web.HTTPConflict(text="Someone else is driving the car.")
        websocket = web.WebSocketResponse(
            timeout=0.5, heartbeat=HEARTBEAT_S, compress=False, max_msg_size=MAX_REQUEST_BYTES
        )
        visit, self._visitor = Visit(websocket), websocket
        try:
            await websocket.prepare(request)
            self._visits.put(visit)
            async for message in websocket:
                visit.requests.put(message.data if message.type is WSMsgType.TEXT else None)
        finally:
            visit.gone = True
            visit.requests.put(None)
            if self._visitor is websocket:
                self._visitor = None
        return websocket
