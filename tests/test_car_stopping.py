"""Each fault once, with real processes. benchmarks/stopping.py times them."""

import signal
import subprocess
import sys
import time

import pytest

if sys.platform != "linux":
    pytest.skip("a car runs Linux", allow_module_level=True)

from stand_ins import PATIENCE_S, wait_until
from stand_ins.faults import COPYCAR, FAULTS, Run, seconds_to_stop


@pytest.mark.parametrize(("name", "board"), [*((name, "lego") for name in FAULTS), ("SIGKILL of the program", "servo")])
def test_the_motors_stop(name, board, tmp_path):
    fault = FAULTS[name]
    with Run(tmp_path, board, fault.remote, fault.gamepad) as run:
        run.go()
        seconds_to_stop(run, fault)
        if fault.says is not None:
            run.program.wait(PATIENCE_S)
            assert fault.says in run.said
            assert "Traceback" not in run.said
        assert not run.bench.car.driven


def test_a_car_stays_disarmed_until_told_go_and_car_stop_ends_the_run(tmp_path):
    with Run(tmp_path) as run:
        run.type(b"\n")
        time.sleep(0.5)
        assert run.bench.changes == []
        run.go()
        subprocess.run([*COPYCAR, "car", "stop", run.file], env=run.bench.environment, check=True)
        assert run.program.wait(PATIENCE_S) == 1
        assert "copycar car stop" in run.said
        assert not run.bench.car.driven


def test_a_car_that_was_suspended_for_long_does_not_set_off_again(tmp_path):
    with Run(tmp_path) as run:
        run.go()
        run.program.send_signal(signal.SIGSTOP)
        wait_until(lambda: not run.bench.car.driven)
        time.sleep(2.2)
        run.program.send_signal(signal.SIGCONT)
        assert run.program.wait(PATIENCE_S) == 1
        assert not run.bench.car.driven
