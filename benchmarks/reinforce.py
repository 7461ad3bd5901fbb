"""Episodes that `copycar reinforce` needs on the paper track, beside controls and Stable-Baselines3's DQN.

The peer needs `pip install stable-baselines3`.
Every model that claims to be solved is driven again from ten starts that its own test never drew.
"""

import json
import math
import sys
from functools import cache
from importlib.util import find_spec
from itertools import islice
from statistics import median

import numpy as np
from harness import COPYCAR, WORK, empty, figure, listed, needs, run, timed

import copycar
from copycar import End
from copycar.learn.dqn_recipes import Recipe
from copycar.model import PacedCruise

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


@cache
def learn(name, vehicle, tested_on, *options):
    """Each seed's episodes to solve, and the longest time that one took."""
    episodes, seconds = [], []
    for seed in SEEDS:
        model = empty(WORK / f"{name}-{seed}") / "model.onnx"
        done = timed(*COPYCAR, "reinforce", vehicle, "-o", model, "--judge", "auto", "--json", "--seed", seed, *options)
        episodes.append(json.loads(done.printed)["episodes_to_solve"] or math.inf)
        seconds.append(done.seconds)
        print(f"  {name}, seed {seed}: {finishes(tested_on, copycar.Model(model))} of 10 fresh starts", file=sys.stderr)
    return episodes, max(seconds)


def from_scratch():
    return learn("scratch", "sim:paper", TEST_PART, "--from", "scratch")


def scratch():
    episodes, seconds = from_scratch()
    met = median(episodes) <= 15 and max(episodes) <= 30
    figure("Episodes to solve `sim:paper` from scratch", listed(episodes), "A median of 15, 30 at worst", met)
    figure("The longest that a seed took", f"{seconds:.0f} s", "120 s", seconds <= 120)


def base():
    episodes, _ = learn("base", "sim:paper", TEST_PART, "--from", "base")
    figure("Episodes to solve it from the base", listed(episodes), "A median of 5", median(episodes) <= 5)


def pull():
    episodes, _ = learn("pull", PULLING, PULLING, "--from", "scratch", "--test-part", "whole")
    figure("The whole track, with a car that pulls left by 0.15", listed(episodes), "Solved", max(episodes) < math.inf)


def controls():
    rng, hold = np.random.default_rng(0), round(RECIPE.step_s * 10)
    at_random = finishes(TEST_PART, TableDriver(lambda _: rng.integers(len(TABLE)), hold), range(RANDOM_RUNS))
    constant = sum(finishes(TEST_PART, TableDriver(lambda _, a=action: a)) for action in range(len(TABLE)))
    finished = f"{at_random} of {RANDOM_RUNS}; {constant} of {10 * len(TABLE)}"
    figure("Runs finished by random actions; by each constant one", finished, "None", not at_random + constant)


def peer():
    needs(find_spec("stable_baselines3"), "stable-baselines3")
    from reinforce_peer import MOST_EPISODES, episodes_to_solve

    ours, theirs = median(from_scratch()[0]), [episodes_to_solve(seed) for seed in SEEDS]
    told = listed(each if each < math.inf else f"over {MOST_EPISODES}" for each in theirs)
    met = 3 * ours <= min(median(theirs), MOST_EPISODES)
    figure("Median episodes from scratch", ours, "A third of the peer's", met, f"Stable-Baselines3's DQN {told}")


if __name__ == "__main__":
    run(scratch, base, pull, controls, peer)
