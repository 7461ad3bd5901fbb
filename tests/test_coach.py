"""Coaching, and the commands that drive."""

import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from cockpit_rig import Toy, until
from tiny_model import write_tiny_model

from copycar.cli import driving, main
from copycar.cockpit import Cockpit, controls
from copycar.cockpit import coach as coaching
from copycar.cockpit.controls import Hands
from copycar.core import Action, CopycarError
from copycar.model import Model
from copycar.recordings import read
from copycar.vehicles import open_vehicle

SMALL_LAKE = "sim:lake,width=96"


class SlowStudent:
    """In place of the training process: it learns the corrections' mean, once it is let."""

    def __init__(self):
        self.may_finish, self.lessons, self.refusals = threading.Event(), [], 0

    def run(self, job, progress=None, data=(), output=None, **settings):
        if job == "training":
            self.net = settings["net"]
            self.lessons.append([read(path) for path in data])
            self.may_finish.wait()
            if self.refusals:
                self.refusals -= 1
                raise CopycarError("It learnt nothing.")
            write_tiny_model(output, Toy().spec, 0, np.nanmean(np.concatenate([r.steer for r in self.lessons[-1]])))

    def close(self):
        self.may_finish.set()


@pytest.mark.parametrize("refusals", [0, 1])
def test_the_old_model_drives_on_until_the_new_one_has_learnt_the_takeovers(tmp_path, monkeypatch, refusals):
    student, car = SlowStudent(), Toy(paced=True)
    student.refusals = refusals
    monkeypatch.setattr(coaching, "Worker", lambda: student)
    monkeypatch.setattr(coaching, "FEWEST_LABELS", 5)
    monkeypatch.setattr(controls, "SILENCE_S", 600)
    model = Model(write_tiny_model(tmp_path / "old.onnx", car.spec, gain=0, bias=0.25))
    with coaching.Coach(car, model, tmp_path / "new.onnx", net="mine.py:Net") as coach:
        cockpit, thread = coach.cockpit, threading.Thread(target=coach.run, daemon=True)
        thread.start()
        for lesson in range(refusals + 1):
            student.may_finish.clear()
            cockpit.controls.hear(Hands(steer=-0.5))
            until(lambda: cockpit.tape.labels >= 5)
            cockpit.controls.hear(Hands())
            until(lambda: car.actions[-1].steer == 0.25)
            cockpit.orders["retrain"]()
            until(lambda: len(student.lessons) > lesson)  # noqa: B023
            driven = len(car.actions)
            until(lambda: len(car.actions) > driven + 3)  # noqa: B023
            assert car.actions[-1].steer == 0.25
            student.may_finish.set()
            until(lambda: "drives" in coach.chart.note)
        until(lambda: len(coach.rounds) == 2 and coach.rounds[1].seconds)
        cockpit.orders["finish"]()
        thread.join()
    assert car.actions[-1].steer == -0.5, "the model's own 0.25 was no label"
    assert len(student.lessons[-1]) == refusals + 1 and not coach.has_unlearnt and student.net == "mine.py:Net"
    assert coach.rounds[0].takeovers >= 1 and coach.chart.series[""][1] > coach.chart.series[""][2] == 0


def test_the_scripted_teacher_coaches_a_real_model(tmp_path, monkeypatch, capsys):
    from copycar.learn.train import train

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(coaching, "MOST_STEPS", 100)
    assert main(["record", "sim:paper", "-o", "lap.drive", "--driver", "expert", "--laps", "1"]) == 0
    train("lap.drive", "raw.onnx", start_from="scratch", steps=1, must_learn=False)
    assert (
        main(["coach", "raw.onnx", "sim:paper", "-o", "new.onnx", "--data", "lap.drive", "--headless", "--rounds", "1"])
        == 0
    )
    assert "Wrote new.onnx" in capsys.readouterr().out
    corrections = read("new-corrections/001.drive")
    assert 30 < corrections.labelled.sum() < len(corrections)
    assert Model("new.onnx").info.made["data"] == ["lap.drive", "001.drive"]
    lap = read("lap.drive")
    frames = np.stack([lap.frame(index) for index in range(len(lap))])
    raw, new = (np.mean((Model(name).predict(frames) - lap.steer) ** 2) for name in ("raw.onnx", "new.onnx"))
    assert new < raw / 20


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    write_tiny_model("straight.onnx", gain=0)
    return tmp_path


