"""Simulator steps, each with its camera frame, for a second of one core; beside CarRacing and MetaDrive. A minute.

python benchmarks/renderer.py

CarRacing needs `gymnasium[box2d]`. MetaDrive needs `xvfb-run`, and METADRIVE_PYTHON set to a Python that has it.
"""

import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

WORK = Path(__file__).parent.absolute() / "work" / "renderer"
TARGETS = {(320, 160): 2000, (160, 120): 4000}
FIRST_FRAME = "import copycar; copycar.open_vehicle('sim:lake').reset()"


def cpu_seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def copycar_rate(width, height):
    """A whole lap of the jungle, by actions that the expert chose beforehand."""
    from copycar import End, open_vehicle
    from copycar.drivers.scripted import demonstrate

    with open_vehicle(f"sim:jungle,width={width},height={height}") as car:
        actions = [step.applied for step in demonstrate(car, "expert", laps=1, seed=0)]
        car.reset(seed=0)
        seconds, steps = cpu_seconds(lambda: sum(car.step(action).end is not End.FAILED for action in actions))
    assert steps == len(actions)
    return steps / seconds


def car_racing_rate(width, height, steps=300):
    import gymnasium
    import numpy as np
    from gymnasium.envs.box2d import car_racing

    car_racing.STATE_W, car_racing.STATE_H = width, height
    env = gymnasium.make("CarRacing-v3", disable_env_checker=True)
    assert env.reset(seed=0)[0].shape == (height, width, 3)
    return steps / cpu_seconds(lambda: [env.step(np.array([0, 0.1, 0], np.float32)) for _ in range(steps)])[0]


def metadrive_rate(width, height):
    anisotropy = (
        "-GL_EXT_texture_filter_anisotropic -GL_ARB_texture_filter_anisotropic"  # a hundred times slower with it
    )
    command = ["xvfb-run", "-a", os.environ["METADRIVE_PYTHON"], __file__, str(width), str(height)]
    done = subprocess.run(
        command, env={**os.environ, "MESA_EXTENSION_OVERRIDE": anisotropy}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.split()[-1])


def inside_metadrive(width, height, steps=40):
    from metadrive import MetaDriveEnv

    env = MetaDriveEnv(
        {
            "map": "CSCC",
            "traffic_density": 0.0,
            "image_observation": True,
            "global_light": False,
            "window_size": (16, 16),
            "show_interface": False,
            "vehicle_config": {"rgb_camera": (width, height), "stack_size": 1, "show_navi_mark": False},
        }
    )
    assert env.reset()["image"].shape[:2] == (height, width)
    for _ in range(5):
        env.step([0, 0.2])
    print(steps / cpu_seconds(lambda: [env.step([0, 0.2]) for _ in range(steps)])[0])
    env.close()


def main():
    from copycar import open_vehicle

    shutil.rmtree(WORK, ignore_errors=True)
    for cache in ("compiling", "cached"):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", FIRST_FRAME], env={**os.environ, "NUMBA_CACHE_DIR": str(WORK)}, check=True
        )
        print(f"From a new Python to the first frame, {cache}: {time.perf_counter() - start:.1f} s", flush=True)
    peers = {}
    if find_spec("Box2D") and find_spec("pygame"):
        peers["CarRacing"] = car_racing_rate
    if "METADRIVE_PYTHON" in os.environ:
        peers["MetaDrive"] = metadrive_rate
    for (width, height), target in TARGETS.items():
        ours = copycar_rate(width, height)
        print(f"Jungle, {width}x{height}: {ours:,.0f} steps a CPU-second (target: {target:,})", flush=True)
        for name, rate in peers.items():
            theirs = rate(width, height)
            print(f"{name}, {width}x{height}: {theirs:,.0f}, so ours is {ours / theirs:.0f} times as fast", flush=True)
    seconds, _ = cpu_seconds(lambda: [open_vehicle(f"sim:random-{seed}").close() for seed in range(20)])
    print(f"Building a random world: {seconds / 20:.3f} CPU-seconds (target: 0.2)")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        inside_metadrive(*map(int, sys.argv[1:]))
    else:
        main()
