"""Every command, Python call and report page on tiny input, usual input and ten times that. A quarter of an hour.

The data is a scripted driver's laps of a random track that nothing was tuned to. The last figure in each row is of the
usual input again, with every library that has a switch held to AVX2 and float32. ONNX Runtime has none.
"""

import json
import shutil
import sys
import time

from harness import COPYCAR, WORK, empty, figure, run, timed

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


def commands():
    empty()
    compile_kernels()
    folders = {size: empty(WORK / size) for size, *_ in CASES}
    for what, command in COMMANDS.items():
        runs = [
            timed(*COPYCAR, *command.format(track=TRACK, laps=laps).split(), cwd=folders[size], **variables)
            for size, laps, variables in CASES
        ]
        row(what, [each.seconds for each in runs])
        print(f"  peak GB: {[round(each.peak_gb, 2) for each in runs]}", file=sys.stderr)
    counts = [json.loads(timed(*COPYCAR, "inspect", "laps.drive", "--json", cwd=WORK / size).printed) for size in LAPS]
    figure("Frames in those recordings", " / ".join(f"{each['frames']:,}" for each in counts))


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
    run(commands, calls, reports)
