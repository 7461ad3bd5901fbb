"""What the benchmarks share. A benchmark is a script of parts, and each part prints rows of docs/figures.md."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # for the stand-ins

SCRIPT = Path(sys.argv[0]).stem
WORK = Path(__file__).absolute().parent / "work" / SCRIPT
COPYCAR = [sys.executable, "-m", "copycar"]
REAL_DATA = Path(os.environ.get("COPYCAR_REAL_DATA", "COPYCAR_REAL_DATA"))
_part = ""


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float
    printed: str


class Unavailable(Exception):
    """A part needs something that this machine lacks, so its rows stay as they were."""


def needs(present, what):
    if not present:
        raise Unavailable(what)


def real(name):
    needs((REAL_DATA / name).exists(), f"{name} in the folder that COPYCAR_REAL_DATA names")
    return REAL_DATA / name


def figure(what, measured, target="", met=True, peer=""):
    """One row. A miss is in bold."""
    cells = f"`{SCRIPT} {_part}`", what, target, measured if met else f"**{measured}**", peer
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def listed(values, form="{}"):
    return ", ".join(form.format(value) for value in values)


def timed(*command, cwd=None, **variables):
    """Runs a command to its end, with no screen to open pages on. `printed` is its standard output."""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | variables
    with tempfile.TemporaryFile("w+") as complaints:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=complaints, text=True, cwd=cwd, env=environment
        )
        with process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        complaints.seek(0)
        assert status == 0, f"{command} failed:\n{printed[-1000:]}{complaints.read()[-2000:]}"
    return Timed(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, printed)


def empty(folder=WORK):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def run(*parts):
    """The parts that the command line names, or all of them."""
    global _part
    names = [part.__name__ for part in parts]
    if not set(sys.argv[1:]) <= set(names):
        sys.exit(f"{SCRIPT} has these parts: {', '.join(names)}.")
    WORK.mkdir(parents=True, exist_ok=True)
    for part in parts:
        if part.__name__ in (sys.argv[1:] or names):
            _part = part.__name__
            try:
                part()
            except Unavailable as missing:
                print(f"{SCRIPT} {_part} was not run, for it needs {missing}.", file=sys.stderr)
