"""Each fault once, with real processes. benchmarks/stopping.py times them."""

import signal
import subprocess
import sys
import time
from itertools import cycle

import psutil
import pytest

if sys.platform != "linux":
    pytest.skip("a car runs Linux", allow_module_level=True)

from stand_ins import PATIENCE_S, endings, wait_until
from stand_ins.faults import COPYCAR, FAULTS, Run, Terminal, seconds_to_stop, silence_ssh

from copycar import read


@pytest.mark.parametrize(("name", "board"), [*((name, "lego") for name in FAULTS), ("SIGKILL of the program", "servo")])
def test_the_motors_stop(name, board, tmp_path):
    fault = FAULTS[name]
    with Run(tmp_path, board, fault.remote, fault.gamepad) as run:
        run.go()
        seconds_to_stop(run, fault)
        if fault.says is not None:
            run.terminal.wait_for_end()
            assert fault.says in run.terminal.said
        assert not run.bench.car.driven


@pytest.mark.parametrize(("command", "way"), list(zip(endings.COMMANDS, cycle(reversed(endings.WAYS)))))
def test_a_command_that_is_ended_leaves_all_in_order(command, way, tmp_path):
    """benchmarks/endurance.py tries every way on every command."""
    endings.end(command, way, tmp_path)


def test_a_car_stays_disarmed_until_told_go_and_car_stop_ends_the_run(tmp_path):
    with Run(tmp_path) as run:
        run.terminal.type(b"\n")
        time.sleep(0.5)
        assert run.bench.changes == []
        run.go()
        subprocess.run([*COPYCAR, "car", "stop", run.file], env=run.bench.environment, check=True)
        assert run.program.wait(PATIENCE_S) == 1
        assert "copycar car stop" in run.terminal.said
        assert not run.bench.car.driven


def test_a_recording_made_on_the_car_survives_sudden_death(tmp_path):
    with Run(tmp_path) as run:
        run.go()
        time.sleep(3)
        run.program.kill()
    recording = read(tmp_path / "run.drive")
    assert len(recording) > 0 and recording.frame(len(recording) - 1) is not None


def test_a_car_that_can_record_no_more_stops_and_says_so(tmp_path):
    with Run(tmp_path) as run:
        run.go()
        wait_until(lambda: (tmp_path / "run.drive").stat().st_size > 50_000)
        room = (tmp_path / "run.drive").stat().st_size + 50_000
        psutil.Process(run.program.pid).rlimit(psutil.RLIMIT_FSIZE, (room, room))
        assert run.terminal.wait_for_end() == 1
        assert "run.drive has stopped" in run.terminal.said and not run.bench.car.driven
    assert read(tmp_path / "run.drive").frame(0) is not None


def test_a_second_command_on_the_car_is_told_why_not_and_disturbs_nothing(tmp_path):
    with Run(tmp_path) as run:
        run.go()
        for words in (["car", "check"], ["car", "serve"], ["record", "car.toml", "-o", "second.drive"]):
            with Terminal(*words, cwd=tmp_path, env=run.bench.environment) as second:
                assert second.wait_for_end() == 1
                assert "Another copycar" in second.said and "FIX" not in second.said
        wait_until(lambda: run.bench.car.driven)
        assert run.program.poll() is None and not (tmp_path / "second.drive").exists()


def test_a_car_that_was_suspended_for_long_does_not_set_off_again(tmp_path):
    with Run(tmp_path) as run:
        run.go()
        run.program.send_signal(signal.SIGSTOP)
        wait_until(lambda: not run.bench.car.driven)
        time.sleep(2.2)
        run.program.send_signal(signal.SIGCONT)
        assert run.program.wait(PATIENCE_S) == 1
        assert not run.bench.car.driven


def test_an_ssh_connection_that_goes_silent_ends_the_run(tmp_path):
    _, said = silence_ssh(tmp_path) or pytest.skip("needs a network namespace")
    assert "SSH connection went silent" in said
