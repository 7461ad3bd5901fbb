"""Episodes that `copycar reinforce` needs on the paper track, beside controls and Stable-Baselines3's DQN.

Name some of scratch, base, pull, controls and peer to run only those. The peer needs `pip install stable-baselines3`.
Every model that claims to be solved is driven again from ten starts that its own test never drew.
"""

import json
import math
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

import copycar
from copycar import End
from copycar.learn.dqn_recipes import Recipe
from copycar.model import PacedCruise

WORK = Path(__file__).parent / "work" / "reinforce"
SEEDS, FRESH_STARTS = range(5), range(1000, 1010)
TEST_PART, PULLING = "sim:paper,part=test", "sim:paper,pull=-0.15"
RECIPE = Recipe()
TABLE = [(steer, pace) for steer in RECIPE.steering for pace in RECIPE.paces]
RANDOM_RUNS, LONGEST_RUN = 200, 600


class TableDriver(copycar.Driver):
    """`choose` gives an action's number for a frame, and is asked once in `hold` frames."""

    def __init__(self, choose, hold=1):
        self.choose, self.hold = choose, hold

    def reset(self, spec):
        self.cruise, self.frames = PacedCruise(spec), 0

    def act(self, observation):
        if self.frames % self.hold == 0:
            self.action = TABLE[self.choose(observation.image)]
        self.frames += 1
        return self.cruise.action(observation, *self.action)


def finishes(vehicle, driver, starts=FRESH_STARTS):
    with copycar.open_vehicle(vehicle) as car:
        runs = (list(islice(copycar.drive(car, driver, seed=start), LONGEST_RUN)) for start in starts)
        return sum(steps[-1].end is End.FINISHED for steps in runs)


def learn(name, vehicle, tested_on, *options):
    """Each seed's episodes to solve and wall time."""
    results = []
    for seed in SEEDS:
        model = WORK / f"{name}-{seed}" / "model.onnx"
        shutil.rmtree(model.parent, ignore_errors=True)
        command = [sys.executable, "-m", "copycar", "reinforce", vehicle, "-o", model, "--judge", "auto", "--json"]
        began = time.perf_counter()
        done = subprocess.run([*command, "--seed", str(seed), *options], capture_output=True, check=True)
        seconds, episodes = time.perf_counter() - began, json.loads(done.stdout)["episodes_to_solve"]
        again = finishes(tested_on, copycar.Model(model))
        print(
            f"  {name}, seed {seed}: solved after {episodes}, {seconds:.0f} s; {again} of 10 fresh starts", flush=True
        )
        results.append((episodes or math.inf, seconds))
    return zip(*results, strict=True)


def controls():
    rng, hold = np.random.default_rng(0), round(RECIPE.step_s * 10)
    at_random = finishes(TEST_PART, TableDriver(lambda _: rng.integers(len(TABLE)), hold), range(RANDOM_RUNS))
    constant = sum(finishes(TEST_PART, TableDriver(lambda _, a=action: a)) for action in range(len(TABLE)))
    print(f"random actions, test part finished: {at_random} of {RANDOM_RUNS} (target 0)")
    print(f"constant actions, test part finished: {constant} of {10 * len(TABLE)} (target 0)")


def main():
    wanted, ours = sys.argv[1:] or ["scratch", "base", "pull", "controls", "peer"], None
    if "scratch" in wanted or "peer" in wanted:
        episodes, seconds = learn("scratch", "sim:paper", TEST_PART, "--from", "scratch")
        ours = median(episodes)
        print(f"episodes to solve from scratch: median {ours}, worst {max(episodes)} (targets 15 and 30)")
        print(f"wall time a seed, worst: {max(seconds):.0f} s (target 120)")
    if "base" in wanted:
        episodes, _ = learn("base", "sim:paper", TEST_PART, "--from", "base")
        print(
            f"episodes to solve from the base: median {median(episodes)}, worst {max(episodes)} (target a median of 5)"
        )
    if "pull" in wanted:
        episodes, _ = learn("pull", PULLING, PULLING, "--from", "scratch", "--test-part", "whole")
        solved = sum(map(math.isfinite, episodes))
        print(f"whole track, pulling left: {solved} of {len(SEEDS)} solved, median {median(episodes)} (target solved)")
    if "controls" in wanted:
        controls()
    if "peer" in wanted and not find_spec("stable_baselines3"):
        print("Stable-Baselines3's DQN: not measured, as it is not installed")
    elif "peer" in wanted:
        from reinforce_peer import MOST_EPISODES, episodes_to_solve

        theirs = [episodes_to_solve(seed) for seed in SEEDS]
        ratio = min(median(theirs), MOST_EPISODES) / ours
        print(f"Stable-Baselines3's DQN: {theirs} episodes, median {ratio:.1f} times ours (target 3)")


if __name__ == "__main__":
    main()
