"""Whole runs: the judge's keys, going on after a break, and the model that comes out."""

import json
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stand_ins import free_port, wait_until
from stand_ins.boards import LegoCar
from stand_ins.rigs import LEGO, on_bench, served
from stand_ins.udacity import Road, UdacitySimulator
from stripe_world import CAMERA, SPEC, stripe_recording, stripe_view

import copycar
from copycar import Action, CopycarError, End, Model, Observation, Vehicle, images
from copycar.cli import main
from copycar.cli.judge_keys import obey, terminal_keys
from copycar.cockpit import Cockpit, Key, Press
from copycar.core import Feedback
from copycar.learn.dqn import DQN
from copycar.learn.dqn_recipes import Recipe
from copycar.recordings import read_steps
from copycar.trials.journal import Attempt, Journal
from copycar.trials.judge import REACTION_S, verdict_of
from copycar.vehicles.car.vehicle import Car

BRIEF = Recipe(updates=2)
SAMPLES = Path(__file__).parent / "samples"


def journal_of(result):
    return Journal(result.folder, {})


class Floor(Vehicle):
    """A car that knows nothing of the track. `script` maps a step's number to what its judge does during that step."""

    spec = replace(SPEC, physical=True)

    def __init__(self, script):
        self.script, self.actions, self.armed, self.moving = script, [], False, False
        self.image = stripe_view(CAMERA)

    def reset(self, seed=None):
        return Feedback(Observation(self.image, len(self.actions) / 10, resumed=True))

    def step(self, action):
        self.actions.append(action)
        self.moving = action.throttle > 0
        self.script.get(len(self.actions), lambda cockpit: None)(self.cockpit)
        return Feedback(Observation(self.image, len(self.actions) / 10))

    def stop(self):
        self.moving = False

    def arm(self):
        self.armed = True

    def disarm(self):
        self.armed = self.moving = False


def typing(keys):
    return lambda cockpit: obey(cockpit, keys)


def judged_by(person, vehicle=None):
    """An `attend` that runs `person(cockpit, ready)` in a thread. `ready(text)` waits for that prompt."""
    faults = []

    @contextmanager
    def attend(cockpit):
        def play():
            try:
                person(cockpit, lambda text: wait_until(lambda: f"Ready for {text}" in cockpit.chart.note, text))
            except BaseException as fault:
                faults.append(fault)
                obey(cockpit, "q")

        if vehicle:
            vehicle.cockpit = cockpit
        thread = threading.Thread(target=play, daemon=True)
        thread.start()
        yield
        thread.join()
        if faults:
            raise faults[0]

    return attend


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    output = tmp_path_factory.mktemp("paper") / "model.onnx"
    return copycar.reinforce("sim:paper", output, judge="auto", start_from="scratch", seed=1)


def test_it_learns_the_paper_track_and_the_file_drives_the_test_part(solved):
    assert solved.episodes == solved.episodes_to_solve <= 15
    model = Model(solved.path)
    with copycar.open_vehicle("sim:paper,part=test") as car:
        runs = [list(copycar.drive(car, model, seed=seed)) for seed in range(5)]
        assert sum(steps[-1].end is End.FINISHED for steps in runs) >= 4
        assert max(step.observation.speed for steps in runs for step in steps) < 1.15 * car.spec.cruise_speed
    assert model.activations(runs[0][0].observation.image)
    assert (solved.folder / "distance.png").read_bytes().startswith(b"\x89PNG")


def test_the_auto_judge_presses_late_and_episodes_keep_off_the_test_part(solved):
    with copycar.open_vehicle("sim:paper,part=test") as car:
        start = car.reset().truth
    for attempt in journal_of(solved).attempts:
        steps = [step for _, step in read_steps(solved.folder / attempt.file)]
        assert all(step.reward is None and step.end is None for step in steps)
        assert (np.hypot(steps[0].truth.x - start.x, steps[0].truth.y - start.y) < 0.1) == attempt.test
        happened = next(n for n, step in enumerate(steps) if step.truth.off_road or step.truth.laps >= 1)
        assert 3 <= len(steps) - 1 - happened <= 9
        assert (attempt.end is End.FAILED) == steps[happened].truth.off_road


def test_the_command_reports_a_finished_run_and_refuses_to_mix_two(solved, capsys):
    command = ["reinforce", "sim:paper", "-o", str(solved.path), "--judge", "auto", "--json", "--seed"]
    assert main([*command, "1"]) == 0
    assert json.loads(capsys.readouterr().out)["episodes_to_solve"] == solved.episodes_to_solve
    assert main([*command, "2"]) == 1
    assert "seed is 1, not 2" in capsys.readouterr().err


