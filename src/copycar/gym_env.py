"""The simulator as a Gymnasium environment: `gymnasium.make("copycar:copycar/Drive-v0", track="lake")`."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from copycar.core import Action, CopycarError, End, Feedback, Frame
from copycar.vehicles import VehicleOptions
from copycar.vehicles.sim import create


class DriveEnv(gymnasium.Env[Frame, NDArray[np.float32]]):
    """An observation is the camera's frame. An action is steering and throttle, each -1 to 1; right is positive.

    `track` is whatever may follow `sim:`, and other keywords are more settings, such as `weather="fog"` or
    `reverse=True`. The reward is the distance gained, in seconds at cruising speed, or -1 for leaving the road. An
    episode is terminated there, or when its laps are done, and truncated after a minute of standing still.
    `info` holds the speed, the command and the truth.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(
        self,
        track: str = "lake",
        width: int | None = None,
        height: int | None = None,
        render_mode: str | None = None,
        **settings: object,
    ) -> None:
        given = {"width": width, "height": height, **settings}
        words = [
            key if value is True else f"{key}={value}"
            for key, value in given.items()
            if value is not None and value is not False
        ]
        self.vehicle = create(",".join([f"sim:{str(track).removeprefix('sim:')}", *words]), VehicleOptions())
        camera = self.vehicle.spec.camera
        self.observation_space = gymnasium.spaces.Box(0, 255, (camera.height, camera.width, 3), np.uint8)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,), np.float32)
        self.render_mode, self.metadata = render_mode, {**self.metadata, "render_fps": self.vehicle.spec.rate_hz}
        self._frame: Frame | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        return self._told(self.vehicle.reset(int(self.np_random.integers(2**31))))

    def step(self, action: NDArray[np.float32]) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (2,):
            raise CopycarError(f"An action is two numbers, steering and throttle, not {action!r}.")
        feedback = self.vehicle.step(Action(float(action[0]), float(action[1])))
        frame, info = self._told(feedback)
        return (
            frame,
            feedback.reward or 0.0,
            feedback.end in (End.FINISHED, End.FAILED),
            feedback.end is End.TIMEOUT,
            info,
        )

    def render(self) -> Any:
        return self._frame.copy() if self.render_mode == "rgb_array" and self._frame is not None else None

    def _told(self, feedback: Feedback) -> tuple[Frame, dict[str, Any]]:
        observation, self._frame = feedback.observation, feedback.observation.image
        info = {"speed": observation.speed, "command": int(observation.command), **vars(feedback.truth)}
        return observation.image, {**info, "is_success": feedback.end is End.FINISHED}
