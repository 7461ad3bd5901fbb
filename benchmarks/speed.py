"""Every command, Python call and report page on tiny input, usual input and ten times that. Twenty minutes.

The data is a scripted driver's laps of a random track that nothing was tuned to. The last figure in each row is of the
usual input again, with every library that has a switch held to AVX2 and float32. ONNX Runtime has none.
"""

import json
import math
import shutil
import sys
import time

from harness import COPYCAR, WORK, empty, figure, run, timed

import copycar

TRACK = "sim:random-41"
LAPS = {"tiny": 0.1, "usual": 2, "tenfold": 20}
OLDER_CPU = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
}
CASES = [*((size, laps, {}) for size, laps in LAPS.items()), ("older", LAPS["usual"], OLDER_CPU)]
COMMANDS = {
    "`record`, three cameras": "record {track} -o laps.drive --driver keyboard --laps {laps}",
    "`inspect`, with its report": "inspect laps.drive --report inspect.html",
    "`convert` to a Udacity folder": "convert laps.drive -o udacity --to udacity",
    "`convert` from that to a tub": "convert udacity -o tub --to tub",
    "`video`": "video laps.drive -o laps.mp4",
    "`base`": "base laps.drive -o base.onnx",
    "`train` on our recording": "train laps.drive -o model.onnx",
    "`train` on the Udacity folder": "train udacity -o udacity.onnx",
    "`train` on the tub": "train tub -o tub.onnx",
    "`evaluate` on the recording, with its report": "evaluate base.onnx laps.drive --report evaluate.html",
    "`evaluate` on the track": "evaluate base.onnx {track},laps={laps}",
    "`explain` on the recording, with its report": "explain base.onnx laps.drive --report explain.html",
    "`drive`, headless and recording": "drive base.onnx {track} --headless --laps {laps} --record driven.drive",
}
CALLS = {
    "`read` of our recording": "copycar.read('laps.drive')",
    "`read` of the Udacity folder": "copycar.read('udacity')",
    "`read` of the tub": "copycar.read('tub')",
    "`inspect`": "copycar.inspect('laps.drive')",
    "`score` on the recording": "copycar.score('base.onnx', 'laps.drive')",
    "`Model`, opened and called on each frame": "model = copycar.Model('base.onnx'); "
    "copycar.read('laps.drive').each_frame(lambda _, frame: model(frame))",
    "`train`": "copycar.train('laps.drive', 'called.onnx')",
}
# What grows is the recording, the episodes, the seeds and the worlds.
LEARNING = {
    "`coach`, one round that also learns from the recording": "coach poor.onnx {track} -o coached.onnx --headless "
    "--teacher expert --rounds 1 --data ../laps.drive",
    "`reinforce` for 1, 2 and 20 episodes": "reinforce sim:paper -o tried.onnx --judge auto --episodes {count}",
    "`study` of one arm of 100 steps, on 1, 2 and 20 seeds": "study short.py --seeds {count}",
    "`pretrain` on 10, 20 and 200 worlds, 1,000 samples each": "pretrain -o base.safetensors --worlds {count}0 "
    "--samples {count}0000",
}
SHORT_STUDY = f"""
from copycar.studies import Arm, Laps, Study
study = Study("short", "", {{"only": Arm([Laps("{TRACK}")], steps=100)}}, ["{TRACK}"], ["per_km"])
"""
STOPWATCH = (
    "import sys, time, copycar; began = time.perf_counter(); exec(sys.argv[1]); print(time.perf_counter() - began)"
)


def row(what, seconds):
    figure(what, " / ".join(f"{each:.2g}" if each < 10 else f"{each:.0f}" for each in seconds) + " s")


def compile_kernels():
    for variables in ({}, OLDER_CPU):
        folder = empty(WORK / "warm")
        timed(*COPYCAR, "record", TRACK, "-o", "a.drive", "--driver", "expert", "--laps", 0.1, cwd=folder, **variables)
        timed(*COPYCAR, "train", "a.drive", "-o", "a.onnx", "--steps", 20, cwd=folder, **variables)


def time_each(commands, subfolder=""):
    for what, command in commands.items():
        runs = []
        for size, laps, variables in CASES:
            words = command.format(track=TRACK, laps=laps, count=math.ceil(laps)).split()
            runs.append(timed(*COPYCAR, *words, cwd=WORK / size / subfolder, **variables))
        row(what, [each.seconds for each in runs])
        print(f"  peak GB: {[round(each.peak_gb, 2) for each in runs]}", file=sys.stderr)


def commands():
    empty()
    compile_kernels()
    for size, *_ in CASES:
        empty(WORK / size)
    time_each(COMMANDS)
    counts = [json.loads(timed(*COPYCAR, "inspect", "laps.drive", "--json", cwd=WORK / size).printed) for size in LAPS]
    figure("Frames in those recordings", " / ".join(f"{each['frames']:,}" for each in counts))


def learning():
    """After `commands`. The model to coach knows nothing, or there would be no corrections to learn."""
    poor = WORK / "poor.onnx"
    copycar.train(WORK / "tiny" / "laps.drive", poor, start_from="scratch", steps=1, must_learn=False)
    for size, *_ in CASES:
        folder = empty(WORK / size / "learning")  # or each would go on from an earlier run
        shutil.copy(poor, folder)
        (folder / "short.py").write_text(SHORT_STUDY)
    time_each(LEARNING, "learning")


def calls():
    """After `commands`. Imports count, and Python's own start does not."""
    for what, call in CALLS.items():
        runs = (
            timed(sys.executable, "-c", STOPWATCH, call, cwd=WORK / size, **variables) for size, _, variables in CASES
        )
        row(what, [float(each.printed) for each in runs])


def reports():
    """After `commands`. The pages that drive and review are in cockpit.py."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in ("inspect", "evaluate", "explain"):
            seconds = []
            for size in LAPS:
                began = time.perf_counter()
                page.goto((WORK / size / f"{name}.html").as_uri())
                seconds.append(time.perf_counter() - began)
            row(f"Loading `{name}`'s report in Chromium", seconds)


if __name__ == "__main__":
    run(commands, learning, calls, reports)
