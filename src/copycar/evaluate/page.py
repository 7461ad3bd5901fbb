"""One self-contained HTML page: its shell, pictures, tables and charts. Any plain string stays text."""

from __future__ import annotations

import base64
import html
import math
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from copycar import images
from copycar.core import Frame
from copycar.files import StrPath, atomic, check_output

POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
EMPTY_TAGS = {"img", "meta", "br"}
CHART_WIDTH, CHART_HEIGHT, CHART_LEFT, CHART_TOP, CHART_RIGHT, CHART_BOTTOM = 640, 200, 46, 10, 14, 36
MOST_POINTS = 1500  # of one line: more than a screen can show


class Html(str):
    """Markup made by `tag`, which is not escaped again."""


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Children of None are dropped; `class_` is written `class`, and `stroke_width` `stroke-width`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    inner = "".join(part if isinstance(part, Html) else html.escape(str(part)) for part in children if part is not None)
    return Html(f"<{name}{pairs}>" if name in EMPTY_TAGS else f"<{name}{pairs}>{inner}</{name}>")


def write_page(path: StrPath, title: str, subtitle: str, *body: Html | None) -> None:
    """The page loads nothing from anywhere and runs no script."""
    check_output(path, ".html")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("title", f"{title} · copycar"),
        tag("style", Html(files("copycar.evaluate").joinpath("page.css").read_text("utf-8"))),
    )
    header = tag("header", tag("p", "copycar", class_="brand"), tag("h1", title), note(subtitle))
    document = tag("html", head, tag("body", tag("main", header, *body)), lang="en")
    with atomic(path) as scratch:
        scratch.write_text(f"<!doctype html>{document}", "utf-8", "replace")


def card(heading: str, *children: Html | None, tone: str = "") -> Html:
    """A section. Its `tone`, like a tile's, is good, warn, bad or nothing."""
    return tag("section", tag("h2", heading), *children, class_=f"card {tone}")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def tile(label: str, value: str, detail: str = "", tone: str = "") -> Html:
    """One headline figure, for a `row`."""
    return tag("div", tag("span", label), tag("strong", value), tag("small", detail), class_=f"tile {tone}")


def row(*children: Html | None) -> Html:
    """Side by side, wrapping on a narrow screen."""
    return tag("div", *children, class_="row")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", *(tag("th", heading) for heading in headings))
    lines = (tag("tr", *(tag("td", cell) for cell in cells)) for cells in rows)
    return tag("div", tag("table", head, *lines), class_="scroll")


def picture(image: Frame | bytes, caption: str = "") -> Html:
    """A frame, or a JPEG."""
    jpeg = image if isinstance(image, bytes) else images.encode(image, 85)
    return figure(tag("img", src=_data_url("image/jpeg", jpeg), alt=caption), caption)


def film(mp4: StrPath, caption: str = "") -> Html:
    source = _data_url("video/mp4", Path(mp4).read_bytes())
    return figure(tag("video", src=source, controls="", autoplay="", muted="", loop="", playsinline=""), caption)


def figure(content: Html, caption: str | Html = "") -> Html:
    return tag("figure", content, tag("figcaption", caption) if caption else None)


def polyline(x: ArrayLike, y: ArrayLike, class_: str, **attributes: object) -> Html:
    """An SVG line, broken wherever a point is not finite."""
    points = np.column_stack([x, y]).astype(float)
    stretches = np.split(points, np.flatnonzero(~np.isfinite(points).all(axis=1)))
    stride = 1 + len(points) // MOST_POINTS
    path = ""
    for stretch in stretches:
        sound = stretch[np.isfinite(stretch).all(axis=1)]
        if len(sound):
            path += "M" + " ".join(f"{px:.1f},{py:.1f}" for px, py in [*sound[:-1:stride], sound[-1]])
    return tag("path", d=path, class_=class_, **attributes)


def legend(names: Iterable[str]) -> Html:
    """The names, in the colours that charts give their series."""
    return tag("span", *(tag("span", name, class_=f"key series{index}") for index, name in enumerate(names)))


def line_chart(
    x: ArrayLike, series: Mapping[str, ArrayLike], x_label: str, marks: Iterable[float] = (), at_least: float = 0.1
) -> Html:
    """Up to three named lines about zero, reaching `at_least` each way, with a red rule at each x in `marks`."""
    along = np.asarray(x, float)
    lines = [np.asarray(values, float) for values in series.values()]
    reach = max(at_least, *(np.abs(line[np.isfinite(line)]).max(initial=0) for line in lines))
    axes = _Axes((along.min(), along.max()) if len(along) else (0, 1), (-reach, reach))
    rules = [polyline(axes.x([mark, mark]), axes.y([-reach, reach]), "mark") for mark in marks]
    drawn = [polyline(axes.x(along), axes.y(line), f"line series{index}") for index, line in enumerate(lines)]
    return figure(axes.draw(x_label, *reversed(drawn), *rules), legend(series))


def histogram(values: ArrayLike, x_label: str, span: tuple[float, float] | None = None, bins: int = 41) -> Html:
    """How many of the finite values fall in each bin."""
    numbers = np.asarray(values, float)
    counts, edges = np.histogram(numbers[np.isfinite(numbers)], bins, span)
    axes = _Axes((edges[0], edges[-1]), (0, max(1, counts.max())))
    lefts, tops, floor = axes.x(edges), axes.y(counts), axes.y(0)
    width = f"{0.88 * (lefts[1] - lefts[0]):.1f}"
    bars = [
        tag("rect", tag("title", count), x=f"{left:.1f}", y=f"{top:.1f}", width=width, height=f"{floor - top:.1f}")
        for left, top, count in zip(lefts, tops, counts, strict=False)
    ]
    return figure(axes.draw(x_label, tag("g", *bars, class_="bars")))


class _Axes:
    def __init__(self, x_span: tuple[float, float], y_span: tuple[float, float]) -> None:
        self.x_span = (x_span[0], max(x_span[1], x_span[0] + 1e-6))
        self.y_span = y_span

    def x(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), self.x_span, (CHART_LEFT, CHART_WIDTH - CHART_RIGHT))

    def y(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), self.y_span, (CHART_HEIGHT - CHART_BOTTOM, CHART_TOP))

    def draw(self, x_label: str, *content: Html) -> Html:
        parts = []
        for tick in _ticks(*self.y_span):
            parts.append(polyline(self.x(self.x_span), self.y([tick, tick]), "grid"))
            parts.append(tag("text", f"{tick:g}", x=CHART_LEFT - 6, y=f"{self.y(tick) + 4:.1f}", text_anchor="end"))
        parts += [
            tag("text", f"{tick:g}", x=f"{self.x(tick):.1f}", y=CHART_HEIGHT - 20) for tick in _ticks(*self.x_span)
        ]
        parts.append(tag("text", x_label, x=(CHART_LEFT + CHART_WIDTH) // 2, y=CHART_HEIGHT - 3))
        box = f"0 0 {CHART_WIDTH} {CHART_HEIGHT}"
        return tag("svg", *parts, *content, viewBox=box, text_anchor="middle", role="img", aria_label=x_label)


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low) / 6
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
