"""A car that `copycar car serve` offers. All that keeps it safe runs on the car, and none of it here.

`GET /` gives the protocol's version and the spec. On the WebSocket `/drive`, requests are JSON. `reset` and `step`
are each answered by a line of JSON followed by a JPEG; the others by nothing; a fault by `{"error": ...}`.
"""

from __future__ import annotations

import asyncio
import json
import math
import queue
import threading
from contextlib import suppress
from dataclasses import astuple, replace
from typing import Any, Self

import aiohttp
from yarl import URL

from copycar import images
from copycar.core import Action, Camera, CopycarError, Driver, Feedback, Observation, Spec, Vehicle
from copycar.formats import MALFORMED, checked_spec
from copycar.vehicles import VehicleOptions
from copycar.vehicles.network import FASTEST, Background, parse

PROTOCOL = 1
HEARTBEAT_S = 6.0
ANSWER_S, OPENING_S = 10.0, 60.0
MAX_ANSWER_BYTES, MAX_OFFER_BYTES = 16 << 20, 64 << 10
MOST_UNREAD = 8
NONSENSE = "The car sent an answer that makes no sense, and was let go. Install the same copycar on it as here."


def create(name: str, options: VehicleOptions) -> RemoteCar:
    return RemoteCar(name)


def pack(header: dict[str, Any], jpeg: bytes = b"") -> bytes:
    return json.dumps(header).encode() + b"\n" + jpeg


def pack_feedback(number: float, feedback: Feedback, sticks: Action | None, armed: bool) -> bytes:
    seen = feedback.observation
    header = {"number": number, "time": seen.time, "speed": seen.speed, "resumed": seen.resumed}
    actions = {"applied": feedback.applied and astuple(feedback.applied), "sticks": sticks and astuple(sticks)}
    return pack({**header, **actions, "armed": armed}, seen.jpeg or images.encode(seen.image))


def unpack_action(pair: Any) -> Action | None:
    """None for anything but two numbers within range: one that had to be clamped was never meant."""
    match pair:
        case [float(steer), float(throttle)] if abs(steer) <= 1 and abs(throttle) <= 1:
            return Action(steer, throttle)
    return None


def unpack_feedback(header: Any, jpeg: bytes, camera: Camera) -> tuple[Feedback, Action | None, bool]:
    """What `pack_feedback` was given. Raises ValueError for what it cannot have made."""
    match header:
        case {
            "time": float(time),
            "speed": float() | None as speed,
            "resumed": bool(resumed),
            "armed": bool(armed),
        } if (
            math.isfinite(time)
            and abs(speed or 0) < FASTEST
            and all(header.get(key) is None or unpack_action(header[key]) for key in ("applied", "sticks"))
            and images.size_of(jpeg) == (camera.width, camera.height)
        ):
            seen = Observation(images.decode(jpeg), time, speed, resumed=resumed, jpeg=jpeg)
            applied, sticks = (unpack_action(header.get(key)) for key in ("applied", "sticks"))
            return Feedback(seen, applied=applied), sticks, armed
    raise ValueError("not a car's answer")


class RemoteGamepad(Driver):
    """The gamepad on the car, as it was when the latest frame was taken."""

    sticks: Action | None = None

    def act(self, observation: Observation) -> Action | None:
        return self.sticks


