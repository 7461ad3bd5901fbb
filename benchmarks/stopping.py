"""How soon the motors are at zero after each fault: real processes and the real `brickpi3`, on an emulated board.

About ten minutes.
"""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import WORK, figure, needs, run
from stand_ins.faults import FAULTS, Run, seconds_to_stop, silence_ssh

TIMES = 20
AT_ONCE = 3  # cars; mostly they sleep, and what they take from one another only makes the figures worse
TARGET_MS = 300


def trial(name, board="lego"):
    fault = FAULTS[name]
    with tempfile.TemporaryDirectory(dir=WORK) as folder, Run(folder, board, fault.remote, fault.gamepad) as car:
        car.go()
        time.sleep(random.uniform(0.2, 0.3))  # so that faults fall anywhere between two frames
        return 1000 * seconds_to_stop(car, fault)


def ssh_trial():
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        needs(result := silence_ssh(folder), "a network namespace")
        return 1000 * result[0]


def repeated(attempt, *arguments):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        times = list(pool.map(lambda _: attempt(*arguments), range(TIMES)))
    print(*arguments, f"worst {max(times):.0f} ms", file=sys.stderr)
    return times


def report(what, times):
    measured = f"{np.median(times):.0f} ms at the median, {max(times):.0f} ms at worst"
    figure(f"Motors at zero after {what}, {TIMES} times", measured, f"{TARGET_MS} ms", max(times) <= TARGET_MS)


def faults():
    cases = [(name, "lego") for name in FAULTS if name != "hung watchdog"]
    cases += [("hung loop", "servo"), ("SIGKILL of the program", "servo")]
    report(f"each of {len(cases)} faults", [ms for case in cases for ms in repeated(trial, *case)])


def watchdog():
    report("the watchdog hangs", repeated(trial, "hung watchdog"))


def ssh():
    report("an SSH session goes silent without closing", repeated(ssh_trial))


if __name__ == "__main__":
    run(faults, watchdog, ssh)
