"""Driving in a world that we did not write: MetaDrive, over Udacity's protocol, judged by MetaDrive. Twenty minutes.

Needs `xvfb-run`, and METADRIVE_PYTHON set to a Python with MetaDrive 0.3.0.1. Give `trained`, `base` or neither.
"""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stand_ins import free_port

from copycar.core import UDACITY, Camera

WORK = Path(__file__).absolute().parent / "work" / "transfer"
COPYCAR = str(Path(sys.executable).with_name("copycar"))
UNSEEN, ROUTES = 1000, int(os.environ.get("ROUTES", 20))
# From MetaDrive's source: 60 degrees across, about 2.1 m up, looking down 1 in 8, and 40 degrees of lock.
CAMERA = Camera(320, 160, 277.1, math.atan(0.2 / 1.6), 2.1, ahead_m=2.2)
METADRIVE = replace(
    UDACITY, name="metadrive", camera=CAMERA, wheelbase_m=2.47, lock_rad=math.radians(40), cruise_speed=10
)


def metadrive(*arguments):
    script = Path(__file__).with_name("metadrive_world.py")
    slow = "-GL_EXT_texture_filter_anisotropic -GL_ARB_texture_filter_anisotropic"
    command = ["xvfb-run", "-a", os.environ["METADRIVE_PYTHON"], script, *map(str, arguments)]
    environment = {**os.environ, "MESA_EXTENSION_OVERRIDE": slow}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def routes_finished(model):
    port = free_port()
    with subprocess.Popen([COPYCAR, "drive", model, f"udacity:{port}", "--speed", "10m/s", "--headless"]) as driver:
        try:
            return sum(json.loads(metadrive("drive", port, UNSEEN, ROUTES).splitlines()[-1]))
        finally:
            driver.terminate()


def trained():
    if not (WORK / "laps" / "driving_log.csv").exists():
        metadrive("record", WORK / "laps", 180)
    subprocess.run([COPYCAR, "train", WORK / "laps", "-o", WORK / "trained.onnx"], check=True)
    print(f"trained on three minutes: {routes_finished(WORK / 'trained.onnx')} of {ROUTES} unseen routes (19 of 20)")


def base():
    from copycar.learn.base import save_base

    print(f"base alone: {routes_finished(save_base(METADRIVE, WORK / 'base.onnx'))} of {ROUTES} routes (15 of 20)")


if __name__ == "__main__":
    for part in (trained, base):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
