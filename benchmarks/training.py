"""Training on real recordings, beside Donkeycar. Twenty-five minutes.

DONKEY_VENV names a venv with donkeycar[pc]. REFEREE, if set, names an independent replay script to score with.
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
from harness import COPYCAR, WORK, empty, figure, listed, needs, real, run, timed

import copycar
from copycar.recordings.convert import convert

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


def test_frames():
    recording = copycar.read(real("donkey-test"))
    return recording.frames((160, 120))[0], recording.steer


def errors(path):
    model, (frames, steer) = copycar.Model(path), test_frames()
    return [float(np.mean(([model(frame // dimmed) for frame in frames] - steer) ** 2)) for dimmed in (1, 4)]


def donkeycar(data):
    """Its run, and then the seconds a frame, the error, and the error in the dark."""
    needs("DONKEY_VENV" in os.environ, "DONKEY_VENV")
    venv, car = Path(os.environ["DONKEY_VENV"], "bin"), empty(WORK / "car")
    timed(venv / "donkey", "createcar", "--path", car)
    shutil.copytree(data, car / "tub", copy_function=shutil.copyfile)  # Donkeycar writes to its tubs
    training = timed(venv / "donkey", "train", "--tub", "tub", "--model", "models/m.keras", cwd=car)
    np.savez(car / "test.npz", *test_frames())
    scored = timed(venv / "python", "-c", PEER_SCORE, car / "models/m.tflite", car / "test.npz").printed
    return training, *json.loads(next(line for line in scored.splitlines() if line.startswith("[")))


def tub():
    peer, peer_frame, peer_light, peer_dark = donkeycar(real("donkey-train"))
    timed(*COPYCAR, "train", real("lake"), "-o", WORK / "warm.onnx", "--steps", 50)  # compiles the kernel, once
    rows = []
    for seed in SEEDS:
        model = WORK / f"donkey-{seed}.onnx"
        ours = timed(*COPYCAR, "train", real("donkey-train"), "-o", model, "--seed", seed)
        rate = float(re.search(r"([\d,]+) samples/s", ours.printed)[1].replace(",", ""))
        rows.append((ours.seconds, ours.peak_gb, rate, *errors(model)))
    seconds, peak, rate, light, dark = np.median(rows, axis=0)
    model, times = copycar.Model(model), []
    for frame in test_frames()[0]:
        began = time.perf_counter()
        model(frame)
        times.append(time.perf_counter() - began)
    frame, seeds = median(times), listed((row[3] for row in rows), "{:.3f}")

    def beside(what, measured, target, met, theirs):
        figure(what, measured, target, met, f"Donkeycar {theirs}")

    fast = seconds <= peer.seconds / 15
    beside("`train` on donkey-train", f"{seconds:.1f} s", "A 15th of the peer's", fast, f"{peer.seconds:.0f} s")
    beside("MSE on donkey-test; a constant's is 0.171", seeds, "0.085", light <= 0.085, f"{peer_light:.3f}")
    beside("The same at quarter brightness", f"{dark:.3f}", "0.085", dark <= 0.085, f"{peer_dark:.3f}")
    beside("Peak memory", f"{peak:.2f} GB", "1.2 GB", peak <= 1.2, f"{peer.peak_gb:.2f} GB")
    ours, theirs = (f"{1000 * each:.3f} ms" for each in (frame, peer_frame))
    beside("One 160x120 frame, one thread", ours, "A fifth of the peer's", frame <= peer_frame / 5, theirs)
    figure("Samples a second, with augmentation", f"{rate:,.0f}", "12,000", rate >= 12_000)
    seconds = median(timed(*COPYCAR, "--help").seconds for _ in range(9))
    figure("`copycar --help`", f"{seconds:.2f} s", "0.2 s", seconds <= 0.2)


def busy():
    """Beside programs that never rest, such as a simulator. With one on each core, twice as long is fair."""
    command, seconds = (*COPYCAR, "train", real("lake"), "-o", WORK / "busy.onnx"), []
    for count in (0, 1, os.cpu_count()):
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
        try:
            seconds.append(median(timed(*command, "--seed", seed).seconds for seed in SEEDS))
        finally:
            for other in others:
                other.kill()
                other.wait()
    figure("`train` on lake: alone, beside one busy program, and beside one on each core", listed(seconds, "{:.0f} s"))


def short():
    """The first quarter of a minute, one minute and three minutes of the same tub."""
    for count in (300, 1200, 3600):
        data = empty(WORK / "short") / "tub"
        convert(copycar.read(real("donkey-train"))[:count], data, to="tub")
        peer, _, peer_error, _ = donkeycar(data)
        models = [WORK / f"short-{seed}.onnx" for seed in SEEDS]
        seconds = median(timed(*COPYCAR, "train", data, "-o", models[seed], "--seed", seed).seconds for seed in SEEDS)
        error = median(errors(model)[0] for model in models)
        figure(
            f"`train` on its first {count:,} frames; MSE on donkey-test",
            f"{seconds:.1f} s; {error:.3f}",
            "A tenth of the peer's; less than the peer's",
            seconds <= peer.seconds / 10 and error < peer_error,
            f"Donkeycar {peer.seconds:.0f} s; {peer_error:.3f}",
        )


def memory():
    """The lake's rows seventy times over, with three cameras."""
    big = empty(WORK / "big")
    shutil.copytree(real("lake") / "IMG", WORK / "IMG", copy_function=shutil.copyfile, dirs_exist_ok=True)
    (big / "IMG").mkdir()
    rows = (real("lake") / "driving_log.csv").read_text().splitlines()[1:]
    with (big / "driving_log.csv").open("w") as log:
        for year in range(1950, 2020):
            log.write("\n".join(rows).replace("_2016_", f"_{year}_") + "\n")
            for image in (WORK / "IMG").iterdir():
                os.link(image, big / "IMG" / image.name.replace("_2016_", f"_{year}_"))
    seconds, _, peak, _ = timed(*COPYCAR, "train", big, "-o", WORK / "big.onnx")
    figure(f"`train` on {70 * len(rows):,} rows of three cameras", f"{peak:.2f} GB, {seconds:.0f} s", "2 GB", peak <= 2)
    shutil.rmtree(big)


