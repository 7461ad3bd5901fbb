import json
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from stripe_world import CAMERA, SPEC, stripe_recording, stripe_view
from tiny_model import write_tiny_model

from copycar import Action, Autopilot, CopycarError, Model, Observation, Recorder, Step, images
from copycar.cli import main
from copycar.core import UDACITY, Camera, Spec
from copycar.doctor import explain_sim
from copycar.doctor.attention import attention_map, attention_overlay
from copycar.doctor.explain import explain
from copycar.doctor.explain_what_if import Reliance, compare
from copycar.evaluate import Run, Scores


def spot_at(row, column, shape=(160, 320)):
    frame = np.zeros((*shape, 3), np.uint8)
    frame[row - 6 : row + 6, column - 6 : column + 6] = 255
    return frame


def test_attention_lies_on_what_stirs_the_net_at_any_size_of_frame(tmp_path):
    model = Model(write_tiny_model(tmp_path / "m.onnx"))
    for row, column, shape in ((100, 250, (160, 320)), (40, 100, (320, 640))):
        heat = attention_map(model, spot_at(row, column, shape))
        assert (heat.shape, heat.max()) == (shape, 1)
        assert np.argwhere(heat > 0.5).mean(axis=0) == pytest.approx((row, column), abs=1.5)


def test_attention_is_carried_back_through_unpadded_layers_into_the_crop(tmp_path, monkeypatch):
    model = Model(write_tiny_model(tmp_path / "m.onnx"))
    model.info = replace(model.info, crop_rows=(60, 120))
    shallow, deep = np.zeros((1, 30, 160), np.float32), np.zeros((1, 13, 78), np.float32)
    shallow[0, 12, 22] = shallow[0, 12, 122] = 1
    deep[0, 5, 60] = 1  # under a 5x5 kernel of stride 2, centred on the second of those
    monkeypatch.setattr(model, "activations", lambda frame, command: [shallow, deep])
    frame = np.full((160, 320, 3), 100, np.uint8)
    heat = attention_map(model, frame)
    assert np.argwhere(heat > 0.9).mean(axis=0) == pytest.approx((84.5, 244.5), abs=1.5)
    shown = attention_overlay(model, frame)
    assert shown[0, 0, 0] < shown[70, 0, 0] == 100


def test_attention_changes_with_the_weights(tmp_path):
    frame = np.random.default_rng(0).integers(0, 255, (20, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    graph = onnx.load(write_tiny_model(tmp_path / "m.onnx"))
    graph.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.float32([1, -1, 0]).reshape(1, 3, 1, 1), "grey"))
    onnx.save(graph, tmp_path / "other.onnx")
    maps = [attention_map(Model(tmp_path / name), frame).ravel() for name in ("m.onnx", "other.onnx")]
    assert np.corrcoef(maps)[0, 1] < 0.3


def test_attention_needs_only_a_cars_install():
    code = "import sys, copycar.doctor.attention; print({'torch', 'numba', 'scipy', 'onnx', 'av'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("before", "after", "moved", "reliance", "words"),
    [
        ((0, 0.1), (25, 0.9), 0.9, Reliance.STRONG, "leaves the road within 40 m"),
        ((0, 0.1), (0, 0.2), 0.3, Reliance.SOME, "stays on the road but wanders 20 cm"),
        ((0, 0.1), (0, 0.2), 0.01, Reliance.NONE, "about as well"),
        ((3, 0.5), (4, 0.5), 0.3, Reliance.NONE, "much the same"),
    ],
)
def test_conclusions(before, after, moved, reliance, words):
    usual, without = (
        Scores.of([Run("", metres=1000, seconds=100, interventions=count, lane_error_m=error)])
        for count, error in (before, after)
    )
    found, clause = compare(usual, without, moved)
    assert found is reliance
    assert words in clause


def wandering_stripe():
    """The stripe is seen now a little to the left, and now to the right."""
    jpegs = [images.encode(stripe_view(CAMERA, 0.3 * np.sin(row / 3))) for row in range(120)]
    return replace(stripe_recording(frames=120), load=lambda row, camera: jpegs[row] if camera == 0 else None)


