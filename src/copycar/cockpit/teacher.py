"""A scripted stand-in for the person who coaches."""

from __future__ import annotations

import math

from copycar.core import Action, Driver, Observation, Spec, Truth

# In wheelbases from the line, so that they suit a car of any size. For a full-size car: 1 m and 0.3 m.
ALARMED_AT, CONTENT_AT = 0.35, 0.1
FORESIGHT_S = 0.7
SHORTEST_TAKEOVER_S = 3.0


class Corrector(Driver):
    """Keeps its hands off until the car is about to stray, then lets `expert` bring it back, as a person would.

    Tell it each step's truth with `watch`.
    """

    def __init__(self, expert: Driver) -> None:
        self.expert = expert

    def reset(self, spec: Spec) -> None:
        self.expert.reset(spec)
        self._size, self._period = spec.wheelbase_m or 1.0, 1 / spec.rate_hz
        self._offset = self._drift = 0.0
        self._took_over_at: float | None = None

    def watch(self, truth: Truth | None) -> None:
        if truth and truth.offset_m is not None:
            offset = truth.offset_m / self._size
            self._offset, self._drift = offset, (offset - self._offset) / self._period

    def act(self, observation: Observation) -> Action | None:
        action = self.expert.act(observation)
        straying = max(abs(self._offset), abs(self._offset + self._drift * FORESIGHT_S))
        held_for = -math.inf if self._took_over_at is None else observation.time - self._took_over_at
        if self._took_over_at is None and straying > ALARMED_AT:
            self._took_over_at = observation.time
        elif held_for > SHORTEST_TAKEOVER_S and straying < CONTENT_AT:
            self._took_over_at = None
        return None if self._took_over_at is None else action
