"""A vehicle with a person at hand: it joins the controls, the driver and the recording to the one loop."""

from __future__ import annotations

import queue
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from copycar import loop
from copycar.cockpit.chart import Chart
from copycar.cockpit.controls import Controls, Halt, Key, Mode, Press
from copycar.cockpit.guard import Guarded
from copycar.cockpit.person import Person
from copycar.cockpit.tape import Tape
from copycar.cockpit.units import usual_unit
from copycar.control import DriverLike, as_driver
from copycar.core import Action, Command, CopycarError, Driver, End, Feedback, Observation, Spec, Step, Vehicle
from copycar.drivers.scripted import Simulated

if TYPE_CHECKING:
    from copycar.cockpit.server import Server
    from copycar.recordings import StepWriter

NO_PICTURE_S = 1.0
OLDEST_PRESS_S = 600.0  # a judge's key waits for a link that is down
ENDINGS = {End.FAILED: "Off the road. Starting again.", End.FINISHED: "Finished. Starting again."}


@dataclass(frozen=True)
class View:
    """The latest frame, and what was done just before it."""

    observation: Observation
    arrived: float
    applied: Action
    proposed: Action | None
    who: str | None

    def readings(self) -> dict[str, Any]:
        seen = self.observation
        return {
            "time": float(seen.time),
            "speed": None if seen.speed is None else float(seen.speed),
            "command": int(seen.command),
            "steer": self.applied.steer,
            "throttle": self.applied.throttle,
            "proposed": self.proposed and self.proposed.steer,
            "who": self.who,
        }


