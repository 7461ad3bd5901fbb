"""The browsers that are connected: one controls, the others watch, and each gets only the frames that it keeps up with.

Down go JSON objects holding whatever has changed, and frames: a length, a JSON header, a JPEG.
Up come JSON objects whose `do` names an order, and whose `seen` says that a frame has been drawn.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from aiohttp import WSMsgType, web

from copycar import images
from copycar.cockpit.controls import Hands, Key
from copycar.core import Observation
from copycar.vehicles.network import Socket, parse

if TYPE_CHECKING:
    from copycar.cockpit.live import Cockpit

FRAMES_IN_FLIGHT = 3  # keeps 30 a second through a round trip of 100 ms
NEWS_S = 0.1  # the state goes after each order, and otherwise this often
ABANDONED_S = 2.0  # a controlling page that has said nothing for this long gives way to a new one
LONGEST_MESSAGE = 4096
HEARTBEAT_S = 10.0
REMEMBERED_PRESSES = 256


@dataclass(eq=False)
class Viewer:
    socket: Socket
    page: str  # the same after a reconnect
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    in_flight: list[float] = field(default_factory=list)  # when each frame not yet drawn reached us
    delay_s: float | None = None
    heard: float = field(default_factory=time.monotonic)
    news_due: bool = True
    attention: bool = False
    last_press: str | None = None


class Viewers:
    def __init__(self, cockpit: Cockpit) -> None:
        self.cockpit = cockpit
        self._all: set[Viewer] = set()
        self._anyone = asyncio.Event()
        self._controller: Viewer | None = None
        self._presses: deque[str] = deque(maxlen=REMEMBERED_PRESSES)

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
        """Wakes at the moment that the page's silence would be too long, for the loop may be busy then."""
        controls = self.cockpit.controls
        while await self._anyone.wait():
            controls.halt()
            for viewer in self._all:
                viewer.news_due = True
            self._wake_all()
            left_s = controls.silent_in_s
            await asyncio.sleep(min(NEWS_S, left_s + 0.001) if left_s >= 0 else NEWS_S)

    def _wake_all(self) -> None:
        for viewer in self._all:
            viewer.wake.set()

    async def _say_goodbye(self, app: web.Application) -> None:
        async def part(socket: Socket) -> None:
            await socket.tell(json.dumps({"fault": self.cockpit.fault}))
            await socket.close(message=b"finished")

        await asyncio.gather(*(part(viewer.socket) for viewer in self._all))

    async def _connect(self, request: web.Request) -> Socket:
        socket = Socket(request, LONGEST_MESSAGE, HEARTBEAT_S)
        await socket.prepare(request)
        viewer = Viewer(socket, request.query.get("page", ""))
        self._all.add(viewer)
        self._anyone.set()
        viewer.wake.set()
        if self._is_vacant() or (self._controller and viewer.page and self._controller.page == viewer.page):
            self._give_control(viewer)
        sending = asyncio.create_task(self._send(viewer))
        try:
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    with contextlib.suppress(ValueError, KeyError, TypeError):  # not an order that our page gives
                        self._receive(viewer, parse(message.data))
        finally:
            sending.cancel()
            self._all.discard(viewer)
            if not self._all:
                self._anyone.clear()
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

    def _receive(self, viewer: Viewer, order: Any) -> None:
        cockpit = self.cockpit
        match order:
            case {"seen": True} if viewer.in_flight:
                if len(viewer.in_flight) == FRAMES_IN_FLIGHT:  # one may be waiting for room
                    viewer.wake.set()
                viewer.delay_s = time.monotonic() - viewer.in_flight.pop(0)
        match order:
            case {"do": "attention", "on": bool(on)}:
                viewer.attention = on
            case {"do": "stop"}:  # anyone who sees trouble may
                cockpit.stop()
            case {"do": "take"} if self._may_take():
                viewer.heard = time.monotonic()
                self._give_control(viewer)
            case _ if viewer is not self._controller:
                return
            case {"do": "hands", "steer": steer, "throttle": throttle, "ramped": bool(ramped)}:
                cockpit.controls.hear(Hands(_number(steer, 1), _number(throttle, 1), ramped))
                viewer.heard = time.monotonic()
                return
            case {"do": "away"}:
                viewer.heard -= ABANDONED_S
                cockpit.controls.lose_page()
            case {"do": "judge", "id": str(press), "key": str(key), "time": seen_at} if cockpit.judged:
                if press not in self._presses:  # the page repeats a press until it hears that it arrived
                    cockpit.press(Key(key), _number(seen_at, math.inf))
                    self._presses.append(press)
                viewer.last_press = press
            case {"do": str(name)}:
                cockpit.orders[name](*order.get("with", ()))
        viewer.news_due = True
        viewer.wake.set()

    async def _send(self, viewer: Viewer) -> None:
        told: dict[str, Any] = {}
        shown = None
        while await viewer.wake.wait():
            viewer.wake.clear()
            if viewer.news_due:
                viewer.news_due, state = False, self._state(viewer)
                if news := {key: value for key, value in state.items() if key not in told or told[key] != value}:
                    told = state
                    await viewer.socket.tell(json.dumps(news))
            view = self.cockpit.view
            if view is not None and view is not shown and len(viewer.in_flight) < FRAMES_IN_FLIGHT:
                shown = view
                jpeg = await self._picture(view.observation, viewer.attention)
                header = json.dumps({**view.readings(), "delay": viewer.delay_s}).encode()
                viewer.in_flight.append(view.arrived)
                await viewer.socket.tell(len(header).to_bytes(2, "big") + header + jpeg)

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


def _number(value: Any, most: float) -> float | None:
    if value is not None and not (isinstance(value, float) and math.isfinite(value) and abs(value) <= most):
        raise ValueError("not a number within range")
    return value
