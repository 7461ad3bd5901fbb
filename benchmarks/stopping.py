"""How soon the motors are at zero after each fault: real processes and the real `brickpi3`, on an emulated board."""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stand_ins.faults import FAULTS, Run, seconds_to_stop, silence_ssh

WORK = Path(__file__).parent / "work" / "stopping"
TIMES = int(sys.argv[1]) if len(sys.argv) > 1 else 20
AT_ONCE = 4  # cars; mostly they sleep, and what they take from one another only makes the figures worse
TARGET_MS = 300


def trial(fault, board):
    with tempfile.TemporaryDirectory(dir=WORK) as folder, Run(folder, board, fault.remote, fault.gamepad) as run:
        run.go()
        time.sleep(random.uniform(0.2, 0.3))  # so that faults fall anywhere between two frames
        return 1000 * seconds_to_stop(run, fault)


def silent_ssh_trial(number):
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        return (result := silence_ssh(folder)) and 1000 * result[0]


def report(name, times):
    figures = f"worst {max(times):.0f} ms, median {np.median(times):.0f} ms, of {len(times)}"
    print(f"{name}: {figures} (target {TARGET_MS} every time)", flush=True)


def main():
    WORK.mkdir(parents=True, exist_ok=True)
    cases = [(name, "lego") for name in FAULTS] + [("hung loop", "servo"), ("SIGKILL of the program", "servo")]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for name, board in cases:
            report(f"{name}, {board} car", list(pool.map(trial, [FAULTS[name]] * TIMES, [board] * TIMES)))
        if all(times := list(pool.map(silent_ssh_trial, range(TIMES)))):
            report("SSH gone silent without closing, lego car", times)


if __name__ == "__main__":
    main()
