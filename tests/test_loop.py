"""The one loop keeps the three actions apart, and always stops the car."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copycar.core import UDACITY, Action, Driver, End, Feedback, Observation, Vehicle
from copycar.loop import drive, driver_first, teacher_first


class Counter(Vehicle):
    spec = UDACITY

    def __init__(self, steps):
        self.steps, self.got, self.stopped = steps, [], False

    def reset(self, seed=None):
        return Feedback(Observation(np.zeros((2, 2, 3), np.uint8), len(self.got)))

    def step(self, action):
        self.got.append(action)
        return Feedback(self.reset().observation, end=End.FINISHED if len(self.got) == self.steps else None)

    def stop(self):
        self.stopped = True


class Script(Driver):
    def __init__(self, actions):
        self.actions = actions

    def act(self, observation):
        return self.actions[observation.time]


actions = st.none() | st.builds(Action, st.floats(), st.floats())


@given(st.lists(st.tuples(actions, actions), min_size=1, max_size=8), st.sampled_from([teacher_first, driver_first]))
def test_each_frame_is_paired_with_its_own_actions_and_only_the_teacher_labels(pairs, takeover):
    car = Counter(len(pairs))
    steps = list(drive(car, *map(Script, zip(*pairs, strict=True)), takeover))
    assert [(step.proposed, step.label) for step in steps] == pairs and car.stopped
    for index, (step, (proposed, label)) in enumerate(zip(steps, pairs, strict=True)):
        wanted = (label or proposed if takeover is teacher_first else proposed or label) or Action()
        assert step.observation.time == index and step.applied == car.got[index] == wanted
        assert abs(wanted.steer) <= 1 and abs(wanted.throttle) <= 1


def test_the_car_stops_when_its_driver_crashes():
    car = Counter(5)
    with pytest.raises(ZeroDivisionError):
        list(drive(car, lambda frame: 1 / 0))
    assert car.stopped
