"""Checks of the steering against how the pictures turn: inverted, out of step, or pulling to one side."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from copycar import motion
from copycar.core import UDACITY
from copycar.doctor.finding import Finding, Severity, Stretch, stretches
from copycar.doctor.survey import IDLE_THROTTLE, Series, Survey, smooth
from copycar.recordings.recording import runs

SEARCH_S = 4.0
PART_S = 45.0  # a fault may begin half way, as where logs were joined
LEAST_FRAMES = 150
SURE_CORRELATION, PLAIN_CORRELATION = 0.5, 0.75
# How long after the steering the picture may turn. Udacity's wheels turn at once; a servo and a Pi's camera are slower.
EARLIEST_S, LATEST_S, LATEST_UDACITY_S = -0.03, 0.37, 0.25
SLOWEST_MOTOR_S = 0.7
LEAST_PULL = 0.025
WHOLE = slice(None)
OUT_OF_STEP = "The labels are out of step with the images"
REALIGN = (
    "Look for rows added to or removed from one column of the log, a clock that slipped, or a camera that queues "
    "old frames. Exclude these frames in `copycar review`, or record again."
)


@dataclass(frozen=True)
class Signals:
    """Steering, and the bend that the pictures show, which unlike the turn does not grow with speed."""

    steer: Series
    bend: Series
    rate_hz: float

    def __getitem__(self, part: slice) -> Signals:
        return Signals(self.steer[part], self.bend[part], self.rate_hz)


@dataclass(frozen=True)
class Fit:
    lag_frames: int
    lag_s: float
    correlation: float


Fits = list[tuple[slice, Fit]]


def signals_of(seen: Survey) -> Signals:
    recording = seen.recording
    throttle = np.nan_to_num(recording.throttle)
    # Backwards, a car turns the other way. Some cars go forwards on negative throttle, so go by the majority.
    forwards = throttle * (1 if throttle.sum() >= 0 else -1) > -IDLE_THROTTLE
    # A camera slower than the loop shows several frames' turn at once, so share it out among them.
    picture = np.cumsum(~seen.repeats)
    shown_for = np.bincount(picture)[picture]
    turn = np.bincount(picture, seen.turn)[picture] / shown_for
    sound = seen.usable & ~seen.standing & forwards & (shown_for <= max(2, seen.rate_hz / 4))
    speed = np.abs(recording.speed.astype(float))
    pace = np.ones(len(recording))
    if (speed[sound] > 0).any():
        pace = np.nan_to_num(speed / np.median(speed[sound & (speed > 0)]), nan=1.0)
    steer = np.where(np.isfinite(recording.applied), recording.applied, recording.steer).astype(float)
    bend = np.where(sound & (pace > 0.3), turn / np.maximum(pace, 0.3), np.nan)
    return Signals(np.where(seen.readable & ~recording.excluded, steer, np.nan), bend, seen.rate_hz)


def fit(signals: Signals) -> Fit | None:
    """The delay at which the bend best follows the steering, or None if there is too little to go by."""
    known = np.isfinite(signals.steer + signals.bend)
    if known.sum() < LEAST_FRAMES or signals.steer[known].std() < 0.005 or signals.bend[known].std() < 1e-5:
        return None
    reach = min(math.ceil(SEARCH_S * signals.rate_hz), 200, len(known) // 4)
    bend = smooth(np.clip(signals.bend, *np.nanpercentile(signals.bend, [0.5, 99.5])), 3)
    steer = smooth(signals.steer, 3)
    best = motion.steering_response(steer, bend, range(-reach, reach + 1))
    before, after = (
        abs(motion.steering_response(steer, bend, range(lag, lag + 1)).correlation)
        for lag in (best.lag - 1, best.lag + 1)
    )
    between = np.clip((after - before) / (2 * (2 * abs(best.correlation) - before - after) + 1e-9), -0.5, 0.5)
    # A turn is seen between two frames, so half a frame later than its index says.
    return Fit(best.lag, (best.lag + float(between) + 0.5) / signals.rate_hz, best.correlation)


def aligned(signals: Signals, found: Fit, seconds: float) -> tuple[Series, Series]:
    """The steering and the bend that it caused, each evened out over some seconds."""
    steer = smooth(np.roll(signals.steer, found.lag_frames), seconds * signals.rate_hz)
    return steer, smooth(signals.bend, seconds * signals.rate_hz) * np.sign(found.correlation)


def pull_of(signals: Signals, found: Fit) -> float:
    """The steering at which the pictures go straight, or 0 if that is not clearly off centre.

    A track that bends one way moves the steering and the pictures alike, so it leaves this at zero.
    """
    steer, bend = aligned(signals, found, 0.4)
    known = np.isfinite(steer + bend)
    steer, bend = steer[known], bend[known]
    spread, bend_spread = (float(np.ptp(np.percentile(values, [5, 95]))) for values in (steer, bend))
    straightest = np.abs(bend) <= np.percentile(np.abs(bend), 35)
    if np.median(np.abs(bend[straightest])) >= bend_spread:  # round and round: going straight was never seen
        return 0.0
    offsets = (steer - bend * spread / bend_spread)[straightest]
    parts = np.array([np.median(part) for part in np.array_split(offsets, 8)])
    pull, doubt = float(np.median(offsets)), parts.std(ddof=1) / math.sqrt(len(parts))
    return pull if abs(pull) > max(LEAST_PULL, 0.02 * spread, 2.5 * doubt) else 0.0


def pushes_in(signals: Signals, found: Fit, pull: float) -> int:
    """How often the pictures turn against the steering, which is all that a log keeps of injected noise."""
    # Corrections stretch the fitted delay, which would hide them.
    prompt = replace(found, lag_frames=min(found.lag_frames, int(0.1 * signals.rate_hz)))
    steer, bend = aligned(signals, prompt, 0.25)
    steer, bend = (steer - pull) / np.nanstd(steer), bend / np.nanstd(bend)
    against = (steer * bend < 0) & (np.minimum(np.abs(steer), np.abs(bend)) > 0.2)
    count = sum(stop - start >= signals.rate_hz / 4 for start, stop in runs(against))
    minutes = np.isfinite(bend).sum() / signals.rate_hz / 60
    return count if count > 4 * minutes else 0  # hills and near walls mislead now and then


@dataclass(frozen=True)
class Response:
    findings: list[Finding]
    pull: float = 0.0  # the steering that this car needs to go straight
    pushes: int = 0


def check_response(seen: Survey) -> Response:
    signals = signals_of(seen)
    if (whole := fit(signals)) is None:
        return Response([])
    count = len(seen.recording)
    edges = np.linspace(0, count, max(1, round(count / max(PART_S * seen.rate_hz, 3 * LEAST_FRAMES))) + 1).astype(int)
    # One part alone must be plainer than the whole need be, for there are many parts to be unlucky in.
    parts = [(part, fit(signals[part])) for part in map(slice, edges[:-1], edges[1:])]
    plain = [(part, found) for part, found in parts if found and abs(found.correlation) > PLAIN_CORRELATION]
    if abs(whole.correlation) < SURE_CORRELATION:
        unrelated = [_unrelated(seen, whole)] if not plain and _turning_is_seen(signals) else []
        return Response([*_inverted(seen, plain), *_shifted(seen, plain), *unrelated])
    fits = [(WHOLE, whole), *plain]
    findings, pull = [*_inverted(seen, fits), *_shifted(seen, fits)], pull_of(signals, whole)
    return Response(findings or ([_pulling(seen, pull)] if pull else []), pull, pushes_in(signals, whole, pull))


def _latest_s(seen: Survey, found: Fit) -> float:
    usual = LATEST_UDACITY_S if seen.recording.spec.name == UDACITY.name else LATEST_S
    # A label that corrects a push runs ahead of the turn, and follows it less closely.
    return max(usual, 1.6 / seen.rate_hz) + 1.5 * min(0.1, max(0.0, 0.9 - abs(found.correlation)))


def _lateness(seen: Survey, found: Fit) -> float:
    return max(EARLIEST_S - found.lag_s, found.lag_s - _latest_s(seen, found))


def _where(seen: Survey, faulty: Fits) -> list[Stretch]:
    mask = np.zeros(len(seen.recording), bool)
    for part, _ in faulty:
        mask[part] = True
    return stretches([seen], [mask])


def _inverted(seen: Survey, fits: Fits) -> Iterator[Finding]:
    if faulty := [(part, found) for part, found in fits if found.correlation < 0 and _lateness(seen, found) < 0.3]:
        yield Finding(
            "inverted",
            Severity.SERIOUS,
            "The steering is inverted",
            f"In {seen.recording.name}, the pictures turn left when the label says right "
            f"(correlation {faulty[0][1].correlation:.2f}). A model would steer off the road.",
            "Right must be positive. Swap the steering direction in the car's calibration, or stop the camera from "
            "mirroring its picture, and record again; or negate the steering in the log.",
            _where(seen, faulty),
        )


def _shifted(seen: Survey, fits: Fits) -> Iterator[Finding]:
    if faulty := [(part, found) for part, found in fits if _lateness(seen, found) > (0 if part is WHOLE else 0.15)]:
        found = faulty[0][1]
        may_be_the_car = 0 < found.lag_s < SLOWEST_MOTOR_S and seen.recording.spec.name != UDACITY.name
        yield Finding(
            "out_of_step",
            Severity.WARNING if may_be_the_car else Severity.SERIOUS,
            OUT_OF_STEP,
            f"In {seen.recording.name}, the pictures turn {abs(found.lag_s):.2f} s "
            f"{'after' if found.lag_s > 0 else 'before'} the steering does. "
            f"A car answers 0 to {_latest_s(seen, found):.2f} s after it.",
            ("If the steering motor is that slow, the labels are sound: drive gently. " * may_be_the_car) + REALIGN,
            _where(seen, faulty),
        )


def _turning_is_seen(signals: Signals) -> bool:
    """Real turning lasts from one frame to the next; the noise of a featureless or dark picture does not."""
    return motion.steering_response(signals.bend, signals.bend, range(1, 2)).correlation > 0.7


def _unrelated(seen: Survey, whole: Fit) -> Finding:
    evidence = (
        f"In {seen.recording.name}, the pictures turn plainly, but not with the steering at any delay up to "
        f"{SEARCH_S:g} s (correlation {whole.correlation:.2f} at best)."
    )
    return Finding("out_of_step", Severity.SERIOUS, OUT_OF_STEP, evidence, REALIGN, _where(seen, [(WHOLE, whole)]))


def _pulling(seen: Survey, pull: float) -> Finding:
    pulls, held = ("left", "right") if pull > 0 else ("right", "left")
    return Finding(
        "pull",
        Severity.WARNING,
        f"The car pulls to the {pulls}",
        f"In {seen.recording.name}, the pictures go straight only while the steering is held {abs(pull):.2f} to the "
        f"{held}. A track that bends one way would not do that. A model would learn the correction as if it were road.",
        "Trim the steering until the car rolls straight (`copycar car calibrate`), then record again.",
        stretches([seen], [seen.driving]),
    )
