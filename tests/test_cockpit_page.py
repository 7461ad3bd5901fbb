"""The driving page, in real Chromium."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from cockpit_rig import Toy, browser, open_page, running, until  # noqa: F401
from playwright.sync_api import expect
from tiny_model import write_tiny_model

from copycar.cockpit import Chart, Cockpit, Key, controls, viewers
from copycar.core import Action, Command, CopycarError
from copycar.model import Model
from copycar.recordings import Recorder, read

# ruff: noqa: F811 (fixtures)

both_sizes = pytest.mark.parametrize("size", ["desktop", "phone"])
HIDE = """Object.defineProperty(document, "hidden", {value: true});
    document.dispatchEvent(new Event("visibilitychange"))"""


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine can silence a page for 200 ms. That rule is tested with a clock of our own."""
    monkeypatch.setattr(controls, "SILENCE_S", 600)
    monkeypatch.setattr(viewers, "ABANDONED_S", 600)


@pytest.fixture
def model(tmp_path):
    return Model(write_tiny_model(tmp_path / "tiny.onnx", Toy().spec, gain=0, bias=0.25))


@contextmanager
def holding(page, size, steer=0, throttle=0):
    """Keys on a desktop, and real touches on a phone."""
    if size == "desktop":
        keys = [{-1: "ArrowLeft", 1: "d"}.get(steer), {-1: "s", 1: "ArrowUp"}.get(throttle)]
        for key in filter(None, keys):
            page.keyboard.down(key)
        yield
        for key in filter(None, keys):
            page.keyboard.up(key)
        return
    touches = []
    for pad, across, up in (("#steer-pad", steer, 0), ("#throttle-pad", 0, throttle)):
        page.locator(pad).scroll_into_view_if_needed()
        if across or up:
            box = page.locator(pad).bounding_box()
            x, y = box["x"] + box["width"] * (0.5 + 0.48 * across), box["y"] + box["height"] * (0.5 - 0.48 * up)
            touches.append({"x": x, "y": y, "id": len(touches)})
    screen = page.context.new_cdp_session(page)
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": touches})
    yield
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def press(page, size, button):
    """By the key that the button shows, or by a tap."""
    found = page.locator(button)
    expect(found).to_be_enabled()
    expect(found).to_be_visible()
    found.tap() if size == "phone" else page.keyboard.press(found.locator("kbd").inner_text().replace("\n", ""))


@both_sizes
def test_drive_record_erase_and_undo(open_page, tmp_path, size):
    car, path = Toy(paced=True), tmp_path / "laps &amp; más.drive"
    with Recorder(path, car.spec) as recorder, running(cockpit := Cockpit(car, recorder=recorder)) as (link, steps):
        page = open_page(link, size)
        expect(page.locator("#who")).to_have_text("You drive")
        assert recorder.frames == 0, "a parked car is not recorded"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        with holding(page, size, steer=1, throttle=1):
            until(lambda: steps[-1].applied == Action(1, 1))
            expect(page.locator("#steer")).to_have_text("+1.00")
            expect(page.locator("#taping")).to_contain_text("Recording")
        press(page, size, "#record")
        expect(page.locator("#taping")).to_have_text("Not recording")
        before = recorder.frames
        with holding(page, size, steer=-1, throttle=1):
            until(lambda: steps[-1].applied == Action(-1, 1))
        until(lambda: steps[-1].applied == Action())
        assert recorder.frames == before

        press(page, size, "#erase")
        expect(page.locator("#undo")).to_be_enabled()
        erased = before - cockpit.tape.labels
        press(page, size, "#undo")
        expect(page.locator("#kept")).to_have_text(f"{before} frames in {path.name}")
        press(page, size, "#erase")
        expect(page.locator("#kept")).to_contain_text(f"{before - erased} frame")
        press(page, size, "#record")
        press(page, size, "[data-with=left]")
        expect(page.locator("#turn")).to_have_text("Turn left")
        with holding(page, size, throttle=1):
            until(lambda: recorder.frames > before + 3)
        page.click("#finish")
        until(lambda: cockpit.finished)
    expect(page.locator("#curtain")).to_contain_text("All done")
    recording = read(path)
    assert recording.excluded.sum() == erased and not recording.excluded[before:].any()
    assert recording.steer.min() == 0 and recording.steer.max() == 1
    assert (recording.command[before:] == Command.LEFT).all()


