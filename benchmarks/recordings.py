"""The recorder under kills and at full speed, and how fast 100,000 frames open. Takes about two minutes.

python benchmarks/recordings.py [kills] [speed] [opening]
"""

import itertools
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from copycar import images
from copycar.core import UDACITY, Action, CopycarError, Observation, Step
from copycar.recordings import Recorder, read
from copycar.recordings.sources import NothingUsable, time_in_name

WORK = Path(__file__).parent / "work" / "recordings"
SIMULATED = replace(UDACITY, real_time=False)
# Blocks of noise, which make a JPEG about as large as a real frame's.
FRAME = np.random.default_rng(0).integers(90, 150, (40, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)


def step(number, frame=FRAME):
    action = Action(number % 100 / 100, 0.3)
    return Step(Observation(frame, number / 20, 5.0), None, action, action)


def record_until_killed(path, wait_s):
    """Notes the wall time of each append beside the recording."""
    with Recorder(path, UDACITY if wait_s else SIMULATED) as recorder, open(f"{path}.times", "wb", 0) as times:
        for number in itertools.count():
            recorder.append(step(number))
            times.write(np.float64(time.time()).tobytes())
            if number == 0:
                print(flush=True)
            time.sleep(wait_s)


def kill_once(number):
    """The seconds lost, or None if the file does not open whole. One in five records as fast as it can."""
    path = WORK / f"killed-{number}.drive"
    command = [sys.executable, __file__, "child", str(path), "0.05" if number % 5 else "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(random.Random(number).uniform(0, 2))
        child.kill()
        killed_at = time.time()
    try:
        recording = read(path)
        kept = len(recording)
        if recording.row[-1] != kept - 1 or not recording[-200:].frames((8, 8))[1].all():
            return None
    except NothingUsable:  # it opened, but was killed before its first frame was written
        kept = 0
    except CopycarError:
        return None
    lost = np.fromfile(f"{path}.times")[kept:]
    for file in WORK.glob(f"{path.name}*"):
        file.unlink()
    return killed_at - lost[0] if len(lost) else 0.0


def kills():
    with ThreadPoolExecutor(4) as pool:
        lost = [seconds for seconds in pool.map(kill_once, range(200)) if seconds is not None]
    print(f"Killed at 200 random moments, files that open: {len(lost)} (target 200)")
    print(f"Most lost to a kill: {max(lost):.2f} s (target 1 s)")


def speed():
    peak_mb, started = [], time.perf_counter()
    with Recorder(WORK / "hour.drive", SIMULATED) as recorder:
        for number in range(72_000):
            recorder.append(step(number))
            if number in (24_000, 71_999):
                peak_mb.append(
                    resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
                )
    rate, missing = 72_000 / (time.perf_counter() - started), 72_000 - len(read(WORK / "hour.drive"))
    print(f"An hour of 320x160 at full speed: {rate:,.0f} frames/s, {missing} dropped (target none)")
    print(f"Peak memory after 20 minutes and after 60: {peak_mb[0]:.0f} and {peak_mb[1]:.0f} MB (target flat)")
    (WORK / "hour.drive").unlink()
    waits = []
    with Recorder(WORK / "live.drive", UDACITY) as recorder:
        for number in range(500):
            started = time.perf_counter()
            recorder.append(step(number))
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.01)
    print(f"One append in real time: {np.median(waits):.2f} ms, {np.percentile(waits, 99):.2f} ms at p99")


def opening(count=100_000):
    small = FRAME[:16, :32]
    with Recorder(WORK / "long.drive", replace(SIMULATED, camera=replace(UDACITY.camera, width=32, height=16))) as ours:
        for number in range(count):
            ours.append(step(number, small))
    jpeg, rows, records = images.encode(small), [], []
    for folder in ("udacity/IMG", "tub/images"):
        (WORK / folder).mkdir(parents=True)
    for number in range(count):
        stamp = time_in_name(datetime(2024, 1, 1) + timedelta(seconds=number / 14))
        names = [f"{side}_{stamp}.jpg" for side in ("center", "left", "right")]
        name = f"{number}_cam_image_array_.jpg"
        if number % 10_000 == 0:
            original = WORK / f"{number}.jpg"
            original.write_bytes(jpeg)
        for path in (*(f"udacity/IMG/{name}" for name in names), f"tub/images/{name}"):
            os.link(original, WORK / path)
        rows.append(",".join([*(f"C:\\Users\\user\\laps\\IMG\\{name}" for name in names), "-0.145,0.98,0,30.18603"]))
        record = {"_index": number, "_timestamp_ms": 50 * number, "_session_id": "0", "cam/image_array": name}
        records.append(json.dumps(record | {"user/angle": 0.1, "user/mode": "user", "user/throttle": 0.5}))
    (WORK / "udacity" / "driving_log.csv").write_text("\n".join(rows))
    (WORK / "tub" / "catalog_0.catalog").write_text("\n".join(records))
    for name in ("long.drive", "udacity", "tub"):
        started, cpu = time.perf_counter(), time.process_time()
        frames = len(read(WORK / name))
        wall, cpu = time.perf_counter() - started, time.process_time() - cpu
        print(f"Opening {frames:,} frames, {name}: {wall:.2f} s, {cpu:.2f} s of CPU (target 2 s)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        record_until_killed(sys.argv[2], float(sys.argv[3]))
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    for part in (speed, opening, kills):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
    shutil.rmtree(WORK)
