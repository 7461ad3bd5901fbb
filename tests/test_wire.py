"""Whatever comes down a wire, nothing crashes or hangs, the car does not move, and no wrong number is kept."""

import base64
import json
import logging
import math
import socket
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import made_up
import numpy as np
import pytest
from aiohttp import web
from cockpit_rig import Toy, running
from hypothesis import example, given
from hypothesis import strategies as st
from stand_ins import PATIENCE_S, wait_until
from stand_ins.donkey import DonkeySimulator
from stand_ins.rigs import served
from stand_ins.udacity import Road, UdacitySimulator
from stand_ins.websocket import WebSocket

from copycar import Action, CopycarError, Recorder, images, open_vehicle, read
from copycar.cockpit import Cockpit
from copycar.cockpit.review import Review
from copycar.vehicles import donkey, network
from copycar.vehicles.udacity import UdacityVehicle

ODD_NUMBERS = ["NaN", "Infinity", "-Infinity", "1e999", "1e300", "-1e300", "9" * 400, "12345", "0,5,5", "1.2.3", "0x1"]
NOT_NUMBERS = [
    "true",
    '""',
    '"NaN"',
    '"1e5"',
    '"1x5"',
    '"\\u0661"',
    '"\\ud800"',
    "[]",
    "{}",
    "[" * 990,
    "[" * 9 + "]" * 9,
]
odd = st.sampled_from(ODD_NUMBERS + NOT_NUMBERS)
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
).map(json.dumps)


def spoilt(message, values=odd, keys=None):
    """Its JSON with one value replaced, or cut short; or something else altogether."""
    whole = json.dumps(message)
    swapped = st.builds(
        lambda key, value: json.dumps({**message, key: "@"}).replace('"@"', value),
        st.sampled_from(keys or list(message)),
        values,
    )
    cut = st.integers(0, len(whole) - 1).map(lambda end: whole[:end])
    return st.integers(0, 5).flatmap(lambda dice: {0: cut, 1: anything | st.text()}.get(dice, swapped))


def picture(width, height):
    return images.encode(np.full((height, width, 3), 99, np.uint8))


def as_text(jpeg):
    return base64.b64encode(jpeg).decode()


def bad_pictures(width, height):
    return st.sampled_from([picture(width * 2, height * 2), picture(1, 1), picture(width, height)[:200], b""])


@pytest.fixture(autouse=True)
def no_tracebacks(caplog):
    """aiohttp and asyncio log what a handler raises, and carry on."""
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(network, "STALLED_S", 0.2)


def never_reads(peer, message):
    """Talks until it is dropped."""
    with peer, pytest.raises(ConnectionError):
        wait_until(lambda: [peer.send(message) for _ in range(5)] and False)


class Noisy(Toy):
    """Its frames fill a socket's buffers quickly."""

    JPEG = bytes(1 << 20)

    def _feedback(self, resumed):
        feedback = super()._feedback(resumed)
        return replace(feedback, observation=replace(feedback.observation, jpeg=self.JPEG))


def test_udacitys_telemetry():
    good = {"steering_angle": "0", "throttle": "0", "speed": "2", "image": as_text(picture(320, 160))}
    frames = bad_pictures(320, 160).map(lambda jpeg: json.dumps(as_text(jpeg)))

    @given(spoilt(good, odd | anything) | spoilt(good, frames, ["image"]))
    def check(text):
        car.step(Action())
        simulator.instead.append(f'42["telemetry",{text}]')
        seen = car.step(Action(0.25, 0)).observation
        assert seen.image.shape == (160, 320, 3) and abs(seen.speed) < 450
        car.step(Action(0.5, 0))
        assert simulator.commands[-1] == (0.5, 0) and not simulator.stalled

    with UdacityVehicle(port=0) as car, UdacitySimulator(car.port, Road(picture(320, 160)), "fr") as simulator:
        simulator.instead.append('42["telemetry",{"speed":"1e5"}]')  # before it has shown its decimal mark
        car.reset()
        check()
        assert simulator.connections == 1 and not any(throttle for _, throttle in simulator.commands)


def test_an_endless_message_or_a_deaf_simulator_does_not_hold_up_udacitys_port(impatient, caplog):
    with UdacityVehicle(port=0) as car:
        link = f"ws://127.0.0.1:{car.port}/"
        never_reads(WebSocket(link, "/socket.io/"), "4" * (5 << 20))
        assert "Skipping" in caplog.text
        never_reads(WebSocket(link, "/socket.io/"), "2" * (1 << 18))
        with UdacitySimulator(car.port, Road(picture(320, 160))):
            assert car.reset().observation.speed == 0


