"""The one loop. Recording, coaching, Q-learning, scoring and the cockpit all consume it."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import replace

from copycar.control import DriverLike, as_driver
from copycar.core import Action, Driver, Step, Vehicle

Takeover = Callable[[Action | None, Action | None], Action | None]
"""From the proposed action and the label, the one to apply. None lets the car coast."""


def teacher_first(proposed: Action | None, label: Action | None) -> Action | None:
    """Whenever the teacher touches the controls, the teacher drives."""
    return proposed if label is None else label


def driver_first(proposed: Action | None, label: Action | None) -> Action | None:
    """The teacher only labels, as for recovery data, where the driver is the teacher plus noise."""
    return label if proposed is None else proposed


def drive(
    vehicle: Vehicle,
    driver: DriverLike | None = None,
    teacher: Driver | None = None,
    takeover: Takeover = teacher_first,
    seed: int | None = None,
) -> Generator[Step, None, None]:
    """Drive one episode on a vehicle that has been entered, and stop it however the episode ends.

    Only the teacher's actions become labels, so a person or an expert who is being recorded is the teacher.
    """
    pilot = None if driver is None else as_driver(driver)
    try:
        observation = vehicle.reset(seed).observation
        for someone in (pilot, teacher):
            if someone is not None:
                someone.reset(vehicle.spec)
        overruled = False
        while True:
            label = teacher.act(observation) if teacher else None
            # A driver who was overruled must not wind up against a car that did something else.
            proposed = pilot.act(replace(observation, resumed=True) if overruled else observation) if pilot else None
            action = takeover(proposed, label) or Action()
            overruled = proposed is not None and action.throttle != proposed.throttle
            after = vehicle.step(action)
            yield Step(observation, proposed, label, after.applied or action, after.truth, after.reward, after.end)
            if after.end is not None:
                return
            observation = after.observation
    finally:
        vehicle.stop()
