"""Every server here listens on loopback; the rules for a network are asked for by name."""

import asyncio

import pytest
from aiohttp import WSServerHandshakeError
from aiohttp.test_utils import TestClient, TestServer
from cockpit_rig import Toy

from copycar.access import Access, qr_code
from copycar.cockpit import Cockpit
from copycar.cockpit.viewers import Viewers


def visit(access, talk):
    async def run():
        app = access.application()
        Viewers(Cockpit(Toy())).add_routes(app)
        async with TestClient(TestServer(app)) as client:
            return await talk(client)

    return asyncio.run(run())


def lets_in(access, query="", **headers):
    async def connect(client):
        try:
            await (await client.ws_connect(f"/live{query}", headers=headers)).close()
        except WSServerHandshakeError as refusal:
            assert refusal.status == 403
            return False
        return True

    return visit(access, connect)


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({}, True),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, True),  # as through an SSH tunnel
        ({"Host": "[::1]:9000"}, True),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, False),
        ({"Origin": "http://elsewhere.example"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "elsewhere.example", "Origin": "http://elsewhere.example"}, False),
        ({"Host": "localhost.elsewhere.example"}, False),
    ],
)
def test_loopback_needs_no_token_but_checks_host_and_origin(headers, allowed):
    assert lets_in(Access(), **headers) == allowed


def test_a_network_needs_the_token():
    access = Access("0.0.0.0")
    token = f"?token={access.token}"
    assert access.link(8887).endswith(f":8887/{token}") and access.token != Access("0.0.0.0").token
    assert lets_in(access, token) and lets_in(access, Authorization=f"Bearer {access.token}")
    assert lets_in(access, token, Host="192.168.1.20:8887")
    assert not any(lets_in(access, query) for query in ("", "?token=", token[:-1], "?token=é"))
    assert not lets_in(access, token, Origin="http://elsewhere.example")
    assert not lets_in(access, token, Host="elsewhere.example")


def test_only_the_right_token_earns_a_cookie():
    access = Access("0.0.0.0")

    async def talk(client):
        refused = await client.get("/live?token=wrong")
        assert "Set-Cookie" not in refused.headers and access.token not in await refused.text()
        await client.get(f"/live?token={access.token}")
        return not (await client.ws_connect("/live")).closed

    assert visit(access, talk)


def test_a_qr_code_is_a_square_of_half_blocks():
    lines = qr_code(Access("0.0.0.0").link(8887)).splitlines()
    assert {len(line) for line in lines} == {2 * len(lines) - 1}