def test_donkeycars_stream(monkeypatch):
    good = {"msg_type": "telemetry", "image": as_text(picture(32, 24)), "speed": 1.0, "cte": 0.5, "pos_x": 1.0}
    scenes = {"msg_type": "scene_names", "scene_names": []}
    frames = bad_pictures(32, 24).map(lambda jpeg: json.dumps(as_text(jpeg)))

    @given(spoilt(good) | spoilt(good, frames, ["image"]) | spoilt(scenes))
    @example(json.dumps({**good, "hit": None}))
    @example("7" * 10_000)
    def check(text):
        simulator.send_raw(text.encode() + b"\n")
        timer = threading.Timer(0.01, simulator.send_raw, [json.dumps({**good, "pos_z": 7}).encode() + b"\n"])
        timer.start()
        while (feedback := car.step(Action())).truth.y != 7:
            assert feedback.observation.image.shape == (24, 32, 3) and feedback.end is None
            assert abs(feedback.observation.speed or 0) < 1000 and math.isfinite(feedback.truth.x or 0)
        assert math.isfinite(feedback.truth.distance_m)

    monkeypatch.setattr(donkey, "MAX_LINE_BYTES", 4000)
    with DonkeySimulator(picture(32, 24), in_scene=True) as simulator, open_vehicle(simulator.name) as car:
        simulator.paused = True
        check()
        assert not any(throttle for _, throttle, _ in simulator.controls)


def test_a_donkey_simulator_that_never_reads_ends_the_run():
    with DonkeySimulator(picture(32, 24), in_scene=True) as simulator, open_vehicle(simulator.name) as car:
        simulator.listening.clear()
        with pytest.raises(CopycarError, match="stopped reading"):
            wait_until(lambda: [car.stop() for _ in range(20_000)] and not car.step(Action()))


def test_requests_to_a_served_car():
    step = {"do": "step", "number": 1, "action": [0, 1]}
    pairs = odd.map(lambda value: f"[{value}, 1]") | odd.map(lambda value: f"[0, {value}]")

    @given(spoilt(step, odd, ["do", "action"]) | spoilt(step, pairs, ["action"]) | st.binary())
    @example("[" * 1020)
    @example(json.dumps(step) + " " * 2000)
    def check(message):
        with wait_until(lambda: connect(link)) as client, pytest.raises((EOFError, ConnectionError)):
            client.receive()
            client.send('{"do": "arm"}')
            client.send(message)
            assert b"understand" in client.receive()
            client.receive()

    car = Toy(physical=True)
    with served(lambda: car) as link:
        check()
        assert not car.actions
        with wait_until(lambda: connect(link)) as client:
            client.receive()
            client.send(json.dumps(step))
            assert b'"speed": 1.0' in client.receive()


def connect(link):
    with suppress(EOFError):  # the client before may not quite have gone
        return WebSocket(link, "/drive", PATIENCE_S)


@pytest.mark.parametrize("most_waiting", [100, math.inf])
def test_a_client_that_never_reads_loses_the_car(impatient, monkeypatch, most_waiting):
    monkeypatch.setattr("copycar.vehicles.car.server.MOST_WAITING", most_waiting)
    with served(Noisy) as link:
        never_reads(connect(link), '{"do": "reset", "number": 1}')
        with wait_until(lambda: connect(link)) as client:
            assert b"gamepad" in client.receive()


@contextmanager
def false_car(says):
    """Describes itself as `says["offer"]`, and answers every request with `says["answers"]`."""

    async def offer(request):
        return web.Response(text=says["offer"], content_type="application/json")

    async def drive(request):
        await (websocket := web.WebSocketResponse()).prepare(request)
        await websocket.send_bytes(b'{"gamepad": true}\n')
        with suppress(ConnectionError):
            async for _ in websocket:
                for answer in says["answers"]:
                    await websocket.send_bytes(answer)
        return websocket

    app = web.Application()
    app.add_routes([web.get("/", offer), web.get("/drive", drive)])
    with closing(network.Listener(app, "127.0.0.1", [0], "")) as listener:
        yield f"http://127.0.0.1:{listener.port}/"


def test_a_served_cars_answers():
    good = {"number": 1, "time": 5.0, "speed": 0.5, "resumed": True, "applied": None, "sticks": [0.5, 0], "armed": True}
    jpeg, head = picture(64, 32), json.dumps(good).encode() + b"\n"
    numbers = st.sampled_from(ODD_NUMBERS[:4] + NOT_NUMBERS[1:])
    headers = spoilt(good, numbers) | spoilt(good, odd.map("[{}, 0]".format), ["sticks", "applied"])

    @given(
        headers.map(lambda text: [text.encode() + b"\n" + jpeg]) | bad_pictures(64, 32).map(lambda bad: [head + bad])
    )
    @example([head.replace(b"0.5,", b"1e300,", 1) + jpeg])
    @example([head.replace(b"1,", b"0,", 1) + jpeg] * 50)
    @example([head + bytes(17 << 20)])
    def check(answers):
        says["answers"] = answers
        with open_vehicle(link) as car, pytest.raises(CopycarError, match=r"no sense|was lost"):
            car.reset()
        assert car.gamepad.act(None) is None

    says = {"offer": json.dumps({"protocol": 1, "spec": Toy().spec.to_dict()}), "answers": [head + jpeg]}
    with false_car(says) as link:
        with open_vehicle(link) as car:
            assert car.reset().observation.speed == 0.5 and car.gamepad.act(None) == Action(0.5, 0)
        check()


