"""Scoring on a recording: against its labels and, where its speed and geometry are known, in closed loop."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from copycar.control import Autopilot
from copycar.core import Command, CopycarError, Driver, Frame, Observation, Progress, no_progress
from copycar.evaluate.run import Copying, Failure, Run, measure
from copycar.model import Model
from copycar.recordings.recording import LEFT, RIGHT, Recording
from copycar.vehicles.replay import ReplayVehicle, obstacle_to_replay, reproject, turning_seen

WORST_STRETCHES = 4
STRETCH_S = 1.0
SOUND_TURNING = (0.7, 1.8)  # the sides of a wide view move faster than its middle, so about 1.2 is usual
SIDE_VIEWS = 200
TRUSTED_RESPONSE = 0.8
SMALLEST_RESPONSE = 0.01  # of steering; under it a ratio is noise
SHORTEST_STRETCH_S = 3.0  # a car needs about this long to stray


def score_recording(
    driver: Driver, recording: Recording, video: Path | None = None, progress: Progress = no_progress
) -> Run:
    name = str(recording.place)
    driver.reset(recording.spec)
    steer = steering_on(driver, recording, lambda _, share: progress(f"Scoring on {name}", share / 2))
    readable = np.isfinite(steer)
    if not readable.any():
        raise CopycarError(f"None of the images of {name} can be read. See: copycar inspect {name}")
    if obstacle := obstacle_to_score(recording[readable]):
        run = Run(name, notes=[f"Whether it stays on the road cannot be told from this recording: {obstacle}."])
        changes = np.abs(np.diff(steer))[np.diff(recording.episode) == 0]
        run.jitter = float(np.nanmean(changes)) if np.isfinite(changes).any() else None
    else:
        run = _replayed(name, driver, recording[readable], video)
    run.copying = _copying(driver, recording, steer)
    if run.copying is None and obstacle:
        raise CopycarError(f"Nothing can be measured on {name}: nobody steered in it, and {obstacle}.")
    run.notes += _doubts(driver, recording, run, unreadable=int((~readable).sum()))
    progress(f"Scoring on {name}", 1.0)
    return run


def obstacle_to_score(recording: Recording) -> str | None:
    """Why a replay of these frames would prove nothing, or None."""
    if obstacle := obstacle_to_replay(recording):
        return obstacle
    stretches = ReplayVehicle(recording, blind=True).stretches_s
    if stretches[stretches >= SHORTEST_STRETCH_S].sum() < stretches.sum() / 2:
        return f"most of it is in stretches of under {SHORTEST_STRETCH_S:g} s, too short to stray in"
    # Other simulators write Udacity's format too, and a car can be calibrated wrongly.
    turning = turning_seen(recording)
    if turning is not None and not SOUND_TURNING[0] < turning < SOUND_TURNING[1]:
        return (
            f"its pictures turn {turning:.1f} times as far as its steering should turn them, so its geometry is unknown"
        )
    return None


def steering_on(driver: Driver, recording: Recording, progress: Progress = no_progress) -> NDArray[np.float32]:
    """What the driver would do at each frame in turn; NaN where the image is unreadable."""
    steer = np.full(len(recording), np.nan, np.float32)

    def ask(index: int, frame: Frame) -> None:
        steer[index] = _ask(driver, recording, index, frame)

    if type(driver) is Model:  # it remembers nothing, so any order will do
        recording.each_frame(ask, progress=progress)
        return steer
    for index in range(len(recording)):
        if (frame := recording.frame(index)) is not None:
            ask(index, frame)
        if index % 256 == 0:
            progress("Steering", index / len(recording))
    return steer


def _ask(driver: Driver, recording: Recording, index: int, frame: Frame) -> float:
    speed = float(recording.speed[index])
    observation = Observation(
        frame,
        float(recording.time[index]),
        speed if math.isfinite(speed) else None,
        Command(int(recording.command[index])),
        resumed=bool(index == 0 or recording.episode[index] != recording.episode[index - 1]),
    )
    if not isinstance(driver, Autopilot):
        action = driver.act(observation)
        return action.steer if action else 0.0
    if not math.isfinite(steer := driver.steer(observation)):  # an `Action` would pass this off as straight ahead
        raise CopycarError(f"The driver steered {steer} at row {recording.row[index]}. Train or check it again.")
    return min(1.0, max(-1.0, steer))


def _replayed(name: str, driver: Driver, recording: Recording, video: Path | None) -> Run:
    with ReplayVehicle(recording) as vehicle, ReplayVehicle(recording, blind=True) as unseeing:
        run = measure(name, vehicle, driver, video=video)
        run.never_steer = measure(name, unseeing, Autopilot())
    run.completed = run.never_steer.completed = None  # a recording has no finishing line
    rows = vehicle.recording.row[vehicle.indexes]
    run.failures = [replace(failure, row=int(rows[failure.step])) for failure in run.failures]
    run.roads, run.road_width_m = [vehicle.path.astype(np.float32)], 2 * vehicle.limit_m
    if not run.never_steer.interventions:
        run.notes.append("Never steering gets through this recording too, so it says little. Try one with bends.")
    return run


def _copying(driver: Driver, recording: Recording, steer: NDArray[np.float32]) -> Copying | None:
    usable = recording.labelled & np.isfinite(steer)
    if not usable.any():
        return None
    label, guess = recording.steer[usable].astype(float), steer[usable].astype(float)
    varied = min(label.std(), guess.std()) > 1e-6
    return Copying(
        frames=len(label),
        mse=float(np.mean((guess - label) ** 2)),
        mae=float(np.mean(np.abs(guess - label))),
        constant_mse=float(label.var()),
        never_steer_mse=float(np.mean(label**2)),
        correlation=float(np.corrcoef(label, guess)[0, 1]) if varied else None,
        real_response=_real_response(driver, recording),
        label=np.where(usable, recording.steer, np.nan).astype(np.float32),
        steer=steer,
        worst=_worst_stretches(recording, steer, usable),
    )


def _worst_stretches(
    recording: Recording, steer: NDArray[np.float32], usable: NDArray[np.bool_]
) -> tuple[Failure, ...]:
    """Errors are averaged with their signs, so that a keyboard's taps do not count against smooth steering."""
    span = min(len(steer), max(1, round(STRETCH_S * recording.spec.rate_hz)))

    def around(values: NDArray[np.float32] | float) -> NDArray[np.float64]:
        return np.convolve(np.where(usable, values, 0), np.ones(span), "same")

    wanted, given, count = around(recording.steer), around(steer), around(1.0)
    gaps = np.where(usable, np.abs(given - wanted), 0)
    worst: list[Failure] = []
    while len(worst) < WORST_STRETCHES and gaps.max() > 0:
        index = int(gaps.argmax())
        what = f"steered {given[index] / count[index]:+.2f} where the recording has {wanted[index] / count[index]:+.2f}"
        worst.append(Failure(index, what, int(recording.row[index]), (recording.jpeg(index) or b"",)))
        gaps[max(0, index - 3 * span) : index + 3 * span] = 0
    return tuple(worst)


