"""Scores in words, for the terminal and the report alike."""

from __future__ import annotations

from dataclasses import dataclass

from copycar.evaluate.run import Failure, Run
from copycar.evaluate.scores import Scores

# The field, its label, and how its values are written.
FIGURES = (
    ("completed", "Runs completed", "{:.0%}"),
    ("junctions_correct", "Junctions taken as told", "{:.1%}"),
    ("per_km", "Interventions a km", "{:.2f}"),
    ("autonomy", "Autonomy", "{:.1%}"),
    ("km", "Distance", "{:.2f} km"),
    ("kerb_touches", "Kerb touches", "{}"),
    ("lane_error_m", "Lane error", "{:.2f} m"),
    ("jitter", "Steering jitter", "{:.3f}"),
    ("lap_time_s", "Lap time", "{:.1f} s"),
    ("reward", "Reward", "{:.1f}"),
    ("mse", "Steering error (MSE)", "{:.4f}"),
)
OUT_OF = {"completed": "runs", "junctions_correct": "junctions"}


@dataclass(frozen=True)
class Figure:
    """One measured figure. What does not apply is an empty string."""

    name: str
    label: str
    value: str
    interval: str
    never_steer: str


def figures(scores: Scores) -> list[Figure]:
    baseline = scores.never_steer
    shown = []
    for name, label, form in FIGURES:
        if len(scores.each) == 1 and name in ("completed", "km") and scores.interventions is not None:
            continue  # the verdict says as much
        if value := written(scores, name):
            interval = " to ".join(form.format(end) for end in scores.intervals.get(name, ()))
            if name == "mse":
                copied = [run.copying for run in scores.each if run.copying]
                other = form.format(sum(each.never_steer_mse * each.frames for each in copied) / (scores.frames or 1))
            else:
                other = written(baseline, name) if baseline and name not in ("km", "jitter") else ""
            shown.append(Figure(name, label, value, interval, other))
    return shown


def written(scores: Scores, name: str) -> str:
    if (value := getattr(scores, name)) is None:
        return ""
    if name in OUT_OF:
        return f"{value} of {getattr(scores, OUT_OF[name])}"
    return next(form for field, _, form in FIGURES if field == name).format(value)


def verdict(scores: Scores) -> tuple[str, str]:
    """A sentence, and whether it is good, warn or bad."""
    if scores.interventions is None:
        if scores.mse is None or not scores.constant_mse:
            return "It drove, but whether it kept to the road is not known.", "warn"
        if scores.mse >= scores.constant_mse:
            return "It copies the recorded steering no better than a constant does.", "bad"
        return f"Its steering error is {1 - scores.mse / scores.constant_mse:.0%} less than a constant's.", ""
    way = f" in {distance(scores.km * 1000)}" if scores.km is not None else ""
    baseline = scores.never_steer
    unsteered = baseline.interventions if baseline else None
    sentence = f"It needed {counted(scores.interventions, 'intervention')}{way}"
    sentence += "." if unsteered is None else f"; never steering needs {unsteered or 'none'}."
    if missed := (scores.junctions or 0) - (scores.junctions_correct or 0):
        sentence += f" It missed {counted(missed, 'turn')} of {scores.junctions}."
    if not scores.interventions and not missed:
        return sentence, "good"
    return sentence, "warn" if unsteered and scores.interventions <= unsteered / 5 else "bad"


def where(run: Run, failure: Failure) -> str:
    seconds, metres = (float(run.trace[name][failure.step]) for name in ("seconds", "metres"))
    place = f"{distance(metres)}, {seconds:.0f} s" if metres >= 0 else f"{seconds:.0f} s"
    return f"{failure.what} at {place}" + ("" if failure.row is None else f" (row {failure.row})")


def distance(metres: float) -> str:
    return f"{metres / 1000:.2f} km" if metres >= 1000 else f"{metres:.0f} m" if metres >= 10 else f"{metres:.1f} m"


def counted(number: int, thing: str) -> str:
    return f"{number or 'no'} {thing}{'s' if number > 1 else ''}"
