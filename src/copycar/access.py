"""Who may reach a server of ours: anyone at this machine, and from a network only those who hold the link."""

from __future__ import annotations

import hmac
import io
import ipaddress
import secrets
import socket

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

LOOPBACK = "127.0.0.1"
EVERY_NETWORK = {"", "0.0.0.0", "::"}
MAX_BODY_BYTES = 4096
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the link holds the token
    "X-Content-Type-Options": "nosniff",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Access:
    """The rules for a server that listens on `host`. Anywhere but on loopback, it makes a token if given none.

    A client gives the token as `?token=` or as `Authorization: Bearer`; a browser then keeps it as a cookie.
    """

    def __init__(self, host: str = LOOPBACK, token: str | None = None) -> None:
        self.host = host
        self.token = token or (None if is_loopback(host) else secrets.token_urlsafe(16))

    def application(self) -> web.Application:
        """An empty aiohttp application, every route of which will be guarded."""

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            if refusal := self._refusal(request):
                raise web.HTTPForbidden(text=refusal)
            return await handler(request)

        app = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
        app.on_response_prepare.append(self._add_headers)
        return app

    def links(self, port: int) -> list[str]:
        """The addresses to open, with the token, likeliest first."""
        hosts = _own_addresses() if self.host in EVERY_NETWORK else [self.host]
        query = {"token": self.token} if self.token else {}
        return [str(URL.build(scheme="http", host=host, port=port, path="/", query=query)) for host in hosts]

    def link(self, port: int) -> str:
        return self.links(port)[0]

    def _refusal(self, request: web.Request) -> str | None:
        host = request.headers.get("Host", "")
        if not self._is_own_name(host):
            return "That is not this machine's address. Open the link that copycar printed."
        # Programs send no Origin. A browser always does for a WebSocket or a write, and a page cannot change it.
        own_origin = f"http://{host}".lower()
        if request.headers.get("Origin", own_origin).lower() != own_origin:
            return "A page from somewhere else may not use this server."
        if self.token and not self._has_token(request):
            return "The token is missing or out of date. Open the whole link that copycar printed."
        return None

    def _is_own_name(self, host: str) -> bool:
        """A stranger's name can be made to resolve to this machine, which would make their page same-origin."""
        try:
            name = (URL(f"http://{host}").host or "").lower()
        except ValueError:
            return False
        if is_loopback(self.host) or is_loopback(name):
            return is_loopback(name)
        machine = socket.gethostname().lower()
        short = machine.partition(".")[0]
        return _address(name) is not None or name in {self.host.lower(), machine, short, f"{short}.local"}

    def _has_token(self, request: web.Request) -> bool:
        offers = (
            request.query.get("token", ""),
            request.headers.get("Authorization", "").removeprefix("Bearer "),
            request.cookies.get(_cookie_name(request), ""),
        )
        return any(offer.isascii() and hmac.compare_digest(offer, self.token or "") for offer in offers)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")  # the next run may serve other things at this port
        if self.token and "token" in request.query and self._refusal(request) is None:
            response.headers.add("Set-Cookie", f"{_cookie_name(request)}={self.token}; HttpOnly; SameSite=Strict")


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies among a host's ports, and two of our servers may be open at once."""
    return f"copycar-{request.url.port}"


def _own_addresses() -> list[str]:
    import ifaddr

    found = {ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)}
    reachable = [ip for ip in found if not is_loopback(ip) and not ip.startswith("169.254.")]
    # Home Wi-Fi is nearly always 192.168, and 172 nearly always a container's bridge.
    return sorted(reachable, key=lambda ip: (not ip.startswith("192.168."), ip.startswith("172."), ip)) or [LOOPBACK]


def qr_code(link: str) -> str:
    """A link as lines of text, for a phone to scan from a terminal."""
    import segno

    drawing = io.StringIO()
    segno.make_qr(link).terminal(drawing, compact=True, border=2)
    return drawing.getvalue()
