"""Any Gymnasium environment that shows an image: `gym:ID[,action=steer/gas/brake][,image=KEY][,NAME=VALUE...]`."""

from __future__ import annotations

import json
import math
import time
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from copycar.core import Action, Camera, CopycarError, End, Feedback, Frame, Observation, Spec, Truth, Vehicle
from copycar.vehicles import VehicleOptions

AXES = ("steer", "-steer", "throttle", "-throttle", "gas", "brake", "0")
KEYS = ("left", "right", "gas", "brake", "coast", "-")
KEY_PRESSED_ABOVE = 1 / 3
USUAL_HZ = 20.0
SUCCESS_KEYS = ("is_success", "lap_finished", "arrive_dest")


class GymVehicle(Vehicle):
    """`action` says what each entry of a Box, or each choice of a Discrete space, does: see AXES and KEYS.

    `image` is the frame's key where observations are dicts. `info["speed"]`, if there is one, is taken as m/s.
    """

    def __init__(self, env: gymnasium.Env, action: str, image: str | None = None, real_time: bool = False) -> None:
        self.env = env
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        self._image_key, shape = _find_image(name, env.observation_space, image)
        self._channels_first = len(shape) == 3 and shape[2] not in (1, 3)
        height, width = shape[1:] if self._channels_first else shape[:2]
        self._words = _check_mapping(name, env.action_space, action)
        rate_hz = float(env.metadata.get("render_fps") or USUAL_HZ)
        self.spec = Spec(f"gym:{name}", Camera(width, height), rate_hz, real_time=real_time)
        self._steps = 0
        self._due = 0.0

    def reset(self, seed: int | None = None) -> Feedback:
        observation, info = self.env.reset(seed=seed)
        self._due = time.perf_counter()
        return Feedback(replace(self._observe(observation, info), resumed=True))

    def step(self, action: Action) -> Feedback:
        observation, reward, terminated, truncated, info = self.env.step(self._translate(action))
        if self.spec.real_time:
            self._due = max(self._due + 1 / self.spec.rate_hz, time.perf_counter())
            time.sleep(max(0.0, self._due - time.perf_counter()))
        end = End.TIMEOUT if truncated else None
        if terminated:
            succeeded = next((info[key] for key in SUCCESS_KEYS if key in info), float(reward) > 0)
            end = End.FINISHED if succeeded else End.FAILED
        return Feedback(self._observe(observation, info), end=end, reward=float(reward))

    def stop(self) -> None:
        """Nothing moves between steps."""

    def close(self) -> None:
        self.env.close()

    def _speed(self, info: dict[str, Any]) -> float | None:
        speed = float(info.get("speed", math.nan))
        return speed if math.isfinite(speed) else None

    def _observe(self, observation: Any, info: dict[str, Any]) -> Observation:
        self._steps += 1
        image = self._frame(np.asarray(observation if self._image_key is None else observation[self._image_key]))
        return Observation(image, self._steps / self.spec.rate_hz, self._speed(info))

    def _frame(self, image: np.ndarray) -> Frame:
        image = np.moveaxis(image, 0, 2) if self._channels_first else np.atleast_3d(image)
        image = image if image.dtype == np.uint8 else np.rint(image * 255)
        return np.array(np.broadcast_to(image, (*image.shape[:2], 3)), np.uint8, order="C")  # a copy: envs reuse theirs

    def _translate(self, action: Action) -> Any:
        space = self.env.action_space
        if isinstance(space, gymnasium.spaces.Discrete):
            turn = "right" if action.steer > 0 else "left"
            wishes = [turn] if abs(action.steer) > KEY_PRESSED_ABOVE else []
            wishes += ["gas"] if action.throttle > 0 else ["brake"] if action.throttle < -KEY_PRESSED_ABOVE else []
            key = next(wish for wish in (*wishes, "coast", "gas") if wish in self._words)
            return int(space.start) + self._words.index(key)
        assert isinstance(space, gymnasium.spaces.Box)
        steer, throttle = action.steer, action.throttle
        meanings = dict(
            zip(AXES, (steer, -steer, throttle, -throttle, max(0, throttle), max(0, -throttle), 0), strict=True)
        )
        shares = np.reshape([meanings[word] for word in self._words], space.shape)
        # An entry that cannot go below zero has straight ahead in its middle.
        one_sided = np.reshape(["steer" in word for word in self._words], space.shape) & (space.low >= 0)
        values = np.where(shares > 0, shares * space.high, -shares * space.low)
        values = np.where(one_sided, space.low + (shares + 1) / 2 * (space.high - space.low), values)
        return values.clip(space.low, space.high).astype(space.dtype)