def _real_response(driver: Driver, recording: Recording) -> float | None:
    """A model can learn the streaks that reprojection leaves, and then shine in a replay and nowhere else."""
    camera = recording.spec.camera
    if camera.sides_m is None or camera.horizon_row is None or camera.height_m is None:
        return None
    real, reprojected = [], []
    for index in np.random.default_rng(0).permutation(len(recording)).tolist():
        left = recording.frame(index, LEFT)
        if (
            left is None
            or (right := recording.frame(index, RIGHT)) is None
            or (centre := recording.frame(index)) is None
        ):
            continue
        views = [left, right, *(reproject(centre, camera, side, 0.0) for side in camera.sides_m)]
        steer = [_ask(driver, recording, index, view) for view in views]
        real.append(steer[0] - steer[1])
        reprojected.append(steer[2] - steer[3])
        if len(real) == SIDE_VIEWS:
            break
    return sum(real) / sum(reprojected) if real and np.mean(reprojected) > SMALLEST_RESPONSE else None


def _doubts(driver: Driver, recording: Recording, run: Run, unreadable: int) -> list[str]:
    doubts = []
    if lost := unreadable + len(recording.skipped):
        doubts.append(f"{lost} damaged rows or images were passed over; `copycar inspect` names them.")
    if isinstance(driver, Model) and recording.place.name in driver.info.made.get("data", ()):
        doubts.append("The model was trained on data of this name. If it is the same, these scores flatter it.")
    if run.interventions is None:
        return doubts
    response = run.copying.real_response if run.copying else None
    if response is not None and response < TRUSTED_RESPONSE:
        doubts.append(
            f"It answers real side views only {response:.0%} as much as reprojected ones: the replay flatters it."
        )
    if np.mean(np.abs(recording.applied - recording.steer) > 0.05) > 0.05:
        doubts.append("The recorded car was pushed off its line on purpose, and not following it counts as straying.")
    return doubts