class Cockpit:
    """Drives an entered vehicle, with whoever is at the page able to take over, stop, record and judge.

    `driver` may be replaced at any time. A `standby` teacher corrects it where the person does not. With `judged`,
    the page has the judge's three keys. `speed`, in m/s, is what the cruise control holds for the person.
    Every method but `drive` and `run` may be called from any thread, and works without a page too.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        driver: DriverLike | None = None,
        *,
        recorder: StepWriter | None = None,
        standby: Driver | None = None,
        speed: float | None = None,
        judged: bool = False,
        chart: Chart | None = None,
    ) -> None:
        self.driver = None if driver is None else as_driver(driver)
        self.tape = None if recorder is None else Tape(recorder)
        self.judged, self.chart = judged, chart
        mode = Mode.AUTO if self.driver or judged else Mode.MANUAL
        self.controls = Controls(vehicle, mode)
        self.vehicle = Guarded(vehicle, self.controls, self._show)
        self.person = Person(self.controls, vehicle.gamepad, standby, speed)
        self.view: View | None = None
        self.fault: str | None = None  # why the drive had to end
        self.on_frame: Callable[[], object] = lambda: None
        self.finished = self._restarting = False
        self._proposed: Action | None = None
        self._who: str | None = None
        self._notice: dict[str, Any] | None = None
        self._presses: queue.SimpleQueue[Press] = queue.SimpleQueue()
        self.orders = self._offer_orders()  # what the page may ask for, by name

    def serve(self, host: str = "127.0.0.1", port: int | None = None) -> Server:
        """The page, for a `with` block. Its `link` is the address to open."""
        from copycar.cockpit.server import Server
        from copycar.cockpit.viewers import Viewers

        return Server("cockpit", Viewers(self).add_routes, host, port)

    def drive(self, driver: DriverLike | None = None, seed: int | None = None) -> Generator[Step, None, None]:
        """One episode, as `copycar.drive` yields it. While the car is held, steps go on with the stop applied."""
        self.driver = self.driver if driver is None else as_driver(driver)
        self._restarting = False
        junctions = 0
        try:
            with closing(loop.drive(self.vehicle, _Seat(self), self.person, self._take_over, seed)) as steps:
                for step in steps:
                    if self.tape and self.vehicle.held:
                        self.tape.skip()
                    elif self.tape:
                        self.tape.append(step, only_moving=self.controls.mode is Mode.MANUAL)
                    if step.truth and step.truth.junctions > junctions:
                        junctions, self.controls.command = step.truth.junctions, None  # it was for that junction
                    yield step
                    if self.finished or self._restarting:
                        return
        except CopycarError as error:
            self.fault = str(error)  # for the page: whoever drives from a phone sees no terminal
            raise

    def run(self, laps: float | None = None) -> Generator[Step, None, None]:
        """Episode after episode, until the person finishes or the laps, where the vehicle counts them, are driven."""
        if laps is not None and isinstance(self.vehicle.inner, Simulated):
            self.vehicle.inner.laps = laps
        laps_before = driven = 0.0
        while not self.finished:
            with closing(self.drive()) as steps:
                for step in steps:
                    yield step
                    counted = step.truth.laps if step.truth else None
                    driven = laps_before + (step.end is End.FINISHED if counted is None else max(0.0, counted))
                    if laps is not None and driven >= laps - 1e-9:
                        return
                    if step.end in ENDINGS:
                        self.say(ENDINGS[step.end])
                    elif step.truth and step.truth.intervened:
                        self.say("Off its route. The car is back on its line.")
            laps_before = driven

    def stop(self) -> None:
        """Stops the car at once, and holds it until `release`."""
        if not self.controls.latched:
            self.controls.latch(Halt.STOPPED)

    def release(self) -> None:
        """A person says go."""
        self.controls.release()

    @property
    def held(self) -> bool:
        return self.controls.halt() is not None

    def wait_for_release(self) -> None:
        """Returns when the car may move, or the person has finished."""
        while self.held and not self.finished:
            time.sleep(0.02)

    def press(self, key: Key, seen_at: float | None = None) -> None:
        """A judge's key: stops the car at once, and holds it until `release`."""
        view = self.view
        now = view.observation.time if view else 0.0
        if seen_at is None or not now - OLDEST_PRESS_S <= seen_at <= now:
            seen_at = now
        self._presses.put(Press(key, seen_at))
        self.controls.latch(Halt(key.value))

    def presses(self) -> list[Press]:
        """Every press since the last call, oldest first."""
        return [self._presses.get() for _ in range(self._presses.qsize())]

    def say(self, text: str) -> None:
        """Shows a line on the page for a moment."""
        self._notice = {"text": text, "at": time.monotonic()}

    def state(self) -> dict[str, Any]:
        controls, spec, view = self.controls, self.vehicle.spec, self.view
        blind = view is None or (time.monotonic() - view.arrived > NO_PICTURE_S and not self.judged)
        return {
            "title": spec.name,
            "unit": usual_unit(spec),
            "orders": [name for name in self.orders if not (blind and name == "finish")],
            "halt": controls.halt(),
            "blind": blind,
            "finished": self.finished,
            "mode": controls.mode,
            "cruise": controls.cruise,
            "command": int(controls.command or 0),
            "hasModel": hasattr(self.driver, "activations"),
            "judged": self.judged,
            "notice": self._notice,
            "tape": self.tape and self.tape.to_dict(),
            "chart": self.chart and self.chart.to_dict(),
        }

    def _offer_orders(self) -> dict[str, Callable[..., object]]:
        controls, tape = self.controls, self.tape

        def choose_command(name: str) -> None:
            command = Command[str.upper(name)]
            controls.command = None if command in (Command.FOLLOW, controls.command) else command

        orders: dict[str, Callable[..., object]] = {
            "go": self.release,
            "finish": lambda: setattr(self, "finished", True),
            "command": choose_command,
        }
        if not self.judged:
            orders["cruise"] = lambda: setattr(controls, "cruise", not (controls.cruise or controls.latched))
            if isinstance(self.vehicle.inner, Simulated):
                orders["restart"] = lambda: setattr(self, "_restarting", True)
            if self.driver:
                orders["mode"] = lambda name: setattr(controls, "mode", Mode(name))
        if tape:
            orders["record"] = lambda: setattr(tape, "on", not tape.on)
            orders["erase"] = lambda: self.say(f"Erased {tape.erase()} frames.")
            orders["undo"] = lambda: self.say(f"Restored {tape.undo_erase()} frames.")
        return orders

    def _take_over(self, proposed: Action | None, label: Action | None) -> Action | None:
        action = self.person.take_over(proposed, label)
        hands, mode = self.person.hands, self.controls.mode
        if mode is Mode.MANUAL:
            who = "person"
        elif label is not None or (hands.on and mode is Mode.AUTO):
            who = "teacher" if self.person.on_standby else "takeover"
        else:
            who = "model" if mode is Mode.AUTO else "shared"
        self._proposed, self._who = proposed, who if action else None
        return action

    def _show(self, feedback: Feedback) -> None:
        applied = feedback.applied or Action()
        self.view = View(feedback.observation, time.monotonic(), applied, self._proposed, self._who)
        self.on_frame()


class _Seat(Driver):
    """Whichever driver the cockpit has now."""

    def __init__(self, cockpit: Cockpit) -> None:
        self._cockpit = cockpit
        self._seated: Driver | None = None

    def reset(self, spec: Spec) -> None:
        self._seated = self._cockpit.driver
        if self._seated:
            self._seated.reset(spec)

    def act(self, observation: Observation) -> Action | None:
        if self._seated is not self._cockpit.driver:
            self.reset(self._cockpit.vehicle.spec)
        return self._seated.act(observation) if self._seated else None
