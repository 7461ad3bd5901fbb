import asyncio
import json
from dataclasses import replace

import aiohttp
import pytest
from stand_ins import free_port
from stand_ins.boards import LegoCar
from stand_ins.rigs import LEGO, drive_until, on_bench, served
from yarl import URL

from copycar import Action, CopycarError, open_vehicle
from copycar.vehicles import remote
from copycar.vehicles.car.config import GamepadConfig
from copycar.vehicles.car.vehicle import Car, describe


def test_a_laptop_drives_with_the_cars_own_rules(tmp_path):
    config = replace(LEGO, gamepad=GamepadConfig())
    with on_bench(LegoCar(), tmp_path) as bench, served(lambda: Car(config)) as link:
        with open_vehicle(link) as car:
            assert car.spec == describe(config)
            assert car.reset().observation.jpeg
            assert car.step(Action(0, 1)).applied == Action()
            assert not car.armed and bench.changes == []
            with pytest.raises(CopycarError, match="Someone else"):
                open_vehicle(link).__enter__()

            car.arm()
            drive_until(car, Action(0, 1), lambda: bench.car.driven)
            assert car.armed
            bench.push(0, 1)
            drive_until(car, Action(0, 1), lambda: car.gamepad.act(None) == Action(1, 0))
            bench.press(1)
            drive_until(car, Action(0, 1), lambda: not car.armed)
            assert not bench.car.driven
            car.arm()
            drive_until(car, Action(0, 1), lambda: bench.car.driven)

        with open_vehicle(link) as car:
            car.reset()
            assert car.step(Action(0, 1)).applied == Action()  # the last client's arming is gone
            bench.car.volts = 6.0
            with pytest.raises(CopycarError, match="battery is low"):
                car.step(Action(0, 1))


def test_strangers_and_nonsense_move_nothing(tmp_path):
    async def misbehave(link):
        drive = link.with_path("/drive")
        async with aiohttp.ClientSession() as session:
            for url, headers in [
                (drive, {}),
                (drive.with_query(token="guess"), {}),
                (drive.with_query(link.query), {"Origin": "http://elsewhere.test"}),
                (drive.with_query(link.query), {"Host": "elsewhere.test"}),
            ]:
                with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                    await session.ws_connect(url, headers=headers)
            async with session.ws_connect(drive.with_query(link.query)) as websocket:
                await websocket.receive_bytes()
                await websocket.send_json({"do": "arm"})
                await websocket.send_json({"do": "reset", "number": 1})
                await websocket.receive_bytes()
                await websocket.send_json({"do": "step", "number": 2, "action": [0, 1e300]})
                assert "understand" in json.loads(await websocket.receive_bytes())["error"]

    with on_bench(LegoCar(), tmp_path) as bench, served(lambda: Car(LEGO)) as link:
        asyncio.run(misbehave(URL(link)))
        assert bench.changes == []


def test_mistakes_are_named_without_showing_the_token(monkeypatch):
    with served(lambda: Car(LEGO)) as link:
        with pytest.raises(CopycarError, match="token is missing or out of date"):
            open_vehicle(link[:-1])
        monkeypatch.setattr("copycar.vehicles.car.server.PROTOCOL", remote.PROTOCOL + 1)
        with pytest.raises(CopycarError, match="same version"):
            open_vehicle(link)
    with pytest.raises(CopycarError, match="No car answers") as refusal:
        open_vehicle(f"http://127.0.0.1:{free_port()}/?token=secret")
    assert "secret" not in str(refusal.value)
    with pytest.raises(CopycarError, match="whole link"):
        open_vehicle("http:")
