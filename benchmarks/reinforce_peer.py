"""Stable-Baselines3's DQN on the task that `copycar reinforce sim:paper --judge auto` has.

It gets the same actions, step, reward, late judge and tests, and the same small view of the ground.
"""

import math

import cv2
import gymnasium
import numpy as np
import torch
from reinforce import RECIPE, TABLE, TEST_PART, TableDriver, finishes
from stable_baselines3 import DQN

import copycar
from copycar import End
from copycar.model import PacedCruise
from copycar.trials.judge import AutoJudge, Unjudged

MOST_EPISODES, TEST_EVERY, EPISODE_S = 150, 5, 60
GROUND_FROM_ROW, SIZE = 33, (24, 12)
TUNED = {"learning_rate": 5e-4, "gamma": 0.86, "n_steps": 3, "gradient_steps": 200, "target_update_interval": 1}
EPSILON = 0.15


def view(frame):
    small = cv2.resize(frame[GROUND_FROM_ROW:], SIZE, interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    return (small - small.mean()) / (small.std() + 1)


class Judged(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3 * math.prod(SIZE),))
    action_space = gymnasium.spaces.Discrete(len(TABLE))

    def __init__(self):
        self.car = Unjudged(copycar.open_vehicle("sim:paper,part=training"))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.car.reset(int(self.np_random.integers(2**31))).observation
        self.judge, self.cruise = AutoJudge(self.car, self.np_random), PacedCruise(self.car.spec)
        return view(self.seen.image), {}

    def step(self, action):
        for _ in range(round(RECIPE.step_s * self.car.spec.rate_hz)):
            now = self.seen.time
            self.seen = self.car.step(self.cruise.action(self.seen, *TABLE[action])).observation
            if key := self.judge.key(now):
                break
        end = key and End(key.value)
        return view(self.seen.image), RECIPE.earned(end, now), bool(end), not end and now >= EPISODE_S, {}


def episodes_to_solve(seed, most=MOST_EPISODES, **changes):
    """Infinite if it never does."""
    torch.set_num_threads(1)
    agent = DQN(
        "MlpPolicy",
        Judged(),
        buffer_size=40_000,
        learning_starts=0,
        batch_size=64,
        train_freq=(1, "episode"),
        exploration_initial_eps=EPSILON,
        exploration_final_eps=EPSILON,
        seed=seed,
        device="cpu",
        **TUNED | changes,
    )
    greedy = TableDriver(lambda frame: int(agent.predict(view(frame), deterministic=True)[0]))
    for episode in range(1, most + 1):
        agent.learn(1, reset_num_timesteps=False)  # one whole episode, and then its updates
        starts = range(100 * episode, 100 * episode + 10)
        tested = episode % TEST_EVERY == 0 and finishes(TEST_PART, greedy, starts[:1])  # as ours, it stops at once
        if tested and finishes(TEST_PART, greedy, starts[1:]) >= 8:
            return episode
    return math.inf
