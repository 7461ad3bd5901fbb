"""A study's outcome as a picture: each seed, their mean and its interval."""

from __future__ import annotations

from matplotlib.figure import Figure

from copycar.files import StrPath, atomic
from copycar.studies.declaration import MEASURES
from copycar.studies.runner import Outcome


def write_plot(outcome: Outcome, path: StrPath) -> None:
    study, arms = outcome.study, list(outcome.figures)
    figure = Figure(figsize=(2.6 + 3.6 * len(study.measures), 1.3 + 0.4 * len(arms)), layout="constrained")
    figure.suptitle(study.claim, wrap=True, fontsize=11, parse_math=False)
    for axes, measure in zip(
        figure.subplots(1, len(study.measures), sharey=True, squeeze=False)[0], study.measures, strict=True
    ):
        for row, arm in enumerate(arms):
            mean, low, high = outcome.interval(arm, measure)
            values = outcome.values(arm, measure)
            axes.barh(row, mean, 0.6, color="#a9c9ee")
            axes.plot([low, high], [row, row], color="#1d4f91", linewidth=1)
            axes.plot(values, [row] * len(values), "o", color="#1d4f91", markersize=4, clip_on=False)
        axes.set_yticks(range(len(arms)), arms, parse_math=False)
        axes.set(xlabel=MEASURES[measure], ylim=(len(arms) - 0.4, -0.6))
        axes.set_xlim(left=None if measure == "offset_m" else 0)
        axes.spines[["top", "right"]].set_visible(False)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=110)
