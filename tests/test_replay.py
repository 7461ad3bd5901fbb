"""Scoring on recordings, in a world small enough to draw exactly: a white stripe on a flat road."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stripe_world import CAMERA, SPEC, follow_stripe, stripe_recording, stripe_view
from tiny_model import write_tiny_model

from copycar import Action, CopycarError, Recorder, Step, drive, open_vehicle, read, score
from copycar.cli import main
from copycar.core import Camera, Observation, Spec
from copycar.drivers.scripted import demonstrate
from copycar.vehicles.replay import ReplayVehicle, reproject


@given(right_m=st.floats(-1, 1), turn=st.floats(-0.1, 0.1), pitch=st.floats(0.05, 0.6))
def test_a_reprojected_view_is_what_the_moved_camera_sees(right_m, turn, pitch):
    camera = replace(CAMERA, pitch_rad=pitch, bonnet_row=None)
    moved = reproject(stripe_view(camera), camera, right_m, turn)
    assert np.abs(moved.astype(int) - stripe_view(camera, right_m, turn)).mean() < 2


def test_the_bonnet_stays_put():
    frame = np.random.default_rng(0).integers(0, 255, (CAMERA.height, CAMERA.width, 3), np.uint8)
    assert (reproject(frame, CAMERA, 0, 0) == frame).all()
    assert (reproject(frame, CAMERA, 1, 0.1)[CAMERA.bonnet_row :] == frame[CAMERA.bonnet_row :]).all()


def test_steady_steering_strays_when_the_bicycle_model_says():
    steer, recording = 0.05, stripe_recording(bend=0)
    radius = SPEC.wheelbase_m / math.tan(steer * SPEC.lock_rad)
    with ReplayVehicle(recording) as vehicle:
        first = next(step.truth for step in drive(vehicle, lambda frame: steer) if step.truth.intervened)
    late_m = float(recording.speed[0]) / SPEC.rate_hz
    assert first.offset_m > 2
    assert first.distance_m == pytest.approx(radius * math.acos(1 - 2 / radius) + late_m, abs=late_m)


@pytest.mark.parametrize("size", [1.0, 0.05])
def test_a_driver_who_looks_beats_one_who_never_steers_at_any_size_of_car(size):
    scores = score(follow_stripe, stripe_recording(size=size))
    assert (scores.interventions, scores.per_km, scores.autonomy) == (0, 0, 1)
    assert scores.km == pytest.approx(0.199 * size, rel=0.01)
    assert scores.never_steer.interventions >= 4
    assert scores.runs is scores.completed is scores.junctions is None


def test_failures_name_their_side_and_row():
    recording = stripe_recording(bend=0)
    [run] = score(lambda frame: -0.2, replace(recording, row=recording.row + 1000)).each
    assert {failure.what for failure in run.failures} == {"strayed to the left"}
    assert [failure.row for failure in run.failures] == [1000 + failure.step for failure in run.failures]
    assert len(run.failures[0].jpegs) == 3


def test_gaps_stops_exclusions_and_damage_are_not_driven():
    recording = stripe_recording()
    recording.time[50:] += 3600
    recording.speed[100:110] = 0
    recording.excluded[150:160] = True
    damaged = replace(recording, load=lambda row, camera: b"junk" if row == 20 else recording.load(row, camera))
    scores = score(follow_stripe, damaged)
    assert scores.km == pytest.approx(0.178, abs=0.0005)
    assert scores.each[0].seconds < 20
    assert scores.frames == 189


def test_without_geometry_only_the_error_is_reported():
    recording = replace(stripe_recording(), spec=Spec("tub", Camera(CAMERA.width, CAMERA.height), 10))
    scores = score(lambda frame: 0.1, recording)
    assert scores.km is scores.per_km is scores.autonomy is scores.never_steer is None
    assert scores.mse == pytest.approx(np.mean((recording.steer - 0.1) ** 2))
    assert scores.constant_mse == pytest.approx(recording.steer.var())
    assert "no geometry" in scores.each[0].notes[0]


def test_snippets_too_short_to_stray_in_earn_no_autonomy():
    recording = stripe_recording()
    recording.episode[:] = np.arange(len(recording)) // 5
    assert score(lambda frame: 0.0, recording).autonomy is None


def test_a_recording_whose_pictures_belie_its_geometry_is_not_driven(tmp_path):
    with open_vehicle("sim:jungle,width=160") as car, Recorder(tmp_path / "lap.drive", car.spec) as recorder:
        for step in demonstrate(car, "clean", 0.25):
            recorder.append(step)
    recording = read(tmp_path / "lap.drive")
    assert score(lambda frame: 0.0, recording).interventions > 3
    other_car = replace(recording, spec=replace(recording.spec, lock_rad=recording.spec.lock_rad / 2))
    scores = score(lambda frame: 0.0, other_car)
    assert scores.per_km is None
    assert "times as far" in scores.each[0].notes[0]


def test_steering_that_is_no_number_is_refused():
    with pytest.raises(CopycarError, match="nan"):
        score(lambda frame: math.nan, stripe_recording())


def test_the_command_scores_our_own_file_and_leaves_it_alone(tmp_path, capsys):
    recording, path = stripe_recording(), tmp_path / "stripe.drive"
    with Recorder(path, SPEC) as recorder:
        for index in range(len(recording)):
            action = Action(recording.steer[index], 0.3)
            recorder.append(
                Step(Observation(recording.frame(index), recording.time[index], 10.0), None, action, action)
            )
    model, before = write_tiny_model(tmp_path / "m.onnx", SPEC, gain=8), path.read_bytes()
    assert main(["evaluate", str(model), str(path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["km"] == pytest.approx(0.199, abs=0.002)
    assert result["per_km"] < result["never_steer"]["per_km"]
    assert main(["evaluate", str(model), str(path), "--report", str(path)]) == 1
    assert path.read_bytes() == before


def test_a_real_recording_is_no_easy_drive(real_data):
    scores = score(lambda frame: 0.0, Path(real_data, "jungle"))
    assert scores.km == pytest.approx(1.1, abs=0.1)
    assert scores.interventions == scores.never_steer.interventions > 80