@both_sizes
def test_take_over_hand_back_and_stop(open_page, model, size):
    with running(Cockpit(Toy(paced=True), model)) as (link, steps):
        page = open_page(link, size)
        expect(page.locator("#who")).to_have_text("The model drives")
        with holding(page, size, steer=-1):
            expect(page.locator("#who")).to_have_text("You have taken over")
            until(lambda: steps[-1].applied.steer == -1)
        until(lambda: steps[-1].applied.steer == 0.25)
        assert all(step.label.steer < 0 for step in steps if step.label)

        press(page, size, "#stop")
        expect(page.locator("#curtain")).to_contain_text("Stopped")
        until(lambda: steps[-1].applied == Action())
        since = len(steps)
        page.reload()
        expect(page.locator("#curtain")).to_contain_text("Stopped")
        with holding(page, size, steer=1, throttle=1):
            held_from = len(steps)
            until(lambda: len(steps) > held_from + 5)
        assert {step.applied for step in steps[since:]} == {Action()}, "the stop latches, even through a reload"
        press(page, size, "#go")
        until(lambda: steps[-1].applied.throttle > 0)

        press(page, size, "[data-with=steer]")
        until(lambda: steps[-1].applied == Action(0.25, 0))
        with holding(page, size, throttle=1):
            until(lambda: steps[-1].applied == Action(0.25, 1) and steps[-1].label is None)


def test_gamepad_drives_and_stops_but_a_resting_pedal_does_not(open_page):
    script = """window.pad = {id: "pad", index: 0, mapping: "standard", axes: [0, 0, 0, -1],
        buttons: Array.from({length: 17}, () => ({value: 0, pressed: false}))};
        navigator.getGamepads = () => [null, pad]"""
    with running(cockpit := Cockpit(Toy(paced=True))) as (link, steps):
        page = open_page(link, script=script)
        expect(page.locator("#who")).to_have_text("You drive")
        page.evaluate("pad.axes[0] = -0.55")
        until(lambda: steps[-1].applied.steer == pytest.approx(-0.5))
        assert not any(step.applied.throttle for step in steps)
        page.evaluate("pad.buttons[7].value = 1")
        until(lambda: steps[-1].applied.throttle == 1)
        page.evaluate("pad.buttons[1].pressed = true")
        until(lambda: cockpit.held)


@pytest.mark.parametrize(
    "leave", [lambda page: page.close(), lambda page: page.evaluate(HIDE)], ids=["closed", "hidden"]
)
def test_a_real_car_starts_disarmed_and_stops_when_its_page_goes(open_page, model, leave):
    car = Toy(physical=True, paced=True)
    with running(cockpit := Cockpit(car, model)) as (link, steps):
        page = open_page(link)
        expect(page.locator("#curtain")).to_contain_text("Disarmed")
        assert set(car.actions) <= {Action()}
        press(page, "desktop", "#go")
        until(lambda: steps[-1].applied.throttle > 0)
        leave(page)
        until(lambda: not car.armed)
        expect(open_page(link).locator("#curtain")).to_contain_text("Stopped for safety")
        assert cockpit.held


def test_one_browser_controls_and_another_can_only_stop(open_page, model):
    with running(cockpit := Cockpit(Toy(paced=True), model)) as (link, steps):
        first = open_page(link)
        expect(first.locator("#who")).to_be_visible()
        second = open_page(link)
        expect(second.locator("#viewers")).to_have_text("Watching")
        second.click("#take")
        with holding(second, "desktop", steer=-1):
            press(second, "desktop", "#stop")
            until(lambda: cockpit.held)
        assert not any(step.label for step in steps)
        expect(second.locator("#curtain")).to_contain_text("Stopped")
        second.click("#take")
        expect(first.locator("#viewers")).to_have_text("Watching")
        press(second, "desktop", "#go")
        until(lambda: not cockpit.held)


