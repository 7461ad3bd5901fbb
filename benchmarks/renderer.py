"""Simulator steps, each with its camera frame, for a second of one core; beside CarRacing and MetaDrive. A minute.

CarRacing needs `gymnasium[box2d]`, and MetaDrive what transfer.py needs.
"""

import os
import sys
import time
from importlib.util import find_spec

from harness import empty, figure, run, timed
from transfer import metadrive

from copycar import End, open_vehicle
from copycar.drivers.scripted import demonstrate

TARGETS = {(320, 160): 2000, (160, 120): 4000}
FIRST_FRAME = "import copycar; copycar.open_vehicle('sim:lake').reset()"


def cpu_seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def copycar_rate(width, height):
    """A whole lap of the jungle, by actions that the expert chose beforehand."""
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


def steps():
    peers = {}
    if find_spec("Box2D") and find_spec("pygame"):
        peers["CarRacing"] = car_racing_rate
    if "METADRIVE_PYTHON" in os.environ:
        peers["MetaDrive"] = lambda *size: float(metadrive("rate", *size))
    for (width, height), target in TARGETS.items():
        ours = copycar_rate(width, height)
        theirs = ", ".join(f"{name} {rate(width, height):.0f}" for name, rate in peers.items())
        what = f"Simulator steps with frames, a second of one core, {width}x{height}"
        figure(what, f"{ours:,.0f}", f"{target:,}", ours >= target, theirs)


def start():
    cache = str(empty())
    first, second = (timed(sys.executable, "-c", FIRST_FRAME, NUMBA_CACHE_DIR=cache).seconds for _ in range(2))
    figure("From a new Python to the first frame; the very first time", f"{second:.1f} s; {first:.1f} s")


if __name__ == "__main__":
    run(steps, start)
