"""Offers a car over the network. `copycar.vehicles.remote` is the other end, and describes the protocol."""

from __future__ import annotations

import logging
import queue
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from aiohttp import WSMsgType, web

from copycar.access import LOOPBACK, Access
from copycar.core import CopycarError, Vehicle
from copycar.vehicles.network import Listener, Socket, parse
from copycar.vehicles.remote import HEARTBEAT_S, PROTOCOL, pack, pack_feedback, unpack_action

MAX_REQUEST_BYTES, MOST_WAITING = 1024, 100
ABOUT = "This is a car. On your laptop, use this link as the vehicle: copycar record 'LINK' -o first.drive"

log = logging.getLogger(__name__)


@dataclass
class Visit:
    websocket: Socket
    requests: queue.SimpleQueue[str | None] = field(default_factory=queue.SimpleQueue)  # None: they have gone
    gone: bool = False


class CarServer:
    """One client at a time. `make_car` is called for each, so that each begins disarmed and free of old faults."""

    def __init__(self, make_car: Callable[[], Vehicle], host: str = LOOPBACK, port: int = 0) -> None:
        self.port = port
        self._make_car, self._spec = make_car, make_car().spec
        self._access = Access(host, secrets.token_urlsafe(16))  # even on loopback, since it moves motors
        self._visits: queue.SimpleQueue[Visit | None] = queue.SimpleQueue()
        self._visitor: Socket | None = None

    @property
    def links(self) -> list[str]:
        return self._access.links(self.port)

    def __enter__(self) -> Self:
        app = self._access.application()
        app.add_routes([web.get("/", self._describe), web.get("/drive", self._welcome)])
        remedy = "If that is another `copycar car serve`, use its link or end it. Otherwise choose another --port."
        self._listener = Listener(app, self._access.host, [self.port], remedy)
        self.port = self._listener.port
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.close()

    def run(self) -> None:
        """Until Ctrl-C or `finish`. The car is driven from this thread, so whatever ends it also stops the car."""
        while visit := self._visits.get():
            if visit.gone:  # while the car was getting ready for the one before
                continue
            try:
                with self._make_car() as car:
                    self._obey(car, visit)
            except CopycarError as error:
                log.warning("%s", error)
                self._send(visit, pack({"error": str(error)}))
            finally:
                self._listener.run(visit.websocket.close())

    def finish(self) -> None:
        """Lets `run` return once the present client has gone."""
        self._visits.put(None)

    def _obey(self, car: Vehicle, visit: Visit) -> None:
        self._send(visit, pack({"gamepad": car.gamepad is not None}))
        while (text := visit.requests.get()) is not None and not visit.gone:
            match parse(text):
                case {"do": "step", "number": float(number), "action": pair} if action := unpack_action(pair):
                    feedback = car.step(action)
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
        self._listener.run(visit.websocket.tell(data))

    async def _describe(self, request: web.Request) -> web.Response:
        return web.json_response({"about": ABOUT, "protocol": PROTOCOL, "spec": self._spec.to_dict()})

    async def _welcome(self, request: web.Request) -> Socket:
        if self._visitor is not None and not self._visitor.closed:
            raise web.HTTPConflict(text="Someone else is driving the car.")
        websocket = Socket(request, MAX_REQUEST_BYTES, HEARTBEAT_S)
        visit, self._visitor = Visit(websocket), websocket
        try:
            await websocket.prepare(request)
            self._visits.put(visit)
            async for message in websocket:
                if message.type is not WSMsgType.TEXT or visit.requests.qsize() >= MOST_WAITING:
                    break
                visit.requests.put(message.data)
        finally:
            visit.gone = True
            visit.requests.put(None)
            if self._visitor is websocket:
                self._visitor = None
        return websocket