@pytest.mark.parametrize("geometry", [True, False])
def test_on_a_recording_it_finds_the_region_that_a_model_steers_by(tmp_path, geometry):
    recording = wandering_stripe()
    if not geometry:
        recording = replace(recording, spec=Spec("tub", Camera(CAMERA.width, CAMERA.height), 10))
    found = explain(write_tiny_model(tmp_path / "m.onnx", SPEC, gain=8), recording)
    reliance = {each.cue: each.reliance for each in found.what_ifs}
    assert found.what_ifs[0].cue == "the middle"
    assert reliance["the middle"] is not Reliance.NONE
    assert reliance["the left side"] is reliance["colour"] is Reliance.NONE
    assert (found.what_ifs[0].per_km is not None) == geometry


class LineFollower(Autopilot):
    """Stands in for a model that has learnt nothing but the jungle's white dashes."""

    def steer(self, observation):
        return self.predict(observation.image[None])[0]

    def predict(self, frames):
        near = frames[:, 38:66, 40:120].min(axis=3).astype(float)
        marks = np.maximum(near - 1.2 * np.median(near, axis=2, keepdims=True), 0).sum(axis=1)
        return 0.015 * (marks @ (np.arange(80) - 39.5)) / (marks.sum(axis=1) + 50)


def test_in_the_simulator_it_finds_that_a_line_follower_follows_the_line(monkeypatch, tmp_path):
    track = tmp_path / "oval.track"
    track.write_text(
        "format 1\nlook jungle\nwidth 12\nspeed 6\ncorner 0 0\ncorner 200 0\ncorner 200 200\ncorner 0 200\n"
    )
    wanted = [each for each in explain_sim.CHANGES if each.option in ("no-centre-line", "no-kerbs")]
    monkeypatch.setattr(explain_sim, "CHANGES", wanted)
    monkeypatch.setattr(explain_sim, "RUN_S", 20)
    monkeypatch.setattr(explain_sim, "CLIP_S", 1)
    monkeypatch.setattr(explain_sim, "farm", lambda function, jobs: enumerate(map(function, jobs)))
    trials = explain_sim.what_ifs_on_track(LineFollower(), f"sim:{track},width=160,weather=overcast", lambda *_: None)
    [found] = trials.what_ifs
    assert found.conclusion.startswith("Follows the centre line: without it")
    assert trials.notes == ["This track has no kerbs to take away."]


def test_without_data_it_picks_the_track_that_the_model_learnt_on(tmp_path):
    def home(**changes):
        return explain_sim.home_track(Model(write_tiny_model(tmp_path / "m.onnx", replace(UDACITY, **changes))))

    assert home(name="sim:jungle,weather=fog") == "sim:jungle,weather=fog"
    assert home(name="sim:gone.track") == home() == "sim:lake"
    assert home(camera=Camera(160, 120)) == "sim:paper"
    with pytest.raises(CopycarError, match="Name a recording"):
        home(camera=Camera(96, 96))


def test_the_command_writes_a_picture_a_film_and_a_page(tmp_path, capsys):
    recording, action = wandering_stripe(), Action(0, 0.3)
    with Recorder(tmp_path / "stripe.drive", SPEC) as recorder:
        for index in range(30):
            recorder.append(Step(Observation(recording.frame(index), index / 10), None, action, action))
    model = write_tiny_model(tmp_path / "m.onnx", SPEC, gain=3)
    outputs = {"--picture": tmp_path / "a.jpg", "--film": tmp_path / "a.mp4", "--report": tmp_path / "a.html"}
    words = ["explain", str(model), str(tmp_path / "stripe.drive"), "--json"]
    assert main(words + [str(word) for pair in outputs.items() for word in pair]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["what_ifs"][0]["cue"] in outputs["--report"].read_text("utf-8")
    assert images.size_of(outputs["--picture"].read_bytes()) == (3 * CAMERA.width, 2 * CAMERA.height)
    with av.open(str(outputs["--film"])) as film:
        assert film.streams.video[0].frames == 30
    assert main([*words, "--film", str(tmp_path / "stripe.drive")]) == 1
