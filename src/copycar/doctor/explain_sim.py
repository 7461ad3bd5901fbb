"""What-if tests in the simulator: the same track is built again without one cue, and driven again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import islice

import cv2
import numpy as np

from copycar.core import Command, CopycarError, Frame, Progress
from copycar.doctor.explain_what_if import (
    CLIP_S,
    OF_A_CUE,
    OF_A_HINDRANCE,
    Reliance,
    Trials,
    WhatIf,
    compare,
    is_hopeless,
    steering_change,
)
from copycar.evaluate.attempt import attempt
from copycar.evaluate.farm import farm
from copycar.evaluate.run import Run
from copycar.evaluate.scores import Scores
from copycar.loop import drive
from copycar.model import Model
from copycar.vehicles import VehicleOptions
from copycar.vehicles.sim import SimVehicle, create

PLACES = 60  # along the track, where the car is stood to compare its steering
PICTURED_PLACES = 12
ASIDE = 0.12  # of the road's width
RUN_S = 90.0


@dataclass(frozen=True)
class _Change:
    option: str
    cue: str
    done: str
    is_hindrance: bool = False


CHANGES = (
    _Change("no-centre-line", "the centre line", "without it"),
    _Change("no-edge-lines", "the edge lines", "without them"),
    _Change("no-kerbs", "the kerbs", "without them"),
    _Change("no-trees", "the trees", "without them"),
    _Change("no-shadows", "the shadows", "without them"),
    _Change("weather=low-sun", "a low sun", "under it", is_hindrance=True),
    _Change("weather=dusk", "dusk", "in its light", is_hindrance=True),
    _Change("weather=fog", "fog", "in it", is_hindrance=True),
)


def home_track(model: Model) -> str:
    """The track that it learnt on, or else one with a camera of the same shape."""
    candidates = [model.info.spec.name] if model.info.spec.name.lower().startswith("sim:") else []
    for name in (*candidates, "sim:lake", "sim:paper"):
        try:
            camera = _open(name).spec.camera
            model.check_camera(camera.width, camera.height)
        except CopycarError:
            continue
        return name
    raise CopycarError("No simulated car has a camera like this model's. Name a recording: copycar explain MODEL DATA")


def what_ifs_on_track(model: Model, name: str, progress: Progress) -> Trials:
    progress("Taking cues away", 0.0)
    with _open(name) as car:
        steps = islice(drive(car, model, seed=0), round(CLIP_S * car.spec.rate_hz))
        clip = [(step.observation.image, step.observation.command) for step in steps]
        changes = [each for each in CHANGES if each.option != f"weather={car.settings.weather}"]
    outcomes: dict[int, _Outcome] = {}
    for index, outcome in farm(partial(_try, model), [name, *(f"{name},{each.option}" for each in changes)]):
        outcomes[index] = outcome
        progress("Taking cues away", len(outcomes) / (1 + len(changes)))
    plain = outcomes[0]
    usual, views = Scores.of(plain.runs), [(frame, Command.FOLLOW) for frame in plain.frames]
    if is_hopeless(usual):
        advice = (
            "It cannot drive this track, so taking cues away would show nothing. Name a recording, or another track."
        )
        return Trials(usual, [], views, clip, car.spec.rate_hz, [advice])

    what_ifs, absent = [], []
    for index, change in enumerate(changes, 1):
        outcome = outcomes[index]
        differences = [cv2.absdiff(*pair).mean() for pair in zip(plain.frames, outcome.frames, strict=True)]
        if not any(differences):
            absent.append(change.cue.removeprefix("the "))
            continue
        without, moved = Scores.of(outcome.runs), steering_change(plain.steering, outcome.steering)
        reliance, clause = compare(usual, without, moved)
        verb = (OF_A_HINDRANCE if change.is_hindrance else OF_A_CUE)[reliance]
        verb = "follows" if reliance is Reliance.STRONG and "line" in change.cue else verb
        figures = without.per_km, without.lane_error_m, moved
        picture = outcome.frames[int(np.argmax(differences))]
        what_ifs.append(WhatIf(change.cue, reliance, verb, f"{change.done}, {clause}", *figures, picture))
    notes = [f"This track has no {' or '.join(absent)} to take away."] if absent else []
    return Trials(usual, what_ifs, views, clip, car.spec.rate_hz, notes)


def _open(name: str) -> SimVehicle:
    return create(f"{name},rescue,laps=1", VehicleOptions())


@dataclass(frozen=True)
class _Outcome:
    runs: list[Run]
    steering: np.ndarray  # at each place: left of its line, on it, and right of it
    frames: list[Frame]  # on its line, at a few of the places


def _try(model: Model, name: str) -> _Outcome:
    with _open(name) as car:
        runs = [attempt(name, car, model, seconds=RUN_S)]
        journey, aside = car.journey, ASIDE * car.track.width_m
        places = journey.route.start_m + np.arange(PLACES) * journey.route.lap_m / PLACES
        steering, frames = np.zeros((PLACES, 3)), []
        for index, s in enumerate(places):
            poses = (journey.line.pose(s, journey.lane_m + offset) for offset in (-aside, 0.0, aside))
            views = [car.world.render(car.lens, pose, rng=np.random.default_rng(index)) for pose in poses]
            steering[index] = model.predict(np.stack(views))
            frames += [views[1]] if index % (PLACES // PICTURED_PLACES) == 0 else []
    with _open(f"{name},reverse") as car:
        runs.append(attempt(name, car, model, seed=1, seconds=RUN_S))
    return _Outcome(runs, steering, frames)
