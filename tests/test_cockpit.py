"""The cockpit's rules, without a browser."""

import asyncio
import json
from itertools import islice

import aiohttp
import pytest
from cockpit_rig import Toy, running, until
from hypothesis import given
from hypothesis import strategies as st
from stand_ins.websocket import WebSocket

from copycar.cockpit import Cockpit, Key, Mode
from copycar.cockpit.controls import Controls, Halt, Hands
from copycar.cockpit.person import ramp
from copycar.cockpit.units import parse_speed
from copycar.cockpit.viewers import FRAMES_IN_FLIGHT
from copycar.core import MPH, UDACITY, Action, CopycarError, Driver
from copycar.recordings import Recorder, read


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


class Sticks(Driver):
    action = None

    def act(self, observation):
        return self.action


def frozen(cockpit):
    """So that the page never seems silent, however slow the machine."""
    cockpit.controls._clock = Clock()
    return cockpit


@pytest.mark.parametrize(
    ("physical", "mode", "hands", "while_silent", "once_back"),
    [
        (False, Mode.AUTO, Hands(), None, None),
        (False, Mode.AUTO, Hands(steer=1), Halt.UNATTENDED, None),
        (False, Mode.STEER, Hands(), Halt.UNATTENDED, None),
        (False, Mode.MANUAL, Hands(throttle=1), Halt.UNATTENDED, None),
        (True, Mode.MANUAL, Hands(throttle=1), Halt.UNATTENDED, None),
        (True, Mode.AUTO, Hands(), Halt.LOST, Halt.LOST),
    ],
)
def test_200_ms_of_silence(physical, mode, hands, while_silent, once_back):
    car, clock = Toy(physical), Clock()
    controls = Controls(car, mode, clock)
    controls.hear(hands)
    controls.release()
    clock.now = 0.19
    assert controls.halt() is None
    stops = car.stops
    clock.now = 0.21
    assert controls.halt() is while_silent
    assert (car.stops > stops) == bool(while_silent), "the wheels stop without waiting for the loop"
    controls.hear(hands)
    assert controls.halt() is once_back


def test_a_gamepad_on_the_car_arms_teaches_and_stops_with_no_page():
    car = Toy(physical=True)
    car.gamepad = Sticks()
    cockpit = Cockpit(car, lambda frame: 0.5)
    steps = cockpit.run()
    assert next(steps).applied == Action()
    car.arm()
    assert next(steps).applied.throttle > 0
    car.gamepad.action = Action(-0.3, 0.4)
    step = next(steps)
    assert step.label == step.applied == Action(-0.3, 0.4) and step.proposed.steer == 0.5
    for stop in (car.disarm, cockpit.stop):
        stop()
        step = next(steps)
        assert step.applied == Action() and step.label is None and not car.armed
        car.arm()
        step = next(steps)
        assert step.applied.throttle == 0.4 and step.observation.resumed


hands = st.builds(
    Hands, st.none() | st.sampled_from([-1.0, 1.0]), st.none() | st.sampled_from([-1.0, 1.0]), st.booleans()
)


@given(st.lists(st.tuples(st.sampled_from(Mode), hands, st.booleans()), max_size=30))
def test_only_a_persons_steering_is_a_label_and_a_stop_is_a_stop(moments):
    cockpit = frozen(Cockpit(Toy(physical=True), lambda frame: 0.4321))
    steps = cockpit.run()
    for mode, held, stopped in moments:
        cockpit.controls.mode = mode
        cockpit.controls.hear(held)
        cockpit.stop() if stopped else cockpit.release()
        step = next(steps)
        if stopped:
            assert step.applied == Action() and step.label is None
        elif mode is Mode.MANUAL or held.steer is not None:
            assert step.label == step.applied
            assert held.steer is None or step.label.steer * held.steer > 0
        else:
            assert step.label is None and step.applied.steer == 0.4321


def test_keys_ramp_and_a_tap_between_frames_counts():
    cockpit = frozen(Cockpit(Toy()))
    steps = cockpit.run()
    cockpit.controls.hear(Hands(steer=1, ramped=True))
    turning = [step.applied.steer for step in islice(steps, 20)]
    assert turning == sorted(turning) and 0 < turning[0] < 0.2 and turning[-1] == 1
    cockpit.controls.hear(Hands(steer=-1, ramped=True))
    cockpit.controls.hear(Hands())
    assert next(steps).applied.steer < 0
    assert next(steps).applied.steer == 0


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_a_ramp_never_overshoots(value, target):
    assert min(value, target) <= ramp(value, target, 0.1, 0.3) + 1e-12 <= max(value, target) + 2e-12