def test_a_served_cars_description():
    spec = Toy().spec.to_dict()
    wrong = st.sampled_from(ODD_NUMBERS[:4] + NOT_NUMBERS[7:])
    cameras = spoilt(spec["camera"], wrong, ["width", "height", "focal_px"])

    @given(
        spoilt(spec, wrong, ["camera", "rate_hz", "wheelbase_m", "cruise_speed", "cruise_throttle"])
        | spoilt(spec, cameras, ["camera"])
    )
    @example(json.dumps(spec) + " " * 70_000)
    @example(json.dumps({**spec, "rate_hz": 0}))
    def check(text):
        says["offer"] = f'{{"protocol": 1, "spec": {text}}}'
        with pytest.raises(CopycarError, match="No car answers"):
            open_vehicle(link)

    with false_car(says := {}) as link:
        check()


def test_orders_from_the_cockpits_page(tmp_path, monkeypatch):
    hands = {"do": "hands", "steer": 1, "throttle": 1, "ramped": False}
    press = {"do": "judge", "key": "failed", "time": 0, "id": "a"}
    named = [{"do": name, "with": ["left"]} for name in ("command", "mode")]

    @given(
        spoilt(hands, keys=["do", "steer", "throttle"])
        | spoilt(press, st.sampled_from(ODD_NUMBERS[:4] + NOT_NUMBERS), ["do", "key", "time"])
        | st.one_of(spoilt(order, odd | odd.map("[{}]".format)) for order in named)
        | st.binary()
    )
    @example("[" * 4000)
    def check(message):
        page.send(message)

    monkeypatch.setattr("copycar.cockpit.controls.SILENCE_S", 600)
    car = Toy(paced=True)
    with Recorder(tmp_path / "run.drive", car.spec) as recorder:
        cockpit = Cockpit(car, recorder=recorder, judged=True)
        with running(cockpit) as (link, steps), WebSocket(link, "/live", PATIENCE_S) as page:
            check()
            page.send('{"do": "command", "with": ["left"]}')
            wait_until(lambda: steps and steps[-1].observation.command)
            assert not cockpit.presses() and set(car.actions) == {Action()}
            page.send(json.dumps({**press, "time": 1e300}))
            assert 0 < wait_until(cockpit.presses)[0].time <= car.time
            never_reads(page, " " * 5000)
    assert all(step.label is None for step in steps)


def test_a_page_that_never_reads_slows_neither_the_car_nor_the_end(impatient):
    with running(Cockpit(Noisy(paced=True), lambda frame: 0.0)) as (link, steps):
        never_reads(WebSocket(link, "/live"), '{"seen": true}')
        before = len(steps)
        wait_until(lambda: len(steps) > before)


def test_requests_to_the_review_page(tmp_path):
    def status(method, path, body=b"", **headers):
        with closing(HTTPConnection("127.0.0.1", server.port, PATIENCE_S)) as connection:
            connection.request(method, path, body, headers)
            return connection.getresponse().status

    edit = {"kind": "exclude", "first": 0, "last": 2, "command": 0}
    printable = st.text(st.characters(min_codepoint=33, max_codepoint=126), max_size=20)

    @given(spoilt(edit, odd | st.sampled_from(["0.5", "-1", '"1"', "null"])).map(str.encode) | st.binary())
    @example(b"[" * 4000)
    @example(json.dumps(edit).encode() + b" " * 5000)
    def edits(body):
        assert status("POST", "/edits", body) in (400, 413)

    @given(
        st.sampled_from(["/frame/", "/column/", "/static/", "/static/../", "/?token="]), printable | odd.map(str.strip)
    )
    @example("/static/", "..%2Fserver.py")
    def paths(route, rest):
        assert status("GET", route + rest) in ((200, 400, 404) if route in ("/frame/", "/?token=") else (400, 404))

    @given(
        st.sampled_from(["Host", "Origin", "Cookie", "Content-Length"]), printable | printable.map("[::1]:{}".format)
    )
    def headers(name, value):
        assert status("GET", "/recording", **{name: value}) in (200, 400, 403)

    with Recorder(tmp_path / "run.drive", made_up.SPEC) as recorder:
        for number in range(3):
            recorder.append(made_up.step(number))
    with Review(recorder.path).serve(port=0) as server:
        edits(), paths(), headers()
        for rubbish in (b"\x16\x03\x01 a browser that tries https", b"GET /" + b"a" * 20_000, b"GET / HTTP/9\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", urlsplit(server.link).port), PATIENCE_S) as peer:
                peer.sendall(rubbish)
                assert b" 400 " in peer.recv(100)
        assert not read(recorder.path).excluded.any()
        assert status("POST", "/edits", json.dumps(edit)) == 200
    assert read(recorder.path).excluded.all()