def test_attention_is_drawn_over_the_video(open_page, model):
    colourful = """() => { const [r, g, b] = video.getContext("2d").getImageData(0, 0, 64, 1).data.reduce(
        (sums, value, i) => (sums[i % 4] += value, sums), [0, 0, 0, 0]);
        return Math.abs(r - b) + Math.abs(r - g) > 40 }"""
    with running(Cockpit(Toy(paced=True), model)) as (link, _):
        page = open_page(link)
        expect(page.locator("#who")).to_be_visible()
        assert not page.evaluate(colourful)
        press(page, "desktop", "#attention")
        until(lambda: page.evaluate(colourful))


def test_no_press_of_the_judge_is_lost_or_doubled_and_the_chart_grows(open_page):
    script = "window.WebSocket = class extends WebSocket { constructor(to) { window.socket = super(to) } }"
    chart = Chart("<b>Distance</b>", "episode", "metres")
    cockpit = Cockpit(Toy(paced=True), lambda frame: 0.0, judged=True, chart=chart)
    with running(cockpit) as (link, _):
        page = open_page(link, script=script)
        expect(page.locator("#who")).to_be_visible()
        for key in "pfg":
            page.keyboard.press(key)
        expect(page.locator("#curtain-title")).to_have_text("Finished")
        presses = cockpit.presses()
        assert [press.key for press in presses] == [Key.PAUSE, Key.FAILED, Key.FINISHED]
        assert 0 <= presses[0].time <= presses[2].time <= cockpit.view.observation.time
        page.keyboard.press("Enter")
        cockpit.wait_for_release()

        page.evaluate("socket.close(); document.querySelector('[data-judge=failed]').click()")
        expect(page.locator("#curtain-title")).to_have_text("Failed")
        assert [press.key for press in cockpit.presses()] == [Key.FAILED]

        for episode, metres in enumerate(np.array([0.5, 2, 7.5]), 1):
            chart.add(episode, metres, "test")
        expect(page.locator("#plot circle")).to_have_count(3)
        expect(page.locator("#chart-title")).to_have_text("<b>Distance</b>")


def test_a_browser_is_refused_without_the_token_and_from_another_origin(open_page, tmp_path):
    connect = """to => new Promise((done) => Object.assign(new WebSocket(to.replace("http", "ws")),
        {onopen: () => done("open"), onerror: () => done("refused")}))"""
    server = Cockpit(Toy()).serve(port=0)
    server.access.token = "secret"
    with server:
        bare = server.link.partition("?")[0]
        expect(open_page(bare).locator("body")).to_contain_text("token is missing")
        page = open_page(server.link)
        expect(page.locator("#title")).to_have_text("toy")
        assert page.evaluate(connect, f"{bare}live") == "open"
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
            threading.Thread(target=other.serve_forever, daemon=True).start()
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            other.shutdown()
        assert page.evaluate(connect, f"{bare}live?token=secret") == "refused"


def test_the_page_says_why_a_drive_had_to_end(open_page, tmp_path, monkeypatch):
    def fill_up(step):
        raise CopycarError("Recording to <run>.drive has stopped. Free some disk space.")

    car = Toy(paced=True)
    with Recorder(tmp_path / "run.drive", car.spec) as recorder:
        monkeypatch.setattr(recorder, "append", fill_up)
        cockpit = Cockpit(car, lambda frame: 0.0, recorder=recorder)
        with cockpit.serve(port=0) as server:
            page = open_page(server.link, "phone")
            expect(page.locator("#title")).to_have_text("toy")
            with pytest.raises(CopycarError):
                list(cockpit.run())
            assert car.stops
    expect(page.locator("#curtain")).to_contain_text("<run>.drive has stopped")
