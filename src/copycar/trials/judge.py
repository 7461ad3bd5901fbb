"""The judge's part: how late a key comes, and a stand-in who presses the keys in the simulator."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from copycar.cockpit import Key, Press
from copycar.core import Action, End, Feedback, Vehicle
from copycar.learn.dqn_memory import Verdict

REACTION_S = 0.5  # that the learner allows for, from the event to the key
AUTO_DELAY_S = (0.3, 0.8)
LONGEST_LAG_S = 2.0  # of the picture on the judge's screen; any older, and they were watching the car itself


def verdict_of(presses: list[Press], last_frame_time: float) -> Verdict | None:
    """The last of failed and finished counts, so that a slip of the finger can be put right."""
    for press in reversed(presses):
        if press.key is not Key.PAUSE:
            lag = last_frame_time - press.time
            return Verdict(End(press.key.value), REACTION_S + (lag if 0 < lag < LONGEST_LAG_S else 0.0))
    return None


class Unjudged(Vehicle):
    """The simulator made like a real car, which drives on whatever happens. `outcome` is what an onlooker saw."""

    def __init__(self, simulator: Vehicle) -> None:
        self.simulator, self.spec = simulator, simulator.spec
        self.outcome: End | None = None

    def reset(self, seed: int | None = None) -> Feedback:
        self.outcome = None
        return self.simulator.reset(seed)

    def step(self, action: Action) -> Feedback:
        feedback = self.simulator.step(action)
        rescued = feedback.truth is not None and feedback.truth.intervened
        self.outcome = self.outcome or (End.FAILED if rescued else feedback.end)
        return replace(feedback, end=None, reward=None)

    def stop(self) -> None:
        self.simulator.stop()


class AutoJudge:
    """For one attempt. It sees the car leave the road or cross the line, and reaches its key as late as a person."""

    def __init__(self, vehicle: Unjudged, rng: np.random.Generator) -> None:
        self._vehicle, self._delay_s = vehicle, rng.uniform(*AUTO_DELAY_S)
        self._due: float | None = None

    def key(self, now: float) -> Key | None:
        if (outcome := self._vehicle.outcome) is None:
            return None
        self._due = now + self._delay_s if self._due is None else self._due
        return Key(outcome.value) if now >= self._due else None
