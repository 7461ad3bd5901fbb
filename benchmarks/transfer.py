"""Driving in a world that we did not write: MetaDrive, over Udacity's protocol, judged by MetaDrive. Twenty minutes.

Needs `xvfb-run`, and METADRIVE_PYTHON set to a Python with MetaDrive 0.3.0.1.
"""

import json
import math
import os
import subprocess
from dataclasses import replace
from pathlib import Path

from harness import COPYCAR, WORK, figure, needs, run, timed
from stand_ins import free_port

from copycar.core import UDACITY, Camera

UNSEEN, ROUTES = 1000, 20
# From MetaDrive's source: 60 degrees across, about 2.1 m up, looking down 1 in 8, and 40 degrees of lock.
CAMERA = Camera(320, 160, 277.1, math.atan(0.2 / 1.6), 2.1, ahead_m=2.2)
METADRIVE = replace(
    UDACITY, name="metadrive", camera=CAMERA, wheelbase_m=2.47, lock_rad=math.radians(40), cruise_speed=10
)


def metadrive(*arguments):
    needs("METADRIVE_PYTHON" in os.environ, "METADRIVE_PYTHON")
    script = Path(__file__).with_name("metadrive_world.py")
    slow = "-GL_EXT_texture_filter_anisotropic -GL_ARB_texture_filter_anisotropic"  # a hundred times slower with it
    command = ["xvfb-run", "-a", os.environ["METADRIVE_PYTHON"], script, *arguments]
    return timed(*command, MESA_EXTENSION_OVERRIDE=slow).printed.splitlines()[-1]


def drive(what, model, target):
    port = free_port()
    with subprocess.Popen([*COPYCAR, "drive", model, f"udacity:{port}", "--speed", "10m/s", "--headless"]) as driver:
        try:
            finished = sum(json.loads(metadrive("drive", port, UNSEEN, ROUTES)))
        finally:
            driver.terminate()
    figure(f"MetaDrive's unseen routes finished, {what}", f"{finished} of {ROUTES}", target, finished >= target)


def trained():
    if not (WORK / "laps" / "driving_log.csv").exists():
        metadrive("record", WORK / "laps", 180)
    timed(*COPYCAR, "train", WORK / "laps", "-o", WORK / "trained.onnx")
    drive("trained on three minutes there", WORK / "trained.onnx", 19)


def base():
    from copycar.learn.base import save_base

    drive("`base` alone", save_base(METADRIVE, WORK / "base.onnx"), 15)


if __name__ == "__main__":
    run(trained, base)
