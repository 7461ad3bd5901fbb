"""The browsers that are connected: one controls, the others watch, and each gets only the frames that it keeps up with.

Down go JSON objects holding whatever has changed, and frames: a length, a JSON header, a JPEG.
Up come JSON objects whose `do` names an order.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from aiohttp import WSMsgType, web

from copycar import images
from copycar.cockpit.controls import Hands, Key
from copycar.core import Observation

if TYPE_CHECKING:
    from copycar.cockpit.live import Cockpit

FRAMES_IN_FLIGHT = 3  # keeps 30 a second through a round trip of 100 ms
TICK_S = 0.02
ABANDONED_S = 2.0  # a controlling page that has said nothing for this long gives way to a new one
LONGEST_MESSAGE = 4096


@dataclass(eq=False)
class Viewer:
    socket: web.WebSocketResponse
    page: str  # the same after a reconnect
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    in_flight: list[float] = field(default_factory=list)  # when each frame not yet drawn reached us
    delay_s: float | None = None
    heard: float = field(default_factory=time.monotonic)
    attention: bool = False
    last_press: str | None = None


class Viewers:
    def __init__(self, cockpit: Cockpit) -> None:
        self.cockpit = cockpit
        self._all: set[Viewer] = set()
        self._controller: Viewer | None = None
        self._presses: set[str] = set()

    def add_routes(self, app: web.Application) -> None:
        app.router.add_get("/live", self._connect)
        app.cleanup_ctx.append(self._running)
        app.on_shutdown.append(self._say_goodbye)

    async def _running(self, app: web.Application) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        self.cockpit.on_frame = lambda: self._all and loop.call_soon_threadsafe(self._wake_all)
        watchdog = asyncio.create_task(self._watch())
        yield
        self.cockpit.on_frame = lambda: None
        watchdog.cancel()

    async def _watch(self) -> None:
        while True:
            self.cockpit.controls.halt()
            self._wake_all()
            await asyncio.sleep(TICK_S)

    def _wake_all(self) -> None:
        for viewer in self._all:
            viewer.wake.set()

    async def _say_goodbye(self, app: web.Application) -> None:
        closing = (viewer.socket.close(message=b"finished", drain=False) for viewer in self._all)
        await asyncio.gather(*closing)

    async def _connect(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False, max_msg_size=LONGEST_MESSAGE, timeout=0.3, heartbeat=10)
        await socket.prepare(request)
        viewer = Viewer(socket, request.query.get("page", ""))
        self._all.add(viewer)
        if self._is_vacant() or (self._controller and viewer.page and self._controller.page == viewer.page):
            self._give_control(viewer)
        sending = asyncio.create_task(self._send(viewer))
        try:
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    with contextlib.suppress(ValueError, KeyError, TypeError):  # not an order that our page gives
                        self._receive(viewer, json.loads(message.data))
        finally:
            sending.cancel()
            self._all.discard(viewer)
            if viewer is self._controller:
                self._give_control(None)
        return socket

    def _is_vacant(self) -> bool:
        return self._controller is None or time.monotonic() - self._controller.heard > ABANDONED_S

    def _may_take(self) -> bool:
        return self._is_vacant() or self.cockpit.controls.latched

    def _give_control(self, viewer: Viewer | None) -> None:
        self._controller = viewer
        self.cockpit.controls.lose_page()

    def _receive(self, viewer: Viewer, order: dict[str, Any]) -> None:
        controls = self.cockpit.controls
        match order["do"]:
            case "seen" if viewer.in_flight:
                viewer.delay_s = time.monotonic() - viewer.in_flight.pop(0)
            case "attention":
                viewer.attention = bool(order["on"])
            case "stop":  # anyone who sees trouble may
                self.cockpit.stop()
            case "take" if self._may_take():
                viewer.heard = time.monotonic()
                self._give_control(viewer)
            case _ if viewer is not self._controller:
                pass
            case "hands":
                controls.hear(Hands(_axis(order["steer"]), _axis(order["throttle"]), bool(order["ramped"])))
                viewer.heard = time.monotonic()
            case "away":
                viewer.heard -= ABANDONED_S
                controls.lose_page()
            case "judge":  # the page repeats a press until it hears that it arrived
                viewer.last_press = str(order["id"])
                if viewer.last_press not in self._presses:
                    self.cockpit.press(Key(order["key"]), None if order["time"] is None else float(order["time"]))
                    self._presses.add(viewer.last_press)
            case name:
                self.cockpit.orders[name](*order.get("with", ()))
        viewer.wake.set()

    async def _send(self, viewer: Viewer) -> None:
        told: dict[str, Any] = {}
        shown = None
        with contextlib.suppress(ConnectionError):
            while await viewer.wake.wait():
                viewer.wake.clear()
                state = self._state(viewer)
                if news := {key: value for key, value in state.items() if key not in told or told[key] != value}:
                    told = state
                    await viewer.socket.send_json(news)
                view = self.cockpit.view
                if view is not None and view is not shown and len(viewer.in_flight) < FRAMES_IN_FLIGHT:
                    shown = view
                    jpeg = await self._picture(view.observation, viewer.attention)
                    header = json.dumps({**view.readings(), "delay": viewer.delay_s}).encode()
                    viewer.in_flight.append(view.arrived)
                    await viewer.socket.send_bytes(len(header).to_bytes(2, "big") + header + jpeg)

    def _state(self, viewer: Viewer) -> dict[str, Any]:
        own = {"inControl": viewer is self._controller, "mayTake": self._may_take(), "pressed": viewer.last_press}
        return {**self.cockpit.state(), **own, "viewers": len(self._all)}

    async def _picture(self, observation: Observation, attention: bool) -> bytes:
        model: Any = self.cockpit.driver
        if not (attention and hasattr(model, "activations")):
            return observation.jpeg or images.encode(observation.image)

        def overlay() -> bytes:
            from copycar.doctor.attention import attention_overlay

            return images.encode(attention_overlay(model, observation.image, observation.command))

        return await asyncio.to_thread(overlay)  # this thread must go on hearing the page


def _axis(value: float | None) -> float | None:
    if value is not None and not -1 <= value <= 1:
        raise ValueError(value)
    return value
