"""What a car's owner gets from `pip install .`, away from this checkout."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from stand_ins import free_port, wait_until
from stand_ins.udacity import Road, UdacitySimulator
from tiny_model import write_tiny_model

from copycar import images, read

ROOT = Path(__file__).parents[1]
HEAVY = ("torch", "numba", "scipy", "onnx", "av", "matplotlib", "gymnasium")


def test_the_wheel_drives_and_records_without_torch(tmp_path):
    away = {"cwd": tmp_path, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    pip = [sys.executable, "-m", "pip", "--quiet"]
    programs = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    venv.create(tmp_path / "venv", symlinks=sys.platform != "win32")
    subprocess.run([*pip, "wheel", "--no-deps", ROOT], check=True, **away)
    (wheel,) = tmp_path.glob("copycar-*.whl")
    subprocess.run([*pip, "--python", tmp_path / "venv", "install", "--no-compile", wheel], check=True, **away)

    look = f"import copycar, importlib.util as u; print(copycar.__file__, *filter(u.find_spec, {HEAVY}))"
    found = subprocess.check_output([programs / "python", "-c", look], text=True, **away).strip()
    assert found.endswith("__init__.py") and tmp_path.resolve() in Path(found).resolve().parents

    model, port = write_tiny_model(tmp_path / "model.onnx", bias=0.25), free_port()
    road = Road(images.encode(np.full((160, 320, 3), 90, np.uint8)))
    command = [programs / "copycar", "drive", model, f"udacity:{port}", "--record", "run.drive"]
    with (
        UdacitySimulator(port, road, frame_s=0.02) as simulator,
        subprocess.Popen([*command, "--headless"], **away) as process,
    ):
        try:
            wait_until(lambda: len(simulator.commands) > 100 or process.poll() is not None)
        finally:
            process.terminate()
    assert simulator.commands[50][0] == pytest.approx(0.25, abs=0.001)
    assert simulator.commands[50][1] > 0
    assert len(read(tmp_path / "run.drive")) > 0

    refusal = subprocess.run(
        [programs / "copycar", "train", "run.drive", "-o", "new.onnx"], capture_output=True, text=True, **away
    )
    assert refusal.returncode == 1 and ".[train]" in refusal.stderr
