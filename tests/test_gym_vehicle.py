import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from copycar import Action, CopycarError, End, open_vehicle, score

PICTURE = spaces.Box(0, 255, (6, 8, 3), np.uint8)
PEDALS = spaces.Box(np.float32([-2, 0, 0]), np.float32([2, 1, 1]))


class Corridor(gymnasium.Env):
    """Ends after three steps, and remembers what it was told."""

    def __init__(self, observation_space=PICTURE, action_space=PEDALS, success=True):
        self.observation_space, self.action_space, self.success = observation_space, action_space, success

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.told = []
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.told.append(action)
        return self.observation_space.sample(), 1.0, len(self.told) == 3, False, {"is_success": self.success}


@pytest.fixture
def corridor(monkeypatch):
    def name(options, **arguments):
        spec = gymnasium.envs.registration.EnvSpec("Corridor-v0", Corridor, kwargs=arguments, disable_env_checker=True)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return f"gym:Corridor-v0{options}"

    return name


def told(name, *actions):
    with open_vehicle(name) as vehicle:
        vehicle.reset(0)
        for action in actions:
            vehicle.step(action)
        return np.array(vehicle.env.unwrapped.told).tolist()


def test_actions_are_scaled_to_the_stated_entries(corridor):
    name = corridor(",action=-steer/gas/brake")
    assert told(name, Action(0.5, 0.25), Action(-1, -0.5)) == [[-1, 0.25, 0], [2, 0, 0.5]]
    name = corridor(",action=steer", action_space=spaces.Box(0, 180, (1,)))
    assert told(name, Action(-1), Action(0), Action(0.5)) == [[0], [90], [135]]


def test_discrete_actions_are_keys(corridor):
    name = corridor(",action=coast/left/right/gas", action_space=spaces.Discrete(4, start=1))
    assert told(name, Action(-1, 1), Action(0.1, 1), Action(0.1, -1)) == [2, 4, 1]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 1, (3, 6, 8)),
        spaces.Box(0, 255, (6, 8), np.uint8),
        spaces.Dict(camera=PICTURE, state=spaces.Box(-1, 1, (4,))),
    ],
)
def test_any_kind_of_image_becomes_a_frame(corridor, space):
    with open_vehicle(corridor(",action=steer/gas/brake", observation_space=space)) as vehicle:
        image = vehicle.reset(0).observation.image
    assert (image.shape, image.dtype) == ((6, 8, 3), np.uint8)
    assert image.max() > 100


def test_an_environment_is_scored_by_its_own_verdict(corridor):
    scores = score(
        lambda frame: 0.0, corridor(",action=steer/gas/brake"), "gym:Corridor-v0,action=steer/0/0,success=False"
    )
    assert (scores.runs, scores.completed, scores.reward, scores.km, scores.per_km) == (2, 1, 3, None, None)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gym:", "gym:ID"),
        ("gym:Nowhere-v0", "cannot make"),
        ("gym:CartPole-v1", "no image"),
        ("gym:Corridor-v0", "action="),
    ],
)
def test_mistakes_are_named(corridor, name, cause):
    corridor("")
    with pytest.raises(CopycarError, match=cause):
        open_vehicle(name)


def test_car_racing_turns_right_when_told_and_fails_on_the_grass():
    pytest.importorskip("Box2D")
    with open_vehicle("gym:CarRacing-v3") as vehicle:
        vehicle.reset(1)
        hull = vehicle.env.unwrapped.car.hull
        angle = hull.angle
        while (after := vehicle.step(Action(0.15, 0.3))).end is None:
            pass
        assert hull.angle < angle  # Box2D's angles grow anticlockwise
    assert after.end is End.FAILED
    assert after.truth.off_road
    assert after.observation.speed > 1


def test_our_own_environment_needs_no_mapping():
    scores = score(lambda frame: 0.0, "gym:copycar:copycar/Drive-v0,track=jungle,width=32")
    assert (scores.runs, scores.completed, scores.interventions) == (1, 0, 1)
    assert scores.km > 0.01
