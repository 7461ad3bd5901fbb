"""A car's install: whether it resolves for a Pi, its size, and that it drives on NumPy 1.24 and 2. A few minutes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from car_load import measure
from harness import WORK, figure, listed, run

ROOT = Path(__file__).resolve().parents[1]


def call(*words):
    subprocess.run(list(map(str, words)), cwd=WORK, check=True)


def install(name, *requirements):
    shutil.rmtree(WORK / name, ignore_errors=True)
    call(sys.executable, "-m", "venv", name)
    call(WORK / name / "bin" / "pip", "install", "--quiet", *requirements)
    return WORK / name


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
    call(uv, "pip", "install", "--target", "pi", "--no-deps", "--compile-bytecode", "--quiet", *pi, *packages, ROOT)
    return size_mb(WORK / "pi")


def size():
    uv = install("uv", "uv") / "bin" / "uv"
    sizes = [size_on_a_pi(uv, "3.11", "numpy==1.24.2"), size_on_a_pi(uv, "3.13", "numpy>=2")]
    figure("A car's install, for aarch64 on Python 3.11, 3.13", listed(sizes, "{:.0f} MB"), "350 MB", max(sizes) < 350)


def numpy():
    boards = "brickpi3", "adafruit-circuitpython-pca9685"  # on a Pi they come unasked
    venvs = (install("car", ROOT, version, *boards) for version in ("numpy==1.24.2", "numpy>=2"))
    memory = [measure("open", venv / "bin" / "python")[0] for venv in venvs]
    what = "That install driving and recording with the page open, on NumPy 1.24, 2"
    figure(what, listed(memory, "{:.0f} MB"), "150 MB of memory", max(memory) < 150)


if __name__ == "__main__":
    run(size, numpy)
