"""A car's install: whether it resolves for a Pi, its size, and that it drives on NumPy 1.24 and 2. A few minutes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from car_load import measure

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(__file__).parent / "work" / "car_install"


def run(*words):
    subprocess.run(list(map(str, words)), cwd=WORK, check=True)


def install(name, *requirements):
    shutil.rmtree(WORK / name, ignore_errors=True)
    run(sys.executable, "-m", "venv", name)
    run(WORK / name / "bin" / "pip", "install", "--quiet", *requirements)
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
    run(uv, "pip", "install", "--target", "pi", "--no-deps", "--compile-bytecode", "--quiet", *pi, *packages, ROOT)
    return size_mb(WORK / "pi")


def main():
    WORK.mkdir(parents=True, exist_ok=True)
    uv = install("uv", "uv") / "bin" / "uv"
    for python, numpy in (("3.11", "numpy==1.24.2"), ("3.13", "numpy>=2")):
        size = size_on_a_pi(uv, python, numpy)
        print(f"aarch64, Python {python}, {numpy}: resolves, and takes {size:.0f} MB (target 350)")
    empty_mb = size_mb(install("empty", "pip"))
    for name, numpy in (("numpy1", "numpy==1.24.2"), ("numpy2", "numpy>=2")):
        # On a Pi the boards' libraries come unasked.
        venv = install(name, ROOT, numpy, "brickpi3", "adafruit-circuitpython-pca9685")
        print(f"{numpy}: {size_mb(venv) - empty_mb:.0f} MB here, on top of an empty venv's {empty_mb:.0f} (target 350)")
        measure(numpy, venv / "bin" / "python")


if __name__ == "__main__":
    main()
