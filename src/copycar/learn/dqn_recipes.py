"""What is rewarded, which actions there are, and every other choice that Q-learning makes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from copycar import user_code
from copycar.core import CopycarError, End, Spec

Reward = Callable[[End | None, float, float], float]
"""From how a step ended (None if the episode goes on), the seconds driven by then, and the step's own seconds."""


def fastest_finish(end: End | None, seconds: float, step_s: float) -> float:
    """Every second costs a little, and failing costs more than driving on ever can."""
    return -0.1 * step_s - (end is End.FAILED)


def pi_mobile(end: End | None, seconds: float, step_s: float) -> float:
    """As published. It pays for every step, so the slower of two finishes earns more."""
    if end is End.FINISHED:
        return (10 - seconds) / 100
    return -1.0 if end is End.FAILED else 1.0


@dataclass(frozen=True)
class Recipe:
    net: str = "glance"
    whole_frame: bool = False  # otherwise the net sees only the ground
    steering: tuple[float, ...] = (-0.8, -0.4, 0.0, 0.4, 0.8)
    paces: tuple[float, ...] = (0.7, 1.0)  # shares of the cruising speed
    step_s: float = 0.3  # an action is held this long, so that its effect shows through the car's delay
    reward: Reward = fastest_finish
    gamma: float = 0.86  # the discount for a step at cruising speed
    by_distance: bool = True  # a slower step is discounted less, so that crawling does not put off a failure
    n_step: int = 2
    epsilon: float = 0.15
    updates: int = 200  # after each episode
    batch: int = 64
    learning_rate: float = 5e-4
    tau: float = 0.05  # how far the target net follows at each update
    mirror: bool = True  # wrong only where the car must keep to one side

    def steering_for(self, spec: Spec, speed: float | None) -> tuple[float, ...]:
        """Scaled down where the hardest turn would be more than the tyres hold at that speed."""
        speed = speed or spec.cruise_speed
        if not (speed and spec.wheelbase_m and spec.lock_rad):
            return self.steering
        holds = math.atan(spec.grip / speed**2 * spec.wheelbase_m) / spec.lock_rad
        return tuple(steer * min(1.0, holds / max(self.steering)) for steer in self.steering)

    def earned(self, end: End | None, seconds: float) -> float:
        try:
            if math.isfinite(reward := float(self.reward(end, seconds, self.step_s))):
                return reward
            fault = f"gave {reward}"
        except Exception as error:  # whatever the user's code does
            fault = f"failed with {error!r}"
        raise CopycarError(f"The reward {fault}. It must take (end, seconds, step_s) and return a finite number.")

    @property
    def value_scale(self) -> float:
        """About the largest return there can be. Values are learnt in this unit, so a reward's size does not matter."""
        ends = (abs(self.earned(end, self.step_s)) for end in (End.FAILED, End.FINISHED))
        return max(*ends, abs(self.earned(None, self.step_s)) / (1 - self.gamma)) or 1.0


RECIPES = {
    "default": Recipe(),
    "pi-mobile": Recipe(
        net="mobilenetv2",
        whole_frame=True,
        steering=(-1.0, 0.0, 1.0),
        step_s=0.5,
        reward=pi_mobile,
        gamma=0.8,
        by_distance=False,
        n_step=1,
        updates=50,
        batch=32,
        learning_rate=1e-4,
        tau=0.1,
    ),
}


def reward_named(name: str) -> Reward:
    """A user's function, given as file.py:function."""
    path, _, function = name.rpartition(":")
    if not path:
        raise CopycarError(f"--reward {name} names no file. Write it as file.py:function.")
    with user_code.running(path, f"For --reward, {path} must define {function}.") as defined:
        return defined[function]
