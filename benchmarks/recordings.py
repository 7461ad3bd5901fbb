"""The recorder under kills and at full speed, how fast recordings open, and input just within each limit."""

import itertools
import json
import math
import os
import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from harness import COPYCAR, WORK, empty, figure, listed, needs, run, timed

from copycar import images
from copycar.core import UDACITY, Action, CopycarError, Observation, Step
from copycar.recordings import Recorder, read
from copycar.recordings.clock import time_in_name
from copycar.recordings.sources import MAX_ROWS, NothingUsable

CAP_GB, CAP_CPU_S = 6, 300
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
    command = f"import recordings; recordings.record_until_killed({str(path)!r}, {0.05 if number % 5 else 0})"
    with subprocess.Popen([sys.executable, "-c", command], stdout=subprocess.PIPE, cwd=WORK.parents[1]) as child:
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
    empty()
    with ThreadPoolExecutor(4) as pool:
        lost = [seconds for seconds in pool.map(kill_once, range(200)) if seconds is not None]
    measured, met = f"{len(lost)} open, at most {max(lost):.1f} s short", len(lost) == 200 and max(lost) <= 1
    figure("The recorder killed at 200 random moments", measured, "All open, at most 1 s short", met)


def speed():
    empty()
    started = time.perf_counter()
    with Recorder(WORK / "hour.drive", SIMULATED) as recorder:
        for number in range(72_000):
            recorder.append(step(number))
    rate, missing = 72_000 / (time.perf_counter() - started), 72_000 - len(read(WORK / "hour.drive"))
    figure("Recording an hour of 320x160", f"{rate:,.0f} frames/s, {missing} dropped", "None dropped", not missing)
    waits = []
    with Recorder(empty() / "live.drive", UDACITY) as recorder:
        for number in range(500):
            started = time.perf_counter()
            recorder.append(step(number))
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.01)
    figure("One append in real time: median, p99", listed(np.percentile(waits, [50, 99]), "{:.2f} ms"))


def make_each_kind(count, image_count, image):
    """Our own file, a log and a tub. Past `image_count`, rows use the same images again."""
    empty()
    camera = replace(UDACITY.camera, width=image.shape[1], height=image.shape[0])
    with Recorder(WORK / "own.drive", replace(SIMULATED, camera=camera)) as ours:
        for number in range(image_count):
            ours.append(step(number, image))
    with closing(sqlite3.connect(WORK / "own.drive")) as db, db:
        insert = "INSERT INTO steps (row, episode, time, command, label_steer) VALUES (?1, 0, ?1 / 20.0, 0, 0.1)"
        db.executemany(insert, zip(range(image_count, count)))
    for folder in ("log/IMG", "tub/images"):
        (WORK / folder).mkdir(parents=True)
    with (WORK / "log/driving_log.csv").open("w") as log, (WORK / "tub/catalog_0.catalog").open("w") as catalog:
        for number in range(count):
            stamp = time_in_name(datetime(2024, 1, 1) + timedelta(seconds=number % image_count / 14))
            names = [f"{side}_{stamp}.jpg" for side in ("center", "left", "right")]
            name = f"{number % image_count}_cam_image_array_.jpg"
            if number < image_count:
                if number < 100 or number % 10_000 == 0:  # a file takes only so many links
                    (original := WORK / f"{number}.jpg").write_bytes(images.encode(np.roll(image, 40 * number, 0)))
                for path in (*(f"log/IMG/{name}" for name in names), f"tub/images/{name}"):
                    os.link(original, WORK / path)
            paths = ",".join(f"C:\\Users\\user\\laps\\IMG\\{name}" for name in names)
            print(f"{paths},{math.sin(number / 9):.6f},0.98,0,30.18603", file=log)
            record = {"_index": number, "_timestamp_ms": 50 * number, "_session_id": "0", "cam/image_array": name}
            print(json.dumps(record | {"user/angle": 0.1, "user/mode": "user", "user/throttle": 0.5}), file=catalog)
    return [WORK / name for name in ("own.drive", "log", "tub")]


def opening():
    took = []
    for path in make_each_kind(100_000, 100_000, FRAME[:16, :32]):
        started = time.perf_counter()
        assert len(read(path)) == 100_000
        took.append(time.perf_counter() - started)
    figure("Opening 100,000 frames: our file, a log, a tub", listed(took, "{:.1f} s"), "2 s", max(took) <= 2)
    empty()


def capped(*command):
    needs(sys.platform == "linux", "Linux, to cap memory")
    return timed("prlimit", f"--data={CAP_GB * 10**9}", f"--cpu={CAP_CPU_S}", *command)


def costs(runs):
    return "; ".join(f"{each.cpu_seconds:.0f} s, {each.peak_gb:.1f} GB" for each in runs)


def most_rows():
    script = "import copycar, sys; assert len(copycar.read(sys.argv[1])) == int(sys.argv[2])"
    tenth, whole = (
        [capped(sys.executable, "-c", script, path, count) for path in make_each_kind(count, 1000, FRAME[:16, :32])]
        for count in (MAX_ROWS // 10, MAX_ROWS)
    )
    print(f"A tenth of the rows: {costs(tenth)}", file=sys.stderr)
    steady = all(big.cpu_seconds < 20 * small.cpu_seconds for small, big in zip(tenth, whole, strict=True))
    target = "Under 20 times a tenth's CPU time"
    figure(f"Opening {MAX_ROWS:,} rows, CPU and memory: our file; a log; a tub", costs(whole), target, steady)
    empty()


def largest_images():
    _, log, _ = make_each_kind(30, 30, images.resize(FRAME, (images.MAX_SIDE_PX,) * 2))
    runs = [capped(*COPYCAR, "inspect", log), capped(*COPYCAR, "train", log, "-o", WORK / "large.onnx")]
    figure("30 frames of 4096x4096, CPU and memory: `inspect`; `train`", costs(runs))
    empty()


def longest_track():
    """To and fro across the widest span allowed."""
    ends = [(1480 * ((row + end) % 2), 120 * row) for row in range(12) for end in (0, 1)]
    (track := empty() / "long.track").write_text(
        "shape open\n" + "".join(f"corner {x} {y} radius 40\n" for x, y in ends)
    )
    command = "record", f"sim:{track}", "--laps", 0.01, "--driver", "expert", "-o", WORK / "long.drive"
    figure("Building a track of 19 km and driving off, CPU and memory", costs([capped(*COPYCAR, *command)]))


if __name__ == "__main__":
    run(speed, opening, kills, most_rows, largest_images, longest_track)
