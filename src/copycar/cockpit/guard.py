"""A vehicle that obeys the cockpit's stop, whoever is driving it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from copycar.cockpit.controls import Controls
from copycar.core import Action, Feedback, Vehicle

BRAKE_ABOVE = 0.35  # of the cruising speed; any slower, and a negative throttle may mean reverse


class Guarded(Vehicle):
    """Holds `inner` still while the controls say so, gives it the person's route command, and shows each frame."""

    def __init__(self, inner: Vehicle, controls: Controls, show: Callable[[Feedback], None]) -> None:
        self.inner, self.controls, self._show = inner, controls, show
        self.spec = inner.spec
        self.held = False  # during the last step
        self._speed: float | None = None

    def reset(self, seed: int | None = None) -> Feedback:
        self.held = False
        return self._pass_on(self.inner.reset(seed))

    def step(self, action: Action) -> Feedback:
        self.held = self.controls.halt() is not None
        action = self._stopping() if self.held else action
        feedback = self.inner.step(action)
        return self._pass_on(replace(feedback, applied=feedback.applied or action))

    def stop(self) -> None:
        self.inner.stop()

    def _stopping(self) -> Action:
        """A simulated car would coast for a long way. A real one's motors must simply be off."""
        fast = (self._speed or 0) > BRAKE_ABOVE * (self.spec.cruise_speed or float("inf"))
        return Action(0.0, -1.0 if fast and not self.spec.physical else 0.0)

    def _pass_on(self, feedback: Feedback) -> Feedback:
        self.spec = self.inner.spec  # some vehicles learn their camera from its first frame
        seen = feedback.observation
        self._speed = seen.speed
        if (command := self.controls.command) is None:
            command = seen.command
        else:
            self.inner.direct(command)
        if self.held or command != seen.command:
            feedback = replace(feedback, observation=replace(seen, command=command, resumed=seen.resumed or self.held))
        self._show(feedback)
        return feedback