def replayed(model):
    """Interventions on the other driver's lake, with jitter and real response there, and on the jungle."""
    places = [real("lake-other-driver"), real("jungle")]
    if "REFEREE" in os.environ:
        printed = timed(sys.executable, os.environ["REFEREE"], model, *places).printed
        lake, jungle = (json.loads(found) for found in re.findall(r"\{.*\}", printed))
        return lake["interventions"], lake["jitter"], lake["real_response"], jungle["interventions"]
    lake, jungle = copycar.score(model, *places).each
    return lake.interventions, lake.jitter, lake.copying.real_response, jungle.interventions


def tell(what, most, models):
    """Gives the interventions on the jungle."""
    lake, jitter, response, jungle = np.median([replayed(model) for model in models], axis=0)
    figure(
        f"{what}: interventions on lake-other-driver; jitter; real response",
        f"{lake:.0f}; {jitter:.3f}; {response:.2f}",
        f"{most}; 0.03; 0.9",
        lake <= most and jitter <= 0.03 and response >= 0.9,
    )
    return jungle


def trained(data, name):
    return [copycar.train(data, WORK / f"{name}-{seed}.onnx", seed=seed).path for seed in SEEDS]


def replay():
    tell("`base` alone", 8, [copycar.save_base(copycar.read(real("lake")), WORK / "base.onnx")])
    jungle = tell("Trained on lake", 3, trained(real("lake"), "lake"))
    figure("Trained on lake: interventions on the real jungle", f"{jungle:.0f}", "25", jungle <= 25)


def little():
    lake, tub = copycar.read(real("lake")), copycar.read(real("donkey-train"))
    tell("Trained on half a lap of lake", 3, trained(lake[: len(lake) // 4], "half"))
    error = median(errors(model)[0] for model in trained(tub[:1200], "few"))
    figure("Trained on 1,200 frames of donkey-train: MSE on donkey-test", f"{error:.3f}", "0.116", error <= 0.116)


if __name__ == "__main__":
    run(tub, busy, short, memory, replay, little)
