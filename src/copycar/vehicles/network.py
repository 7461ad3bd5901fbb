"""What our servers and clients share: a thread for the sockets, and a WebSocket that no peer can hold up."""

from __future__ import annotations

import asyncio
import errno
import json
import logging
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError

from copycar.core import CopycarError

Result = TypeVar("Result")

STALLED_S = 5.0
GOODBYE_S = 1.0
FASTEST = 1000.0  # m/s; a peer that reports more is talking nonsense

# aiohttp prints a traceback for each request that is malformed or broken off, which is no fault of ours.
log = logging.getLogger(__name__)
log.addFilter(
    lambda record: not isinstance((record.exc_info or (None, None))[1], HttpProcessingError | ConnectionError)
)


def parse(text: str | bytes) -> Any:
    """JSON in which every number is a float, so that one pattern matches any. None if it is not JSON."""
    try:
        return json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return None


class Background:
    """An event loop in its own thread, so that a socket is served while the driver thinks."""

    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name=name, daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Waits for the result. Ctrl-C cancels the work."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self.run(_cancel_other_tasks())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


async def _cancel_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


class Listener(Background):
    """Serves `app` until closed, on the first of `ports` that is free. `if_taken` is the remedy should none be."""

    def __init__(self, app: web.Application, host: str, ports: list[int], if_taken: str) -> None:
        super().__init__("listener")
        self._runner = web.AppRunner(app, logger=log, access_log=None, shutdown_timeout=0.2)
        try:
            self.port = self.run(self._listen(host, ports, if_taken))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.run(self._leave())
        super().close()

    async def _leave(self) -> None:
        """Stops listening before the goodbyes, or a peer that reconnects at once is accepted and never answered."""
        if sites := self._runner.sites:
            for site in sites:
                await site.stop()
            await self._runner.app.shutdown()  # `cleanup` does too, but is deaf by then to a peer's own goodbye
        await self._runner.cleanup()

    async def _listen(self, host: str, ports: list[int], if_taken: str) -> int:
        await self._runner.setup()
        for port in ports:
            try:
                await web.TCPSite(self._runner, host, port).start()
            except (OSError, OverflowError, UnicodeError) as error:
                if getattr(error, "errno", None) != errno.EADDRINUSE:
                    raise CopycarError(
                        f"Cannot listen on {host} port {port} ({error}). A --port is from 1024 to 65535, and a --host "
                        "is an address of this machine, or 0.0.0.0 for all of them."
                    ) from error
            else:
                return self._runner.addresses[0][1]
        raise CopycarError(f"Another program is using port {ports[0]}. {if_taken}")


class Socket(web.WebSocketResponse):
    """A server's end. A peer that stops reading is dropped, where aiohttp would wait for it for ever."""

    def __init__(self, request: web.Request, longest_message: int, heartbeat_s: float | None = None) -> None:
        super().__init__(compress=False, max_msg_size=longest_message, heartbeat=heartbeat_s)
        self._wire = request.transport

    async def tell(self, message: str | bytes) -> None:
        """Never raises: the peer's going is noticed where we listen."""
        try:
            async with asyncio.timeout(STALLED_S):
                await (self.send_str(message) if isinstance(message, str) else self.send_bytes(message))
        except OSError:
            self.drop()

    async def close(self, **how: Any) -> bool:
        try:
            async with asyncio.timeout(GOODBYE_S):
                return await super().close(**how)
        except TimeoutError:
            self.drop()
            return True

    def drop(self) -> None:
        if self._wire:
            self._wire.abort()