class CarRacing(GymVehicle):
    """Gymnasium's own, which keeps its speed to itself and lets a car roam the grass."""

    CRUISE_SPEED = 25.0
    DASHBOARD_ROW = 84  # it shows the steering, which a net would read instead of the road

    def __init__(self, env: gymnasium.Env, action: str, image: str | None = None, real_time: bool = False) -> None:
        super().__init__(env, action, image, real_time)
        camera = replace(self.spec.camera, bonnet_row=self.DASHBOARD_ROW)
        self.spec = replace(self.spec, camera=camera, cruise_speed=self.CRUISE_SPEED)
        self._game: Any = env.unwrapped

    def reset(self, seed: int | None = None) -> Feedback:
        self._metres = 0.0
        return replace(super().reset(seed), truth=self._truth())

    def step(self, action: Action) -> Feedback:
        after = super().step(action)
        self._metres += (after.observation.speed or 0.0) / self.spec.rate_hz
        truth = self._truth()
        return replace(after, truth=truth, end=after.end or (End.FAILED if truth.off_road else None))

    def _speed(self, info: dict[str, Any]) -> float:
        return math.hypot(*self._game.car.hull.linearVelocity)

    def _truth(self) -> Truth:
        on_road = [bool(wheel.tiles) for wheel in self._game.car.wheels]
        x, y = self._game.car.hull.position
        laps = self._game.tile_visited_count / len(self._game.track)
        return Truth(self._metres, x=x, y=y, on_kerb=not all(on_road), off_road=not any(on_road), laps=laps)


def create(name: str, options: VehicleOptions) -> GymVehicle:
    env_id, *pairs = (part.strip() for part in name.partition(":")[2].split(","))
    if not env_id or not all("=" in pair for pair in pairs):
        raise CopycarError(
            f"{name!r} should read gym:ID, then any NAME=VALUE, such as gym:CarRacing-v3,continuous=false."
        )
    settings = dict(pair.split("=", 1) for pair in pairs)
    action, image = settings.pop("action", ""), settings.pop("image", None)
    racing = env_id.startswith("CarRacing")
    arguments: dict[str, Any] = {"max_episode_steps": 5000} if racing else {}  # its own 20 s allows a lap only flat out
    try:
        env = gymnasium.make(env_id, **arguments | {key: _value(text) for key, text in settings.items()})
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise CopycarError(f"Gymnasium cannot make {env_id}: {error}") from error
    if racing and not action:
        action = "coast/right/left/gas/brake" if env.action_space.shape == () else "steer/gas/brake"
    elif "copycar/" in env_id and not action:
        action = "steer/throttle"
    try:
        return (CarRacing if racing else GymVehicle)(env, action, image, options.real_time)
    except CopycarError:
        env.close()
        raise


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text


def _find_image(name: str, space: gymnasium.Space, key: str | None) -> tuple[str | None, tuple[int, ...]]:
    spaces: dict[Any, gymnasium.Space] = (
        dict(space.spaces) if isinstance(space, gymnasium.spaces.Dict) else {None: space}
    )
    found = {entry: each.shape or () for entry, each in spaces.items() if _is_image(each)}
    if not found:
        raise CopycarError(
            f"{name} shows no image (uint8, or floats from 0 to 1): its observations are {space}. Choose one that does."
        )
    if key is None and len(found) == 1:
        return next(iter(found.items()))
    if key not in found or key is None:
        remedy = "Leave image= out" if None in found else f"Add image= and one of: {', '.join(found)}"
        raise CopycarError(f"It is not clear which image of {name} is the camera. {remedy}.")
    return key, found[key]


def _is_image(space: gymnasium.Space) -> bool:
    if not isinstance(space, gymnasium.spaces.Box):
        return False
    shaped = len(space.shape) == 2 or (len(space.shape) == 3 and bool({space.shape[0], space.shape[2]} & {1, 3}))
    return shaped and (space.dtype == np.uint8 or bool(space.low.min() == 0 and space.high.max() == 1))


def _check_mapping(name: str, space: gymnasium.Space, mapping: str) -> list[str]:
    words = mapping.lower().split("/")
    allowed: tuple[str, ...]
    if isinstance(space, gymnasium.spaces.Discrete):
        count, allowed, example = int(space.n), KEYS, "left/coast/right"
        steers = {"left", "right"} <= set(words) and bool({"coast", "gas"} & set(words))
    elif isinstance(space, gymnasium.spaces.Box) and space.is_bounded():
        count, allowed, example = math.prod(space.shape), AXES, "steer/throttle"
        steers = bool({"steer", "-steer"} & set(words))
    else:
        raise CopycarError(f"The actions of {name} are {space}. Wrap it so that they are a bounded Box or Discrete.")
    if len(words) != count or not set(words) <= set(allowed) or not steers:
        raise CopycarError(
            f"Say what the {count} actions of {name} do, in order and with steering among them, as in "
            f"gym:{name},action={example}. The words are: {', '.join(allowed)}."
        )
    return words
