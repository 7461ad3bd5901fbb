"""A model that knows only the lake, coached on the jungle by the scripted teacher. About a minute and a half a seed.

python benchmarks/coach.py [SEED...]
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import copycar

WORK = Path(__file__).parent / "work" / "coach"
STARTS = 5


def run(command):
    words = [sys.executable, "-m", "copycar", *command.split()]
    return subprocess.run(words, cwd=WORK, check=True, stdout=subprocess.PIPE, text=True).stdout


def laps_finished(model):
    with copycar.open_vehicle("sim:jungle") as car:
        driver = copycar.Model(WORK / model)
        ends = [[step.end for step in copycar.drive(car, driver, seed=start)][-1] for start in range(STARTS)]
    return ends.count(copycar.End.FINISHED)


for seed in sys.argv[1:] or ["0"]:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    run(f"record sim:lake -o lake.drive --driver keyboard --seed {seed}")
    run(f"train lake.drive -o lake.onnx --seed {seed}")
    started = time.perf_counter()
    told = run(f"coach lake.onnx sim:jungle -o coached.onnx --teacher expert --headless --seed {seed}")
    seconds = time.perf_counter() - started
    takeovers = re.findall(r"take-overs: (\d+)", told)
    print(f"Seed {seed}: {len(takeovers)} rounds (target 3), with {', '.join(takeovers)} take-overs")
    print(f"Seed {seed}: coaching took {seconds:.0f} s (target 180)")
    before, after = laps_finished("lake.onnx"), laps_finished("coached.onnx")
    print(f"Seed {seed}: jungle laps finished unaided: {before} of {STARTS} before, {after} after (target {STARTS})")
shutil.rmtree(WORK)
