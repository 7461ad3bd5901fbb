"""A web server on a thread of its own, so that nothing a browser does can hold up the loop."""

from __future__ import annotations

import errno
from collections.abc import Callable
from pathlib import Path
from typing import Self

from aiohttp import web

from copycar.access import LOOPBACK, Access
from copycar.core import CopycarError
from copycar.vehicles.background import Background

USUAL_PORT = 8887
STATIC = Path(__file__).with_name("static")
# Not left to `mimetypes`, which on Windows may call a script plain text; a browser then refuses to run it.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Server:
    """Serves `page` at `/`, with whatever `add_routes` adds. Without a port, it takes the usual one or any free one."""

    def __init__(
        self, page: str, add_routes: Callable[[web.Application], None], host: str = LOOPBACK, port: int | None = None
    ) -> None:
        self.access = Access(host)
        self._page, self._add_routes, self._wanted_port = page, add_routes, port
        self._files = {path.name: path for path in STATIC.iterdir() if path.suffix in TYPES}

    @property
    def link(self) -> str:
        return self.access.link(self.port)

    def __enter__(self) -> Self:
        self._background = Background("page")
        self._runner = web.AppRunner(self.access.application(), access_log=None, shutdown_timeout=0.5)
        try:
            self._background.run(self._start())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._background.run(self._runner.cleanup())
        self._background.close()

    async def _start(self) -> None:
        app = self._runner.app
        app.router.add_get("/", self._file)
        app.router.add_get("/static/{name}", self._file)
        self._add_routes(app)
        await self._runner.setup()
        try:
            await self._listen()
        except (OSError, OverflowError) as error:
            raise CopycarError(
                f"The page cannot be served at {self.access.host} port {self._wanted_port or USUAL_PORT} ({error}). "
                "Choose another --port, or a --host that is this machine's: 0.0.0.0 for every network."
            ) from error
        self.port: int = self._runner.addresses[0][1]

    async def _listen(self) -> None:
        try:
            port = USUAL_PORT if self._wanted_port is None else self._wanted_port
            await web.TCPSite(self._runner, self.access.host, port).start()
        except OSError as error:
            if self._wanted_port is not None or error.errno != errno.EADDRINUSE:
                raise
            await web.TCPSite(self._runner, self.access.host, 0).start()

    async def _file(self, request: web.Request) -> web.Response:
        path = self._files.get(request.match_info.get("name", self._page))
        if path is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=TYPES[path.suffix], charset="utf-8")