def test_a_script_records_its_laps_with_side_cameras_at_the_speed_given(folder):
    assert main(["record", SMALL_LAKE, "-o", "a.drive", "--driver", "keyboard", "--laps", "0.05", "--speed", "9"]) == 0
    recording = read("a.drive")
    assert recording.labelled.all() and recording.jpeg(0, 1) and recording.jpeg(0, 2)
    assert np.median(recording.speed) == pytest.approx(4.02, rel=0.1)
    metres = recording.speed.sum() / recording.spec.rate_hz
    assert metres == pytest.approx(0.05 * open_vehicle(SMALL_LAKE).track.length_m, rel=0.05)


@pytest.mark.parametrize(("laps", "ending"), [([], "Left the road"), (["--laps", "0.01"], "Finished")])
def test_with_nobody_there_a_simulated_drive_ends_by_itself(folder, capsys, laps, ending):
    assert main(["drive", "straight.onnx", SMALL_LAKE, "--record", "run.drive", *laps]) == 0
    said = capsys.readouterr().err
    assert ending in said and "http" not in said
    assert not read("run.drive").labelled.any()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (f"drive straight.onnx {SMALL_LAKE} --speed quick", "9mph"),
        (f"drive straight.onnx {SMALL_LAKE} --route left,up", "'up'"),
        (f"drive straight.onnx {SMALL_LAKE} --laps 0", "above zero"),
        (f"drive straight.onnx {SMALL_LAKE} --port 70000", "--port"),
        (f"drive straight.onnx {SMALL_LAKE} --record mine.drive", "never overwritten"),
        ("drive straight.onnx sim:paper --record new.drive", "another shape"),
        (f"record {SMALL_LAKE} -o mine.drive --driver expert", "never overwritten"),
        (f"record {SMALL_LAKE} -o new.drive --driver ace", "keyboard"),
        (f"record {SMALL_LAKE} -o new.drive --headless", "--driver expert"),
        (f"coach straight.onnx {SMALL_LAKE} -o mine.drive", "left alone"),
        (f"coach straight.onnx {SMALL_LAKE} -o new.onnx --data gone.drive", "gone.drive"),
        ("review gone.drive", "gone.drive"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_changed(folder, capsys, command, complaint):
    (folder / "mine.drive").write_text("precious")
    assert main(command.split()) == 1
    assert complaint in capsys.readouterr().err
    assert {path.name for path in folder.iterdir()} == {"mine.drive", "straight.onnx"}
    assert (folder / "mine.drive").read_text() == "precious"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGTERM")
def test_driving_udacity_with_the_page_needs_nothing_heavy(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-X", "importtime", "-m", "copycar", "drive", "straight.onnx", f"udacity:{port}"]
    said = ""
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            said += line
            if line.startswith("Waiting"):
                process.terminate()
    assert process.returncode == 0 and "Open http://127.0.0.1:" in said and "Traceback" not in said
    assert not {line.rpartition("|")[2].strip() for line in said.splitlines()} & {"torch", "numba", "cv2", "scipy"}


def test_a_real_car_that_nobody_can_arm_never_moves_and_says_why(monkeypatch):
    monkeypatch.setattr(driving, "os", SimpleNamespace(read=lambda *_: b"", isatty=lambda _: False))
    cockpit = Cockpit(car := Toy(physical=True, paced=True), lambda frame: 0.0)
    with pytest.raises(CopycarError, match="Nobody can arm"), driving.attended(cockpit, driving.PageArgs(), page=False):
        list(cockpit.run())
    assert set(car.actions) <= {Action()}
