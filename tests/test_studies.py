"""The study runner, on a study small enough for a test."""

import json

import pytest

from copycar.cli import main
from copycar.sim.names import parse
from copycar.studies import Outcome, runner
from copycar.studies.findings import FINDINGS

MINE = """
from copycar.studies import Arm, Laps, Study

lap = [Laps("sim:paper", "expert")]
study = Study("mine", "Longer is better", {"short": Arm(lap, steps=1), "long": Arm(lap, steps=40)}, ["sim:paper"])
"""


def test_a_users_study_runs_resumes_and_gives_the_same_results_on_any_workers(tmp_path, capsys, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)

    def study(workers):
        arguments = [str(tmp_path / "mine.py"), "-o", str(tmp_path), "--seeds", "1", "--workers", workers, "--json"]
        assert main(["study", *arguments]) == 0
        return json.loads(capsys.readouterr().out)["mine"]

    first = study("2")
    assert first["long"][0]["per_km"] < first["short"][0]["per_km"] and (tmp_path / "mine.png").exists()
    next((tmp_path / "results").iterdir()).unlink()
    work, jobs = runner._work, []
    monkeypatch.setattr(runner, "_work", lambda job: jobs.append(job) or work(job))
    again = study("1")
    assert len(jobs) == 1 and again == first


def test_an_interval_is_students():
    outcome = Outcome(FINDINGS[0], {"arm": [{"offset_m": value} for value in (1.0, 2.0, 3.0)]})
    assert outcome.interval("arm", "offset_m") == pytest.approx((2, 2 - 2.484, 2 + 2.484), abs=1e-3)


def test_every_finding_is_listed_and_names_real_tracks(capsys):
    assert main(["study"]) == 0 and len(capsys.readouterr().out.splitlines()) == len(FINDINGS)
    for name in {laps.vehicle for study in FINDINGS for arm in study.arms.values() for laps in arm.laps}:
        assert parse(name.removeprefix("sim:"))[0].length_m > 800
    assert main(["study", "nonsense"]) == 1 and "hairpins" in capsys.readouterr().err
