"""What-if tests on real frames: regions, colour and light are changed in the picture itself."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from copycar.control import Autopilot
from copycar.core import Command, CopycarError, Frame, Observation, Progress
from copycar.doctor.attention import rows_seen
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
from copycar.evaluate.recorded import obstacle_to_score
from copycar.evaluate.run import measure
from copycar.evaluate.scores import Scores
from copycar.model import Model
from copycar.recordings import Recording
from copycar.vehicles.replay import ReplayVehicle

SAMPLED_FRAMES = 300
REPLAYED_S = 90.0
SMALL_CHANGE, LARGE_CHANGE = 0.35, 0.75  # shares of the steering's own spread
LEAST_SPREAD = 0.005
Region = slice | tuple[slice, slice]


@dataclass(frozen=True)
class _Change:
    cue: str
    done: str  # completes "..., it leaves the road"
    apply: Callable[[Frame], Frame]
    is_hindrance: bool = False


class _Hindered(Autopilot):
    def __init__(self, model: Model, change: Callable[[Frame], Frame]) -> None:
        super().__init__()
        self.model, self.change = model, change

    def steer(self, observation: Observation) -> float:
        return self.model(self.change(observation.image), observation.command)


def what_ifs_on_recording(model: Model, recording: Recording, progress: Progress) -> Trials:
    model.check_camera(recording.spec.camera.width, recording.spec.camera.height)
    progress("Taking cues away", 0.0)
    kept = np.flatnonzero(~recording.excluded)
    views = _views(recording, kept[:: 1 + len(kept) // SAMPLED_FRAMES])
    rate_hz = recording.spec.rate_hz
    clip = _views(recording, kept[: round(CLIP_S * rate_hz)]) or views
    if len(views) < 2:
        raise CopycarError(f"{recording.path} has too few readable frames. See: copycar inspect {recording.path}")

    def steering(change: Callable[[Frame], Frame]) -> np.ndarray:
        return np.array([model(change(frame), command) for frame, command in views])

    usual_steering = steering(np.asarray)
    if usual_steering.std() < LEAST_SPREAD:
        note = "It steers the same whatever this recording shows, so it depends on nothing."
        return Trials(None, [], views, clip, rate_hz, [note])
    obstacle = obstacle_to_score(recording)
    vehicle = None if obstacle else ReplayVehicle(recording)

    def replayed(change: Callable[[Frame], Frame]) -> Scores | None:
        if vehicle is None:
            return None
        return Scores.of([measure("replay", copy(vehicle), _Hindered(model, change), seconds=REPLAYED_S)])

    usual, what_ifs = replayed(np.asarray), []
    if usual and is_hopeless(usual):
        vehicle, obstacle = None, "the model fails too often as it is"
    changes = _changes(model, recording, [frame for frame, _ in views])

    def tried(change: _Change) -> WhatIf:
        moved = steering_change(usual_steering, steering(change.apply))
        without = replayed(change.apply)
        reliance = Reliance.STRONG if moved > LARGE_CHANGE else Reliance.SOME if moved > SMALL_CHANGE else Reliance.NONE
        evidence = f"{change.done}, its steering moves by {moved:.0%} of its usual spread"
        if usual and without:
            driving, clause = compare(usual, without, moved)
            evidence += f", and {clause}"
            reliance = Reliance.SOME if driving is Reliance.NONE and moved > SMALL_CHANGE else driving
        verb = (OF_A_HINDRANCE if change.is_hindrance else OF_A_CUE)[reliance]
        figures = (without.per_km, without.lane_error_m) if without else (None, None)
        return WhatIf(change.cue, reliance, verb, evidence, *figures, moved, change.apply(views[0][0]))

    with ThreadPoolExecutor(os.cpu_count()) as pool:  # decoding, warping and the model all let go of Python's lock
        for what_if in pool.map(tried, changes):
            what_ifs.append(what_if)
            progress("Taking cues away", len(what_ifs) / len(changes))
    note = f"These rest on single frames, since driving the recording would show nothing: {obstacle}."
    return Trials(usual, what_ifs, views, clip, rate_hz, [note] if obstacle else [])


def _views(recording: Recording, indexes: np.ndarray) -> list[tuple[Frame, Command]]:
    frames = ((recording.frame(index), Command(int(recording.command[index]))) for index in indexes)
    return [(frame, command) for frame, command in frames if frame is not None]


def _changes(model: Model, recording: Recording, frames: list[Frame]) -> list[_Change]:
    camera = recording.spec.camera
    top, bottom = rows_seen(model, frames[0])
    road = min(max(top, round(camera.horizon_row or 0)), bottom)
    middle, third = (road + bottom) // 2, camera.width // 3
    regions: dict[str, Region] = {
        "the left side": np.s_[:, :third],
        "the middle": np.s_[:, third:-third],
        "the right side": np.s_[:, -third:],
        "the far road": np.s_[road:middle],
        "the near road": np.s_[middle:bottom],
    }
    if road - top > 0.1 * (bottom - top):
        regions["the scenery above the horizon"] = np.s_[:road]
    # The average picture tells the model nothing, and unlike a black patch it adds no edge of its own.
    average = np.mean(frames[:: 1 + len(frames) // 100], axis=0).astype(np.uint8)
    rows, columns = np.mgrid[: camera.height, : camera.width]
    shade = np.where(np.sin(9 * columns / camera.width + 7 * rows / camera.height) > 0.3, 0.45, 1.0)[..., None]
    shading = np.repeat(255 * shade, 3, axis=2).astype(np.uint8)
    return [
        *(_Change(cue, "with it hidden", partial(_hide, average, region)) for cue, region in regions.items()),
        _Change("colour", "in grey", _grey),
        _Change("dim light", "at a quarter of the brightness", partial(_exposed, 0.25), is_hindrance=True),
        _Change("glare", "at twice the brightness", partial(_exposed, 2.0), is_hindrance=True),
        _Change("hard shadows", "under them", partial(_shaded, shading), is_hindrance=True),
    ]


def _hide(average: Frame, region: Region, frame: Frame) -> Frame:
    hidden = frame.copy()
    hidden[region] = average[region]
    return hidden


def _shaded(shading: Frame, frame: Frame) -> Frame:
    return np.asarray(cv2.multiply(frame, shading, scale=1 / 255), np.uint8)


def _grey(frame: Frame) -> Frame:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), np.uint8)


def _exposed(gain: float, frame: Frame) -> Frame:
    return np.asarray(cv2.convertScaleAbs(frame, alpha=gain), np.uint8)
