"""What a car's install needs: on which NumPy it works, whether it resolves for a Pi, its size, memory and CPU.

Give a model file for a 160x120 camera, or let it train one on the simulator's garden.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stand_ins import free_port, wait_until
from stand_ins.bench import Bench
from stand_ins.boards import LegoCar
from stand_ins.faults import child_of
from stand_ins.garden import Garden
from stand_ins.rigs import LEGO

from copycar import read
from copycar.vehicles.car.config import write_config

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(__file__).parent / "work" / "car_install"
DRIVE_S = 15


def run(*words):
    subprocess.run(list(map(str, words)), cwd=WORK, check=True)


def install(name, *requirements):
    shutil.rmtree(WORK / name, ignore_errors=True)
    run(sys.executable, "-m", "venv", name)
    run(WORK / name / "bin" / "pip", "install", "--quiet", *requirements)
    return WORK / name


def trained_model():
    if not (WORK / "garden.onnx").exists():
        (WORK / "garden.drive").unlink(missing_ok=True)
        run(
            sys.executable,
            "-m",
            "copycar",
            "record",
            "sim:garden",
            "-o",
            "garden.drive",
            "--driver",
            "expert",
            "--laps",
            0.3,
        )
        run(sys.executable, "-m", "copycar", "train", "garden.drive", "-o", "garden.onnx")
    return WORK / "garden.onnx"


def size_mb(folder):
    return sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6


def size_on_a_pi(uv, python, numpy):
    """Every dependency must come as a wheel, but for spidev, which comes from apt."""
    (WORK / "pins.txt").write_text(numpy)
    pi = ["--python-platform", "aarch64-manylinux_2_36", "--python-version", python, "--python", sys.executable]
    wheels = ["--only-binary", ":all:", "--no-binary", "spidev"]
    pinned = subprocess.check_output(
        [uv, "pip", "compile", ROOT / "pyproject.toml", WORK / "pins.txt", *pi, *wheels], text=True
    )
    assert "brickpi3==" in pinned and "torch" not in pinned
    shutil.rmtree(WORK / "pi", ignore_errors=True)
    packages = [line for line in pinned.splitlines() if re.match(r"[\w.-]+==", line) and "spidev" not in line]
    run(uv, "pip", "install", "--target", "pi", "--no-deps", "--compile-bytecode", "--quiet", *pi, *packages, ROOT)
    return size_mb(WORK / "pi")


def cpu_seconds(pids):
    ticks = sum(sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) for pid in pids)
    return ticks / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    (line,) = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM")]
    return int(line.split()[1]) * 1024 / 1e6


def drive_and_record(venv, model, *options):
    """Peak memory of the program and of its watchdog, and their CPU time a frame, the emulated buses' included."""
    (WORK / "run.drive").unlink(missing_ok=True)
    command = [venv / "bin" / "copycar", "drive", model, "car.toml", "--record", "run.drive", *options]
    with (
        Bench(LegoCar(), WORK, Garden()) as bench,
        subprocess.Popen(
            command, cwd=WORK, env=bench.environment, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
        ) as process,
    ):
        try:
            process.stdin.write(b"go\n")
            wait_until(lambda: bench.car.driven, "the car to drive")
            time.sleep(1)
            pids = [process.pid, child_of(process.pid)]
            before, began = cpu_seconds(pids), time.monotonic()
            time.sleep(DRIVE_S)
            cpu, ended, memory = cpu_seconds(pids) - before, time.monotonic(), [peak_mb(pid) for pid in pids]
        finally:
            process.terminate()
    recording = read(WORK / "run.drive")
    rate = (len(recording) - 1) / (recording.time[-1] - recording.time[0])
    return memory, 1000 * cpu / (rate * (ended - began)), rate


def main():
    WORK.mkdir(parents=True, exist_ok=True)
    model = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else trained_model()
    write_config(replace(LEGO, camera=replace(LEGO.camera, rate_hz=30.0)), WORK / "car.toml")
    uv = install("uv", "uv") / "bin" / "uv"
    for python, numpy in (("3.11", "numpy==1.24.2"), ("3.13", "numpy>=2")):
        size = size_on_a_pi(uv, python, numpy)
        print(f"aarch64, Python {python}, {numpy}: resolves, and takes {size:.0f} MB (target 350)")
    empty_mb = size_mb(install("empty", "pip"))
    for name, numpy in (("numpy1", "numpy==1.24.2"), ("numpy2", "numpy>=2")):
        # On a Pi the boards' libraries come unasked.
        venv = install(name, ROOT, numpy, "brickpi3", "adafruit-circuitpython-pca9685")
        print(f"{numpy}: {size_mb(venv) - empty_mb:.0f} MB here, on top of an empty venv's {empty_mb:.0f} (target 350)")
        for how, options in (("headless", ["--headless"]), ("serving the page", ["--port", str(free_port())])):
            memory, cpu_ms, rate = drive_and_record(venv, model, *options)
            print(
                f"{numpy}, {how}: {sum(memory):.0f} MB of memory, the watchdog's {memory[1]:.0f} included (target 150)"
            )
            print(f"{numpy}, {how}: {cpu_ms:.2f} ms of CPU a frame, recording at {rate:.0f} Hz (target 2)")


if __name__ == "__main__":
    main()