def test_training_goes_on_from_the_model(solved, tmp_path):
    laps = stripe_recording(frames=40)
    weaving = replace(laps, load=lambda row, _: images.encode(stripe_view(laps.spec.camera, right_m=row % 3 - 1)))
    result = copycar.train(weaving, tmp_path / "m.onnx", start_from=solved.path, steps=2, must_learn=False)
    assert Model(result.path).info.net == "glance" and result.confusion is None


def test_a_person_pauses_fails_corrects_a_slip_and_tests(tmp_path, monkeypatch):
    def fail(cockpit):
        assert car.moving
        obey(cockpit, "f")
        assert not car.moving and not car.armed  # before the loop has even heard

    def person(cockpit, ready):
        ready("episode 1. Put the car at the start of the training part")
        assert car.actions == []
        obey(cockpit, "r")
        ready("episode 2")
        assert len(car.actions) == 20
        obey(cockpit, "r")
        ready("test run 1")
        obey(cockpit, "f")  # the G was a slip
        wait_until(lambda: any("Episode 2 failed" in line for line in lines))
        obey(cockpit, "r")

    def update(dqn, real=DQN.update):
        assert not car.moving
        real(dqn)

    monkeypatch.setattr(DQN, "update", update)
    car, lines = Floor({5: typing("p"), 10: typing("r"), 20: fail, 30: typing("g"), 35: typing("pf")}), []
    result = copycar.reinforce(
        car, tmp_path / "m.onnx", recipe=BRIEF, episodes=2, attend=judged_by(person, car), tell=lines.append
    )
    assert [action == Action() for action in car.actions[:12]] == [False] * 5 + [True] * 5 + [False] * 2
    attempts = journal_of(result).attempts
    assert [(a.test, a.end, a.seconds) for a in attempts] == [
        (False, End.FAILED, pytest.approx(1.5)),
        (False, End.FAILED, pytest.approx(1.0)),
        (True, End.FAILED, pytest.approx(0.5)),
    ]
    assert copycar.read(result.folder / attempts[0].file).episode.tolist() == [0] * 5 + [1] * 10
    assert result.episodes_to_solve is None and Model(result.path).sets_pace


@pytest.mark.parametrize("battery_dies", [False, True])
def test_a_run_goes_on_after_a_break_with_every_frame(tmp_path, battery_dies):
    def break_off(cockpit):
        if battery_dies:  # what is on the disk at this moment is all that there will be
            wait_until(lambda: committed(tmp_path / "m-run" / "episode-002.drive") == 14)
            shutil.copytree(tmp_path / "m-run", tmp_path / "dead-run")
        raise KeyboardInterrupt

    def committed(path):
        try:
            return len(copycar.read(path))
        except CopycarError:
            return 0

    def person(cockpit, ready):
        for episode in episodes:
            ready(f"episode {episode}")
            obey(cockpit, "r")

    car, episodes = Floor({10: typing("f"), 25: break_off}), [1, 2]
    first = copycar.reinforce(car, tmp_path / "m.onnx", recipe=BRIEF, attend=judged_by(person, car))
    assert first.interrupted and first.path.exists() and not car.armed

    car, episodes = Floor({5: typing("gq")}), [3]
    output = tmp_path / ("dead.onnx" if battery_dies else "m.onnx")
    again = copycar.reinforce(car, output, recipe=BRIEF, attend=judged_by(person, car))
    attempts = journal_of(again).attempts
    assert [attempt.end for attempt in attempts] == [End.FAILED, None, End.FINISHED]
    assert [len(copycar.read(again.folder / attempt.file)) for attempt in attempts] == [10, 14, 5]
    assert Model(again.path).info.made["updates"] == 2 * BRIEF.updates


def test_demonstrations_are_learnt_before_the_car_moves(tmp_path):
    def person(cockpit, ready):
        ready("episode 1")
        obey(cockpit, "q")

    car = Floor({})
    result = copycar.reinforce(
        car, tmp_path / "m.onnx", recipe=BRIEF, data=[stripe_recording()], attend=judged_by(person, car)
    )
    assert car.actions == [] and Model(result.path).info.made["updates"] > 0
    with pytest.raises(CopycarError, match="another shape"):
        copycar.reinforce("sim:paper", tmp_path / "n.onnx", judge="auto", data=[stripe_recording()])


def one_episode(moved):
    def person(cockpit, ready):
        ready("episode 1")
        obey(cockpit, "r")
        wait_until(moved, "the car to move")
        since = cockpit.view.observation.time
        wait_until(lambda: cockpit.view.observation.time > since + 0.1, "more frames")
        obey(cockpit, "f")
        ready("episode 2")
        obey(cockpit, "q")

    return judged_by(person)


