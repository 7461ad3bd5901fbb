"""Where the car practises, where it is tested, and one attempt at either."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from copycar.cockpit import Chart, Cockpit
from copycar.core import UDACITY, Action, CopycarError, Driver, End, Step, Vehicle
from copycar.drivers.scripted import Simulated
from copycar.learn.dqn import Explorer
from copycar.recordings import Recorder
from copycar.trials.journal import Attempt
from copycar.trials.judge import AutoJudge, Unjudged, verdict_of

if TYPE_CHECKING:
    from copycar.vehicles.sim import SimVehicle

WHOLE = "whole"
TEST_S = 300.0  # long enough to reach the end of any likely track


class Course:
    """A simulated track's parts named training and test are used as such. On other vehicles the person chooses."""

    def __init__(
        self, vehicle: Vehicle, auto: bool, test_part: str | None, seconds: float, speed: float | None
    ) -> None:
        if auto and (vehicle.spec.physical or vehicle.spec.name == UDACITY.name):
            raise CopycarError(
                f"{vehicle.spec.name} cannot tell when it leaves the road, so you are the judge. Leave out --judge."
            )
        self.auto, self.seconds = auto, seconds
        self._sim = cast("SimVehicle", vehicle) if isinstance(vehicle, Simulated) else None
        self._unjudged = Unjudged(vehicle) if self._sim else None
        self._parts = self._choose_parts(test_part)
        self.cockpit = Cockpit(self._unjudged or vehicle, judged=True, speed=speed, chart=Chart("", "", ""))
        self._last_time = 0.0

    def _choose_parts(self, test_part: str | None) -> tuple[str | None, str | None]:
        parts = self._sim.track.parts if self._sim else {}
        if test_part not in (None, WHOLE, *parts):
            raise CopycarError(f"There is no part {test_part!r} to test on. Choose from: {', '.join([*parts, WHOLE])}.")
        training = (self._sim and self._sim.settings.part) or ("training" if "training" in parts else None)
        test = test_part or ("test" if "test" in parts else training)
        return training, None if test == WHOLE else test

    @property
    def places_the_car(self) -> bool:
        return self._sim is not None

    @property
    def tests_where_it_learns(self) -> bool:
        return self.places_the_car and self._parts[0] == self._parts[1]

    def drive(self, attempt: Attempt, driver: Driver, path: Path, rng: np.random.Generator) -> None:
        """Records one attempt and fills it in as it goes, so that it is true however it is broken off."""
        cockpit, limit_s = self.cockpit, max(self.seconds, TEST_S) if attempt.test else self.seconds
        judge = AutoJudge(self._unjudged, rng) if self.auto and self._unjudged else None
        own_settings = self._sim and self._sim.settings
        if self._sim:
            self._sim.settings = replace(self._sim.settings, part=self._parts[attempt.test])
        # The car is stopped before the recorder takes its time to close.
        try:
            with (
                Recorder(path, cockpit.vehicle.spec) as recorder,
                closing(cockpit.drive(driver, int(rng.integers(2**31)))) as steps,
            ):
                for step in steps:
                    if cockpit.vehicle.held:
                        recorder.cut()
                    else:
                        recorder.append(step)
                        self._note(attempt, step)
                        if isinstance(driver, Explorer) and recorder.frames > len(attempt.paces):
                            attempt.paces.append(driver.pace if step.applied == step.proposed else None)
                    if judge and (key := judge.key(step.observation.time)):
                        cockpit.press(key)
                    if self.hear(attempt):
                        break
                    if step.end or attempt.seconds >= limit_s - 1e-6:
                        attempt.end = step.end or End.TIMEOUT
                        break
        finally:
            cockpit.stop()
            self.hear(attempt)
            self._show_standing()
            if self._sim and own_settings:
                self._sim.settings = own_settings

    def hear(self, attempt: Attempt) -> bool:
        """Whether the judge has given a verdict since we last listened, which is then the attempt's."""
        if verdict := verdict_of(self.cockpit.presses(), self._last_time):
            attempt.end, attempt.late_s = verdict.end, verdict.late_s
        return verdict is not None

    def _show_standing(self) -> None:
        """No frames come between attempts, and the page's gauges must not go on showing a moving car."""
        if view := self.cockpit.view:
            seen = replace(view.observation, speed=view.observation.speed and 0.0)
            self.cockpit.view = replace(view, observation=seen, applied=Action(), proposed=None, who=None)
            self.cockpit.on_frame()

    def _note(self, attempt: Attempt, step: Step) -> None:
        seen, period = step.observation, 1 / self.cockpit.vehicle.spec.rate_hz
        took = period if seen.resumed or not attempt.seconds else seen.time - self._last_time
        self._last_time = seen.time
        attempt.seconds += took
        attempt.helped |= step.label is not None
        if step.truth:
            attempt.metres = step.truth.distance_m
        elif seen.speed is not None:
            attempt.metres = (attempt.metres or 0.0) + seen.speed * took
