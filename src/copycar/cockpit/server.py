"""A web server on a thread of its own, so that nothing a browser does can hold up the loop."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Self

from aiohttp import web

from copycar.access import LOOPBACK, Access
from copycar.vehicles.network import Listener

USUAL_PORT = 8887
STATIC = Path(__file__).with_name("static")
# Not left to `mimetypes`, which on Windows may call a script plain text; a browser then refuses to run it.
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Server:
    """Serves `page`, which names a body, a style sheet and a script in STATIC, with whatever `add_routes` adds.

    Without a port, it takes the usual one or any free one.
    """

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
        app = self.access.application()
        app.router.add_get("/", self._get_page)
        app.router.add_get("/static/{name}", self._get_file)
        self._add_routes(app)
        ports = [USUAL_PORT, 0] if self._wanted_port is None else [self._wanted_port]
        self._listener = Listener(app, self.access.host, ports, "Choose another --port, or leave it out.")
        self.port = self._listener.port
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.close()

    async def _get_page(self, request: web.Request) -> web.Response:
        frame, body = ((STATIC / f"{name}.html").read_text("utf-8") for name in ("page", self._page))
        return web.Response(text=frame.format(page=self._page, body=body), content_type="text/html")

    async def _get_file(self, request: web.Request) -> web.Response:
        path = self._files.get(request.match_info["name"])
        if path is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=TYPES[path.suffix], charset="utf-8")
