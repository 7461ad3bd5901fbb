"""The shipped base driver, on roads that it never saw."""

import numpy as np
import pytest
from drawn_roads import SPEC, drawn_recording, road

import copycar
from copycar import Command, Model
from copycar.cli import main
from copycar.evaluate.suites import FIRST_UNSEEN_SEED
from copycar.learn import waypoints, worlds


def test_it_reads_roads_that_our_simulator_did_not_draw():
    model = copycar.open_model("base", SPEC)
    assert model(road(bend=0.3)) > 0.1 > -0.1 > model(road(bend=-0.3))
    assert model(road(offset=-1.5)) > 0.05 > -0.05 > model(road(offset=1.5))


def test_it_is_fitted_to_each_camera_and_car():
    scores = copycar.score("base", "sim:jungle,width=160,laps=0.3", "sim:paper", "sim:garden-5,laps=0.3", workers=1)
    assert scores.completed == 3 and scores.junctions_correct == scores.junctions > 0


def test_it_drives_by_name_and_can_be_saved(tmp_path, capsys):
    assert main(["drive", "base", "sim:paper", "--headless"]) == 0 and "Finished" in capsys.readouterr().err
    assert main(["base", str(drawn_recording(tmp_path / "a.drive", 100)), "-o", str(tmp_path / "base.onnx")]) == 0
    assert Model(tmp_path / "base.onnx")(road(bend=0.2)) > 0.1


def test_a_users_own_line_wins_over_its_habit(tmp_path):
    result = copycar.train(drawn_recording(tmp_path / "lane.drive", offset=1.8), tmp_path / "lane.onnx", steps=60)
    model, base = Model(result.path), copycar.open_model("base", SPEC)
    assert model.info.made["from"] == "base" and base(road(offset=1.8)) < -0.08
    assert model(road(offset=1.8)) == pytest.approx(0, abs=0.05) and model(road()) > 0.08


def test_pretraining_keeps_clear_of_named_tracks_and_suites():
    assert 1000 < worlds.FIRST_SEED < worlds.FIRST_SEED + worlds.MOST_WORLDS <= FIRST_UNSEEN_SEED


def test_only_a_junction_gives_the_commands_different_ways():
    ways = [worlds.photograph(number, (40, 80), 1) for number in range(14, 28)]
    assert {view.mirror for view, _, _ in ways} == {True, False}
    for view, _, labels in ways:
        apart = labels[:, Command.RIGHT, waypoints.ROAD_CENTRE, -1] - labels[:, Command.LEFT, waypoints.ROAD_CENTRE, -1]
        assert np.isfinite(labels).all() and (not apart.any() if view.mirror else apart.mean() > 0.05)