class RemoteCar(Vehicle):
    def __init__(self, link: str) -> None:
        try:
            url = URL(link.strip())
            self._url = url.origin().with_scheme("http")
        except ValueError as error:
            raise CopycarError("That is not a whole link. Give the one that `copycar car serve` prints.") from error
        self._headers = {"Authorization": f"Bearer {url.query.get('token', '').encode('unicode_escape').decode()}"}
        self._open = self.armed = False
        self._number = self._answered = 0
        self._arming = threading.Lock()
        self._arming_sent_after = 0  # the request of that number, whose answer is therefore out of date
        background = Background("remote")
        try:
            self.spec = background.run(self._fetch_spec())
        finally:
            background.close()

    def __enter__(self) -> Self:
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._requests: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self._fault: str | None = None
        self._background = Background("remote")
        self._talking = asyncio.run_coroutine_threadsafe(self._talk(), self._background.loop)
        self._open = True
        try:
            self.gamepad = RemoteGamepad() if self._receive(OPENING_S)[0].get("gamepad") else None
        except BaseException:
            self.close()
            raise
        return self

    def reset(self, seed: int | None = None) -> Feedback:
        return self._ask({"do": "reset"})

    def step(self, action: Action) -> Feedback:
        return self._ask({"do": "step", "action": astuple(action)})

    def stop(self) -> None:
        self._send({"do": "stop"})

    def arm(self) -> None:
        self._set_armed(True)

    def disarm(self) -> None:
        self._set_armed(False)

    def close(self) -> None:
        if self._open:
            self.armed = False
            self._send(None)
            self._open, self._fault = False, "The car is closed. Use it inside its `with` block."
            with suppress(TimeoutError):
                self._talking.result(2.0)
            self._background.close()

    def _set_armed(self, armed: bool) -> None:
        with self._arming:
            self.armed, self._arming_sent_after = armed, self._number
            self._send({"do": "arm" if armed else "disarm"})

    def _send(self, request: dict[str, Any] | None) -> None:
        if self._open and not self._fault:
            with suppress(RuntimeError):  # another thread has just closed the loop
                self._background.loop.call_soon_threadsafe(self._requests.put_nowait, request)

    def _ask(self, request: dict[str, Any]) -> Feedback:
        with self._arming:
            self._number += 1
            self._send({**request, "number": self._number})
        header, jpeg = self._receive(ANSWER_S)
        for broken_off in range(self._answered + 1, self._number):  # by Ctrl-C
            if header.get("number") == broken_off:
                header, jpeg = self._receive(ANSWER_S)
        try:
            if header.get("number") != self._number:
                raise ValueError("not the answer that was asked for")
            feedback, sticks, armed = unpack_feedback(header, jpeg, self.spec.camera)
        except ValueError as error:
            raise self._give_up(NONSENSE) from error
        self._answered = self._number
        with self._arming:
            if self._number > self._arming_sent_after:
                self.armed = armed
        if isinstance(self.gamepad, RemoteGamepad):
            self.gamepad.sticks = sticks
        return feedback

    def _receive(self, patience_s: float) -> tuple[dict[str, Any], bytes]:
        if self._fault:
            raise CopycarError(self._fault)
        try:
            line, _, jpeg = self._answers.get(timeout=patience_s).partition(b"\n")
        except queue.Empty:
            raise self._give_up(self._lost()) from None
        match parse(line):
            case {"error": str(why)} if why:
                raise self._give_up(why)
            case dict(header):
                return header, jpeg
        raise self._give_up(NONSENSE)

    def _give_up(self, why: str) -> CopycarError:
        self._send(None)  # the car stops when its client goes
        self._fault = why
        return CopycarError(why)

    def _lost(self) -> str:
        return f"The link to the car at {self._url} was lost, and it stops by itself. Check the Wi-Fi and start again."

    async def _fetch_spec(self) -> Spec:
        patience = aiohttp.ClientTimeout(ANSWER_S)
        try:
            async with (
                aiohttp.ClientSession(headers=self._headers, timeout=patience, auto_decompress=False) as session,
                session.get(self._url, allow_redirects=False) as response,
            ):
                if (response.content_length or math.inf) > MAX_OFFER_BYTES:
                    raise ValueError("too long for a car's description")
                if response.status == 403:
                    raise CopycarError(f"The car at {self._url} refused us. {await response.text()}")
                offer = await response.json()
            if offer["protocol"] != PROTOCOL:
                raise CopycarError(
                    f"The car speaks protocol {offer['protocol']}, and this copycar {PROTOCOL}. "
                    "Install the same version on both."
                )
            # Whatever it says, a car starts disarmed and is stopped as a real one.
            return replace(checked_spec(offer["spec"]), physical=True, real_time=True)
        except (aiohttp.ClientError, TimeoutError, *MALFORMED) as error:
            raise CopycarError(
                f"No car answers at {self._url}. Run `copycar car serve` on it, be on the same network, "
                "and give the link that it prints."
            ) from error

    async def _talk(self) -> None:
        why = self._lost()
        try:
            async with (
                aiohttp.ClientSession(headers=self._headers) as session,
                session.ws_connect(
                    self._url / "drive", heartbeat=HEARTBEAT_S, max_msg_size=MAX_ANSWER_BYTES
                ) as websocket,
            ):
                speaking = asyncio.create_task(self._speak(websocket))
                async for message in websocket:
                    if message.type is not aiohttp.WSMsgType.BINARY or self._answers.qsize() > MOST_UNREAD:
                        why = why if message.type is aiohttp.WSMsgType.ERROR else NONSENSE
                        break
                    self._answers.put(message.data)
                if not self._open:
                    await speaking
        except aiohttp.WSServerHandshakeError as error:
            why = "Someone else is driving the car. End their run first." if error.status == 409 else why
        except (aiohttp.ClientError, OSError):
            pass
        finally:
            self._answers.put(pack({"error": why}))

    async def _speak(self, websocket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(aiohttp.ClientError, OSError):
            while request := await self._requests.get():
                await websocket.send_json(request)
            await websocket.close()
