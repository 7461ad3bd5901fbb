"""Distance against episodes, for the page and as a picture."""

from __future__ import annotations

from pathlib import Path
from statistics import fmean

from copycar.cockpit import Chart
from copycar.files import atomic
from copycar.trials.journal import Attempt, Journal

COLOURS = {"training": "#8a94a3", "test": "#1668dc"}


def chart_of(journal: Journal) -> Chart:
    """A car that cannot measure distance is charted by how long it lasted."""
    in_metres = all(attempt.metres is not None for attempt in journal.attempts if attempt.end)
    chart = Chart("Distance driven" if in_metres else "Time driven", "episode", "metres" if in_metres else "seconds")

    def reach(attempt: Attempt) -> float:
        return (attempt.metres or 0.0) if in_metres else attempt.seconds

    for attempt in journal.episodes:
        chart.add(attempt.episode, reach(attempt), "training")
    for test in journal.tests:
        chart.add(test.episode, fmean(map(reach, test.runs)), "test")
    return chart


def save_plot(journal: Journal, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    chart, figure = chart_of(journal), Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, points in chart.series.items():
        axes.plot(list(points), list(points.values()), "o-", color=COLOURS[name], label=name)
    if journal.episodes_to_solve:
        axes.axvline(journal.episodes_to_solve, color="#1a9850", linestyle=":", label="solved")
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=110, format="png")
