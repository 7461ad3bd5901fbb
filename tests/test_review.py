"""Reviewing a recording, and its page in real Chromium."""

import made_up
import numpy as np
import pytest
from cockpit_rig import browser, open_page  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from tiny_model import write_tiny_model

from copycar.cockpit.review import Review
from copycar.core import Action, Command, CopycarError
from copycar.model import Model
from copycar.recordings import Recorder, read

# ruff: noqa: F811 (fixtures)

FRAMES = 100


def own_file(folder, step=made_up.step):
    with Recorder(folder / "run.drive", made_up.SPEC) as recorder:
        for number in range(FRAMES):
            recorder.append(step(number))
    return recorder.path


def udacity(folder):
    return made_up.udacity_folder(
        folder / "log", [made_up.log_line(n, ("0.1", "1", "0", "9")) for n in range(FRAMES)], FRAMES
    )


def tub(folder):
    """With gaps, so that a frame's place is not its row."""
    return made_up.tub_folder(
        folder / "tub", [made_up.tub_record(2 * n, user__angle=0.1) for n in range(FRAMES)], 2 * FRAMES
    )


def select(page, first, last):
    box = page.locator("#trace").bounding_box()
    for frame, act in ((first, page.mouse.down), (last, page.mouse.up)):
        page.mouse.move(box["x"] + box["width"] * (frame + 0.5) / FRAMES, box["y"] + 30)
        act()
    expect(page.locator("#selected")).to_contain_text(f"{abs(last - first) + 1} frames")


@pytest.mark.parametrize(("make", "size"), [(own_file, "desktop"), (udacity, "desktop"), (tub, "phone")])
def test_label_reload_and_find_the_edits(open_page, tmp_path, monkeypatch, make, size):
    monkeypatch.setattr(Review, "_examine", no_findings)
    data = make(tmp_path)
    theirs = {path: path.read_bytes() for path in tmp_path.glob("*/**/*") if path.is_file()}
    with Review(data).serve(port=0) as server:
        page = open_page(server.link, size)
        expect(page.locator("#frame")).to_have_text("0")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        for first, last, button in (
            (10, 39, "#exclude"),
            (29, 20, "#restore"),
            (60, 69, "button.left"),
            (0, 99, "#exclude"),
        ):
            page.locator("#trace").scroll_into_view_if_needed()
            select(page, first, last)
            page.click(button)
        expect(page.locator("#totals")).to_have_text("100 frames, 100 excluded")
        page.click("#undo")
        expect(page.locator("#totals")).to_have_text("100 frames, 20 excluded")
        page.reload()
        expect(page.locator("#totals")).to_have_text("100 frames, 20 excluded")
        page.goto("about:blank")
    with Review(data).serve(port=0) as server:
        page.goto(server.link)
        expect(page.locator("#totals")).to_have_text("100 frames, 20 excluded")
        select(page, 50, 65)
        expect(page.locator("#turn")).to_have_text("Turn left")
        select(page, 0, 12)
        expect(page.locator("#status")).to_have_text("Excluded")
        page.click("#play")
        expect(page.locator("#frame")).not_to_have_text("12")
        page.close()
    recording = read(data)
    assert np.flatnonzero(~recording.labelled).tolist() == [*range(10, 20), *range(30, 40)]
    assert np.flatnonzero(recording.command == Command.LEFT).tolist() == list(range(60, 70))
    assert all(path.read_bytes() == content for path, content in theirs.items())


async def no_findings(review):
    return {"findings": []}


def test_disagreements_findings_and_names_as_text(open_page, tmp_path):
    steering = {30: -0.5, 31: -0.4, 80: 0.9}
    data = own_file(tmp_path, lambda n: made_up.step(n, label=Action(steering.get(n, 0.0), 0.5)))
    data = data.rename(tmp_path / "a &lt; b.drive")
    model = Model(write_tiny_model(tmp_path / "tiny.onnx", made_up.SPEC, gain=0))
    with Review(data, model).serve(port=0) as server:
        page = open_page(server.link)
        expect(page.locator("#title")).to_have_text("a &lt; b.drive")
        expect(page.locator("#model-note")).to_have_text("tiny.onnx")
        for frame in (80, 30):
            page.keyboard.press("w")
            expect(page.locator("#frame")).to_have_text(str(frame))
        shade = page.evaluate("video.getContext('2d').getImageData(5, 5, 1, 1).data[0]")
        assert shade == pytest.approx(made_up.frame(30)[0, 0, 0], abs=2)
        expect(page.locator("#findings button").first).to_be_visible(timeout=120_000)

        edit = {"kind": "exclude", "first": 0, "last": 5}
        assert page.request.post(f"{server.link}edits", data=edit, headers={"Origin": "http://a.example"}).status == 403
        for wrong in ({"last": FRAMES}, {"first": -1}, {"kind": "delete"}, {"command": 9}, {"first": None}):
            assert page.request.post(f"{server.link}edits", data=edit | wrong).status == 400
        page.close()
    assert not read(data).excluded.any()


frames = st.integers(0, FRAMES - 1)


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.sampled_from(["exclude", "restore", "command"]), frames, frames, st.sampled_from(Command)),
        max_size=5,
    )
)
def test_undo_goes_back_through_every_state(tmp_path_factory, edits):
    data = own_file(tmp_path_factory.mktemp("undo"))
    review, states = Review(data), []
    for kind, one, other, command in edits:
        states.append(read(data))
        review.edit(kind, min(one, other), max(one, other), command)
    for before in reversed(states):
        review.undo()
        for now in (read(data), review.recording):
            assert (now.excluded == before.excluded).all() and (now.command == before.command).all()


def test_a_model_from_another_camera_is_refused(tmp_path):
    with pytest.raises(CopycarError, match="another shape"):
        Review(own_file(tmp_path), Model(write_tiny_model(tmp_path / "wide.onnx")))