def test_udacitys_simulator(tmp_path):
    port, road = free_port(), Road(images.encode(np.zeros((160, 320, 3), np.uint8)))
    with UdacitySimulator(port, road, frame_s=0.02) as simulator:
        with pytest.raises(CopycarError, match="you are the judge"):
            copycar.reinforce(f"udacity:{free_port()}", tmp_path / "m.onnx", judge="auto")
        attend = one_episode(lambda: road.speed > 0.5)
        result = copycar.reinforce(f"udacity:{port}", tmp_path / "m.onnx", recipe=BRIEF, attend=attend)
        assert simulator.most_in_flight == 1 and not simulator.stalled
    (episode,) = journal_of(result).attempts
    assert episode.end is End.FAILED and episode.metres > 0
    assert max(abs(steer) for steer, _ in simulator.commands) < 0.6  # no more than its tyres hold


def test_a_served_car(tmp_path):
    with on_bench(LegoCar(), tmp_path) as bench, served(lambda: Car(LEGO)) as link:
        attend = one_episode(lambda: bench.car.driven)
        result = copycar.reinforce(link, tmp_path / "m.onnx", recipe=BRIEF, attend=attend)
        wait_until(lambda: not bench.car.driven)
    assert [attempt.end for attempt in journal_of(result).attempts] == [End.FAILED]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_keys_need_no_enter_and_neither_typing_ahead_nor_f3_releases_the_car():
    import termios

    keyboard, terminal = os.openpty()
    own, cockpit, presses = os.dup(0), Cockpit(Floor({}), judged=True), []
    os.dup2(terminal, 0)
    try:
        before = termios.tcgetattr(0)
        os.write(keyboard, b"r")
        assert os.read(keyboard, 1) == b"r"  # its echo, so it has arrived
        with terminal_keys(cockpit, alone=True):
            os.write(keyboard, b"\x1bOR\x1b[F")
            assert cockpit.held
            os.write(keyboard, b"pFg")
            wait_until(lambda: presses.extend(cockpit.presses()) or len(presses) >= 3)
            assert [press.key for press in presses] == [Key.PAUSE, Key.FAILED, Key.FINISHED]
            os.write(keyboard, b"r")
            wait_until(lambda: not cockpit.held)
        assert termios.tcgetattr(0) == before
    finally:
        os.dup2(own, 0)
        for descriptor in (own, keyboard, terminal):
            os.close(descriptor)
    cockpit.stop()
    obey(cockpit, "\x1bOR")
    assert cockpit.held


def test_a_slow_picture_moves_the_blame_further_back():
    assert verdict_of([Press(Key.FAILED, 9.7), Press(Key.PAUSE, 10)], 10).late_s == pytest.approx(REACTION_S + 0.3)
    assert verdict_of([Press(Key.PAUSE, 10)], 10) is None


@pytest.mark.parametrize(
    ("runs", "solved_by"), [("ggggggggg", 9), ("gggfgggggg", 10), ("f", None), ("gfgf", None), ("h", None)]
)
def test_solved_is_nine_of_ten_without_help(tmp_path, runs, solved_by):
    journal = Journal(tmp_path / "run", {})
    for number, run in enumerate(runs, 1):
        journal.attempts.append(Attempt(0, True, "", End.FAILED if run == "f" else End.FINISHED, helped=run == "h"))
        assert journal.latest_test.decided == (number == len(runs))
    assert journal.latest_test.solved == bool(solved_by)


def test_the_journals_first_format_is_read_and_a_newer_one_refused(tmp_path):
    stored = json.loads((SAMPLES / "format-1.journal.json").read_text())
    (tmp_path / "journal.json").write_text(json.dumps(stored))
    assert [attempt.end for attempt in Journal(tmp_path, {"seed": 0}).episodes] == [End.FAILED]
    (tmp_path / "journal.json").write_text(json.dumps({**stored, "format": 2}))
    with pytest.raises(CopycarError, match="newer copycar"):
        Journal(tmp_path, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recipe", "dave2"], "default, pi-mobile"),
        (["--reward", "missing.py:reward"], "no file 'missing.py'"),
        (["--reward", "reward.py"], "names no file"),
        (["--episodes", "0"], "1 or more"),
        (["--test-part", "bridge"], "training, test, whole"),
        (["--from", "missing.onnx"], "no model at"),
    ],
)
def test_mistakes_are_named_and_leave_nothing_behind(tmp_path, capsys, options, message):
    assert main(["reinforce", "sim:paper", "-o", str(tmp_path / "m.onnx"), "--judge", "auto", *options]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
