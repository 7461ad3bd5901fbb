"""Scores as one page: a map of each drive with its failures marked, their frames, and the steering."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from copycar.evaluate import page
from copycar.evaluate.page import Html, tag
from copycar.evaluate.run import PICTURES_BEFORE_S, Run
from copycar.evaluate.scores import Scores
from copycar.evaluate.wording import FIGURES, counted, figures, verdict, where, written
from copycar.files import StrPath

MOST_RUNS_SHOWN = 12  # of one target, worst first; its table has them all
MOST_FILM_BYTES = 60_000_000  # browsers choke on a much larger page
MAP_WIDTH, MAP_HEIGHT, MAP_MARGIN = 520, 340, 18
TOLD = ("completed", "junctions_correct", "per_km", "kerb_touches", "lane_error_m", "jitter", "lap_time_s")


def write_report(scores: Scores, path: StrPath, title: str = "Evaluation") -> None:
    """One self-contained HTML file. Films are in it if the runs were filmed."""
    shown = {name: _worst_first(part)[:MOST_RUNS_SHOWN] for name, part in scores.targets.items()}
    filmed = [(run, run.video.stat().st_size) for runs in shown.values() for run in runs if run.video]
    totals = accumulate(size for _, size in filmed)
    with_film = {id(run) for (run, _), total in zip(filmed, totals, strict=True) if total <= MOST_FILM_BYTES}
    cards = []
    for name, part in scores.targets.items():
        sentence, tone = verdict(part)
        details = [_details(run, id(run) in with_film, headed=len(part.each) > 1) for run in shown[name]]
        told = tag("p", sentence) if len(shown) > 1 else None
        cards.append(page.card(name, told, _tiles(part), _table(part), *details, tone=tone))
    legend = page.note(
        "Ranges are 95% intervals. Autonomy charges six seconds for each intervention. "
        "Jitter is the mean change in steering from one frame to the next."
    )
    page.write_page(path, title, verdict(scores)[0], *cards, legend)


def _worst_first(scores: Scores) -> list[Run]:
    return sorted(scores.each, key=lambda run: (-(run.interventions or 0), -(run.kerb_touches or 0)))


def _tiles(scores: Scores) -> Html:
    tiles = []
    for figure in figures(scores):
        details = [figure.interval, figure.never_steer and f"never steering: {figure.never_steer}"]
        tiles.append(page.tile(figure.label, figure.value, "\n".join(filter(None, details))))
    return tag("div", *tiles, class_="tiles")


def _table(scores: Scores) -> Html | None:
    if len(scores.each) == 1:
        return None
    columns = [(name, label) for name, label, _ in FIGURES if name in TOLD[1:] and written(scores, name)]
    rows = []
    for run in _worst_first(scores):
        outcome = "completed" if run.completed else counted(run.interventions or 0, "intervention")
        alone = Scores.of([run])
        cells = [written(alone, name) for name, _ in columns]
        rows.append([run.name, tag("span", outcome, class_="bad" if run.interventions else "good"), *cells])
    table = page.table(["Run", "Outcome", *(label for _, label in columns)], rows)
    return tag("details", tag("summary", f"All {len(rows)} runs"), table)


def _details(run: Run, with_film: bool, headed: bool) -> Html:
    parts: list[Html | None] = [tag("h3", run.name) if headed else None, *map(page.note, run.notes)]
    film = page.film(run.video, "What the driver saw") if run.video and with_film else None
    steering = _steering(run) if len(run.trace) else None
    if film:
        parts += [page.row(film, _map(run)), page.row(steering, _straying(run))]
    elif steering:
        parts.append(page.row(_map(run), tag("div", steering, _straying(run))))
    failures = []
    for number, failure in enumerate(run.failures, 1):
        captions = (f"{before:g} s before" if before else "Then" for before in PICTURES_BEFORE_S)
        pictures = [page.picture(jpeg, caption) for jpeg, caption in zip(failure.jpegs, captions, strict=False)]
        heading = tag("p", tag("span", f"{number}. ", class_="bad"), f"It {where(run, failure)}")
        failures.append(tag("div", heading, page.row(*pictures) if pictures else None))
    first = 1 if headed else 3
    parts += failures[:first]
    if failures[first:]:
        parts.append(tag("details", tag("summary", f"{len(failures) - first} more"), *failures[first:]))
    if copying := run.copying:
        charts = [
            page.line_chart(half, {"driver": copying.steer[half], "recorded": copying.label[half]}, "frame", at_least=1)
            for half in np.array_split(np.arange(len(copying.steer)), 2)
        ]
        worst = [page.picture(each.jpegs[0], f"Row {each.row}: {each.what}") for each in copying.worst]
        parts += [tag("h3", "Against the recorded steering"), page.row(*charts), page.row(*worst)]
    return tag("div", *parts)


def _along(run: Run) -> tuple[np.ndarray, str, list[float]]:
    by_distance = bool(np.isfinite(run.trace["metres"]).all())
    along = run.trace["metres" if by_distance else "seconds"]
    return along, "metres" if by_distance else "seconds", [along[failure.step] for failure in run.failures]


def _steering(run: Run) -> Html:
    along, unit, marks = _along(run)
    return page.line_chart(along, {"steering, right is up": run.trace["steer"]}, unit, marks)


def _straying(run: Run) -> Html | None:
    if run.lane_error_m is None:
        return None
    along, unit, marks = _along(run)
    return page.line_chart(along, {"metres right of its line": run.trace["offset"]}, unit, marks, run.road_width_m / 2)


def _map(run: Run) -> Html | None:
    driven = np.column_stack([run.trace["x"], run.trace["y"]])
    known = driven[np.isfinite(driven).all(axis=1)]
    if not len(known):
        return None
    everything = np.concatenate([known, *run.roads])
    low, high = everything.min(axis=0), everything.max(axis=0)
    room = np.array([MAP_WIDTH, MAP_HEIGHT]) - 2 * MAP_MARGIN
    scale = float((room / (high - low + run.road_width_m + 1e-6)).min())

    def drawn(points: np.ndarray) -> np.ndarray:
        return (points - (low + high) / 2) * [scale, -scale] + [MAP_WIDTH / 2, MAP_HEIGHT / 2]

    def line(points: np.ndarray, kind: str, **attributes: object) -> Html:
        x, y = drawn(points).T
        return page.polyline(x, y, kind, **attributes)

    def pin(point: np.ndarray, label: object, hint: str, kind: str = "") -> Html:
        x, y = drawn(point)
        mark = tag("title", hint), tag("circle", r=10), tag("text", label, y=4)
        return tag("g", *mark, transform=f"translate({x:.1f} {y:.1f})", class_=f"pin {kind}")

    width = f"{max(7.0, run.road_width_m * scale):.1f}"
    roads = [line(road, "road", stroke_width=width) for road in run.roads]
    path = line(driven, "line series0")
    pins = [pin(driven[each.step], number, where(run, each)) for number, each in enumerate(run.failures, 1)]
    box = f"0 0 {MAP_WIDTH} {MAP_HEIGHT}"
    svg = tag(
        "svg", *roads, path, pin(known[0], "S", "start", "start"), *pins, viewBox=box, role="img", aria_label="map"
    )
    return page.figure(svg, "The path driven" + (", by dead reckoning" if run.copying else ""))