def test_only_the_recovery_is_recorded_and_the_histogram_follows_erasing(tmp_path):
    car = Toy()
    with Recorder(tmp_path / "run.drive", car.spec) as recorder:
        cockpit = frozen(Cockpit(car, recorder=recorder))
        steps, tape = cockpit.run(), cockpit.tape
        for tape.on, steer, frames in ((True, 0.0, 151), (False, 1.0, 20), (True, -1.0, 40)):
            cockpit.controls.hear(Hands(steer, 1.0))
            list(islice(steps, frames))
        assert (tape.histogram[0], tape.histogram[10], tape.histogram[20]) == (40, 150, 0)
        assert tape.erase() == 100 and (tape.histogram[0], tape.histogram[10]) == (0, 90)
        assert tape.undo_erase() == 100 and tape.labels == 190 and tape.undo_erase() == 0
    recording = read(tmp_path / "run.drive")
    assert recording.labelled.sum() == 190 and len(set(recording.episode)) == 2


def test_a_long_recording_is_counted_in_full_but_remembered_only_as_far_as_erasing_goes(tmp_path, monkeypatch):
    monkeypatch.setattr("copycar.recordings.recorder.ERASABLE_FRAMES", 30)
    car = Toy()
    with Recorder(tmp_path / "run.drive", car.spec) as recorder:
        cockpit = Cockpit(car, lambda frame: 0.0, recorder=recorder)
        list(islice(cockpit.run(), 100))
        tape = cockpit.tape
        assert len(tape._kept) == 30 and tape.to_dict()["frames"] == 100
        assert (tape.erase(), tape.erase(), tape.undo_erase(), tape.to_dict()["frames"]) == (30, 0, 30, 100)


def test_the_pages_silence_stops_the_car_while_the_loop_is_busy():
    car = Toy(physical=True)
    cockpit = Cockpit(car, lambda frame: 0.0)
    with cockpit.serve(port=0) as server, WebSocket(server.link, "/live") as page:
        page.send('{"do": "hands", "steer": null, "throttle": null, "ramped": false}')
        page.send('{"do": "go"}')
        until(lambda: car.stops and not car.armed)
        assert cockpit.controls.halt() is Halt.LOST


def test_a_judge_needs_no_page():
    car = Toy()
    cockpit = Cockpit(car, judged=True)
    steps = cockpit.drive(lambda frame: 0.1)
    assert next(steps).applied.throttle > 0
    cockpit.press(Key.FAILED)
    assert car.stops and cockpit.held and next(steps).applied.throttle <= 0
    assert [(press.key, press.time) for press in cockpit.presses()] == [(Key.FAILED, 0.05)]
    assert cockpit.presses() == []
    cockpit.release()
    assert next(steps).applied.steer == 0.1


def test_a_viewer_that_draws_nothing_is_sent_no_more_and_nonsense_is_ignored():
    async def watch(link, steps):
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{link}live") as socket:
            for nonsense in ("", "[]", "7", '{"do": "mode", "with": ["fly"]}', '{"do": "hands", "steer": NaN}'):
                await socket.send_str(nonsense)
            seen = len(steps)
            await asyncio.to_thread(until, lambda: len(steps) > seen + 15)
            await socket.send_json({"do": "stop"})
            frames = 0
            async for message in socket:
                frames += message.type is aiohttp.WSMsgType.BINARY
                if message.type is aiohttp.WSMsgType.TEXT and json.loads(message.data).get("halt") == "stopped":
                    return frames

    with running(Cockpit(Toy(paced=True), lambda frame: 0.0)) as (link, steps):
        assert 1 <= asyncio.run(watch(link, steps)) <= FRAMES_IN_FLIGHT


def test_a_port_in_use_is_named():
    cockpit = Cockpit(Toy())
    with cockpit.serve(port=0) as first, pytest.raises(CopycarError, match=f"port {first.port}"):
        cockpit.serve(port=first.port).__enter__()


@pytest.mark.parametrize(
    ("text", "spec", "speed"),
    [("9", UDACITY, 9 * MPH), ("9 MPH", UDACITY, 9 * MPH), ("36km/h", UDACITY, 10), ("0,4", Toy().spec, 0.4)],
)
def test_speeds(text, spec, speed):
    assert parse_speed(text, spec) == pytest.approx(speed)


@pytest.mark.parametrize("text", ["", "fast", "0", "-3", "nan", "9 knots", "1e9"])
def test_not_speeds(text):
    with pytest.raises(CopycarError, match="9mph"):
        parse_speed(text, UDACITY)
