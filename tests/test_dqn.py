"""The learner: rewards, what goes into replay memory, and tiny tasks that it must learn."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stripe_world import CAMERA, SPEC, stripe_recording, stripe_view

from copycar import CopycarError, End, Model, Observation, images
from copycar.learn import dqn_files
from copycar.learn.dqn_memory import Verdict, transitions
from copycar.learn.dqn_recipes import RECIPES, Recipe, fastest_finish, pi_mobile
from copycar.learn.export import export
from copycar.learn.policy import Policy
from copycar.model import ModelInfo, PacedCruise

DEFAULT = Recipe()
AHEAD, TO_THE_LEFT, TO_THE_RIGHT = (stripe_view(CAMERA, right_m=metres) for metres in (0, 2, -2))  # the stripe is


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def driven(frames, steer=0.0, label=np.nan, image=AHEAD, name="drive"):
    recording, jpeg = stripe_recording(frames=frames), images.encode(image)
    applied, labels = (np.full(frames, value, np.float32) for value in (steer, label))
    return replace(recording, path=recording.path / name, applied=applied, steer=labels, load=lambda *_: jpeg)


def steps_of(recording, verdict, recipe=DEFAULT, pace=1.0):
    return transitions(recording, verdict, recipe, np.full(len(recording), pace), np.ones(len(recording), bool))


def learner(start="scratch", recipe=DEFAULT):
    return dqn_files.begin(SPEC, recipe, str(start), 0, None, None)


def learn(dqn, updates):
    for _ in range(updates):
        dqn.update()


def choice(dqn, image):
    return dqn.greedy(Observation(image, 0.0))


def total(reward, steps, step_s=0.5):
    return sum(reward(End.FINISHED if n == steps else None, n * step_s, step_s) for n in range(1, steps + 1))


@given(st.integers(1, 100), st.integers(1, 100))
def test_the_default_reward_prefers_the_faster_finish_and_the_published_one_the_slower(steps, more):
    assert total(fastest_finish, steps) > total(fastest_finish, steps + more)
    assert total(pi_mobile, steps) < total(pi_mobile, steps + more)


def test_the_published_recipe():
    recipe = RECIPES["pi-mobile"]
    assert [recipe.earned(end, 4.0) for end in (None, End.FAILED, End.FINISHED)] == [1, -1, 0.06]
    assert (recipe.net, len(recipe.steering), len(recipe.paces), recipe.step_s) == ("mobilenetv2", 3, 2, 0.5)


@pytest.mark.parametrize("pace", DEFAULT.paces)
def test_driving_on_for_ever_beats_failing_at_once(pace):
    found = steps_of(driven(30), Verdict(End.TIMEOUT), pace=pace)
    assert (found.discount > 0).all()  # a time-out is no outcome
    assert (found.reward / (1 - found.discount)).min() > -0.5


@pytest.mark.parametrize(("recipe", "wanted"), [(DEFAULT, max), (replace(RECIPES["pi-mobile"], net="glance"), min)])
def test_the_learner_hurries_for_the_default_reward_and_dawdles_for_the_published_one(recipe, wanted):
    dqn = learner(recipe=replace(recipe, learning_rate=1e-3))
    for pace in recipe.paces:
        for steer in recipe.steering_for(SPEC, None):
            frames = round(20 / pace)  # the same road
            dqn.memory.remember(driven(frames, steer, name=f"{pace}{steer}"), Verdict(End.FINISHED), 1, [pace] * frames)
    learn(dqn, 250)
    assert choice(dqn, AHEAD)[1] == pytest.approx(wanted(recipe.paces))


@given(st.integers(0, 15))
def test_the_blame_falls_on_the_steps_before_the_judges_delay(late_frames):
    found = steps_of(driven(40), Verdict(End.FAILED, late_frames / 10), replace(DEFAULT, n_step=1))
    blamed = found.frame[found.reward < -0.5]
    assert blamed.tolist() == list(range(40 - late_frames - 3, 40))  # from the step in which it really left the road
    assert ((found.discount == 0) == (found.reward < -0.5)).all()


def test_n_steps_add_up_and_never_cross_a_pause():
    paused = replace(driven(40), episode=np.repeat([0, 1], 20).astype(np.int32))
    found = steps_of(paused, Verdict(End.FAILED, 0.5))
    assert ((found.frame < 20) == (found.later < 20)).all()
    assert (found.reward[found.frame < 20] > -0.1).all()
    assert (found.later[0], found.discount[0]) == (6, pytest.approx(DEFAULT.gamma**2))
    assert found.reward[0] * DEFAULT.value_scale == pytest.approx(-0.03 * (1 + DEFAULT.gamma))


def test_failing_on_one_side_teaches_both():
    dqn, hard = learner(), max(DEFAULT.steering_for(SPEC, None))
    dqn.memory.remember(driven(4, hard, image=TO_THE_LEFT, name="away"), Verdict(End.FAILED, 0.5), None)
    dqn.memory.remember(driven(4, 0, image=TO_THE_LEFT, name="on"), Verdict(End.FAILED, 0.5), None)
    dqn.memory.remember(driven(3, -hard, image=TO_THE_LEFT, name="back"), Verdict(End.FINISHED), None)
    learn(dqn, 100)
    assert choice(dqn, TO_THE_LEFT)[0] < 0 < choice(dqn, TO_THE_RIGHT)[0]


def test_a_few_frames_of_take_over_fill_half_of_each_batch_and_are_copied():
    dqn, hard = learner(), max(DEFAULT.steering_for(SPEC, None))
    dqn.memory.remember(driven(100), Verdict(), None)
    dqn.memory.remember(driven(20, hard, hard, TO_THE_RIGHT, "taken over"), Verdict(), None)
    rng = np.random.default_rng(0)
    assert 0.4 < np.mean([dqn.memory.sample(rng, 0).label.isfinite().float().mean() for _ in range(10)]) < 0.6
    learn(dqn, 100)
    assert choice(dqn, TO_THE_RIGHT)[0] == pytest.approx(hard)


def test_a_start_from_a_model_drives_as_it_did_until_the_judge_says_otherwise(tmp_path):
    clone, hard = Policy("glance"), max(DEFAULT.steering_for(SPEC, None))
    torch.nn.init.zeros_(clone.heads.weight)
    torch.nn.init.constant_(clone.heads.bias, hard / 2)
    export(clone, ModelInfo(SPEC, "glance", (16, 44)), tmp_path / "clone.onnx", AHEAD[None])
    dqn = learner(tmp_path / "clone.onnx", replace(DEFAULT, mirror=False))
    assert choice(dqn, AHEAD)[0] == pytest.approx(hard / 2)

    dqn.memory.remember(driven(4, hard / 2, name="its way"), Verdict(End.FAILED, 0.5), None)
    dqn.memory.remember(driven(3, -hard / 2, name="another"), Verdict(End.FINISHED), None)
    learn(dqn, 100)
    assert choice(dqn, AHEAD)[0] < 0
    assert all(torch.equal(a, b) for a, b in zip(clone.net.parameters(), dqn.q.net.parameters(), strict=True))
    export(dqn.q, dqn.info, tmp_path / "next.onnx", AHEAD[None])
    assert Model(tmp_path / "next.onnx")(AHEAD) == choice(dqn, AHEAD)[0]
    assert choice(learner(tmp_path / "next.onnx"), AHEAD) == choice(dqn, AHEAD)


@given(st.floats(), st.none() | st.floats(0, 10))
def test_no_pace_asks_for_more_than_cruising(pace, speed):
    seen = Observation(AHEAD, 0.0, speed, resumed=True)
    throttles = [PacedCruise(SPEC).action(seen, 0.0, each).throttle for each in (pace, 1.0)]
    assert throttles[0] <= throttles[1]


@pytest.mark.parametrize("speed", [None, 0.85 * SPEC.cruise_speed])
def test_a_slow_pace_eases_the_throttle_with_or_without_a_speed_sensor(speed):
    slow, fast = (PacedCruise(SPEC).action(Observation(AHEAD, 0.0, speed), 0.0, pace) for pace in (0.7, 1.0))
    assert slow.throttle < fast.throttle


@pytest.mark.parametrize("reward", [lambda end: 1, lambda *_: None, lambda *_: float("nan")])
def test_a_faulty_reward_is_explained(reward):
    with pytest.raises(CopycarError, match=r"must take \(end, seconds, step_s\)"):
        replace(DEFAULT, reward=reward).earned(None, 1.0)
