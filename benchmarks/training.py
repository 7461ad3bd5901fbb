"""Training on real recordings, beside Donkeycar.

COPYCAR_REAL_DATA names a folder with lake, lake-other-driver, jungle, donkey-train and donkey-test. DONKEY_VENV, if
set, names a venv with donkeycar[pc]. REFEREE, if set, names an independent replay script to score with as well.
Give the parts to run, or none for all: peer speed memory replay little.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

import copycar

DATA = Path(os.environ["COPYCAR_REAL_DATA"])
WORK = Path(__file__).absolute().parent / "work" / "training"
COPYCAR = [sys.executable, "-m", "copycar"]
SEEDS = range(3)

PEER_SCORE = """
import json, sys, time, numpy as np, tensorflow as tf
frames, steer = np.load(sys.argv[2]).values()
net = tf.lite.Interpreter(sys.argv[1], num_threads=1)
net.allocate_tensors()
given = net.get_input_details()[0]["index"]
def run(frame):
    net.set_tensor(given, frame[None].astype(np.float32) / 255)
    began = time.perf_counter()
    net.invoke()
    return time.perf_counter() - began, *(net.get_tensor(each["index"]).item() for each in net.get_output_details())
light, dark = (np.array([run(frame // dimmed) for frame in frames]) for dimmed in (1, 4))
angle = 1 + ((light[:, 1:] - steer[:, None]) ** 2).mean(0).argmin()
print(json.dumps([np.median(light[:, 0]), *(((each[:, angle] - steer) ** 2).mean() for each in (light, dark))]))
"""


def timed(*command, cwd=None):
    """Seconds, peak gigabytes and what it printed."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=cwd) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, printed[-2000:]
    return time.perf_counter() - began, usage.ru_maxrss / 1e6, printed


def test_frames():
    recording = copycar.read(DATA / "donkey-test")
    return recording.frames((160, 120))[0], recording.steer


def errors(path):
    model, (frames, steer) = copycar.Model(path), test_frames()
    return [float(np.mean(([model(frame // dimmed) for frame in frames] - steer) ** 2)) for dimmed in (1, 4)]


def peer():
    if "DONKEY_VENV" not in os.environ:
        return print("Donkeycar: not run, for DONKEY_VENV is not set")
    venv, car = Path(os.environ["DONKEY_VENV"], "bin"), WORK / "car"
    shutil.rmtree(car, ignore_errors=True)
    timed(venv / "donkey", "createcar", "--path", car)
    shutil.copytree(DATA / "donkey-train", car / "tub", copy_function=shutil.copyfile)  # Donkeycar writes to its tubs
    seconds, peak, printed = timed(venv / "donkey", "train", "--tub", "tub", "--model", "models/m.keras", cwd=car)
    epochs = len(re.findall(r"Epoch \d+/\d+", printed))
    np.savez(car / "test.npz", *test_frames())
    scored = timed(venv / "python", "-c", PEER_SCORE, car / "models/m.tflite", car / "test.npz")[2]
    latency, light, dark = json.loads(next(line for line in scored.splitlines() if line.startswith("[")))
    print(f"Donkeycar: {seconds:.0f} s for {epochs} epochs, {peak:.2f} GB, MSE {light:.3f}, dark {dark:.3f}")
    print(f"Donkeycar, one frame in TFLite: {latency * 1000:.3f} ms")


def speed():
    timed(*COPYCAR, "train", DATA / "lake", "-o", WORK / "warm.onnx", "--steps", "50")  # compiles the kernel, once
    rows = []
    for seed in SEEDS:
        model = WORK / f"donkey-{seed}.onnx"
        seconds, peak, printed = timed(*COPYCAR, "train", DATA / "donkey-train", "-o", model, "--seed", str(seed))
        rows.append(
            (seconds, peak, float(re.search(r"([\d,]+) samples/s", printed)[1].replace(",", "")), *errors(model))
        )
    seconds, peak, rate, light, dark = np.median(rows, axis=0)
    print(f"train on donkey-train: {seconds:.1f} s (target: a 15th of Donkeycar's), {peak:.2f} GB (1.2)")
    print(f"training rate: {rate:,.0f} samples/s (12,000)")
    seeds = [round(row[3], 4) for row in rows]
    print(f"MSE on donkey-test: {light:.4f}, at quarter brightness {dark:.4f} (0.085); seeds {seeds}")
    model, times = copycar.Model(model), []
    for frame in test_frames()[0]:
        began = time.perf_counter()
        model(frame)
        times.append(time.perf_counter() - began)
    print(f"one frame: {median(times) * 1000:.3f} ms (a fifth of Donkeycar's)")
    print(f"copycar --help: {median(timed(*COPYCAR, '--help')[0] for _ in range(9)):.3f} s (0.2)")


def memory():
    """The lake's rows seventy times over, with three cameras."""
    big = WORK / "big"
    shutil.rmtree(big, ignore_errors=True)
    shutil.copytree(DATA / "lake" / "IMG", WORK / "IMG", copy_function=shutil.copyfile, dirs_exist_ok=True)
    (big / "IMG").mkdir(parents=True)
    rows = (DATA / "lake" / "driving_log.csv").read_text().splitlines()[1:]
    with (big / "driving_log.csv").open("w") as log:
        for year in range(1950, 2020):
            log.write("\n".join(rows).replace("_2016_", f"_{year}_") + "\n")
            for image in (WORK / "IMG").iterdir():
                os.link(image, big / "IMG" / image.name.replace("_2016_", f"_{year}_"))
    seconds, peak, _ = timed(*COPYCAR, "train", big, "-o", WORK / "big.onnx")
    print(f"train on {70 * len(rows):,} rows of three cameras: {seconds:.0f} s, {peak:.2f} GB (2)")
    shutil.rmtree(big)


def replayed(model):
    """Interventions on the other driver's lake, with jitter and real response there, and on the jungle."""
    places = [DATA / "lake-other-driver", DATA / "jungle"]
    if "REFEREE" in os.environ:
        printed = timed(sys.executable, os.environ["REFEREE"], model, *places)[2]
        lake, jungle = (json.loads(found) for found in re.findall(r"\{.*\}", printed))
        return lake["interventions"], lake["jitter"], lake["real_response"], jungle["interventions"]
    lake, jungle = copycar.score(model, *places).each
    return lake.interventions, lake.jitter, lake.copying.real_response, jungle.interventions


def tell(what, targets, models):
    rows = [replayed(model) for model in models]
    lake, jitter, response, jungle = np.median(rows, axis=0)
    print(f"{what}: lake-other-driver {lake:.0f}, jungle {jungle:.0f} ({targets})", end="; ")
    print(f"jitter {jitter:.3f} (0.03), real response {response:.2f} (0.9); seeds {[(row[0], row[3]) for row in rows]}")


def trained(data, name, **settings):
    return [copycar.train(data, WORK / f"{name}-{seed}.onnx", seed=seed, **settings).path for seed in SEEDS]


def replay():
    timed(*COPYCAR, "base", DATA / "lake", "-o", WORK / "base.onnx")
    tell("base", "8 on the lake", [WORK / "base.onnx"])
    tell("trained on lake", "3 and 25", trained(DATA / "lake", "lake"))


def little():
    lake, tub = copycar.read(DATA / "lake"), copycar.read(DATA / "donkey-train")
    tell("trained on half a lap", "3 on the lake", trained(lake[: len(lake) // 4], "half"))
    scores = [round(errors(model)[0], 4) for model in trained(tub[:1200], "few")]
    print(f"first 1,200 frames of donkey-train: MSE {median(scores):.3f} (0.116); seeds {scores}")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for part in (peer, speed, memory, replay, little):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
