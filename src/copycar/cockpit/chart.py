"""A line chart that the cockpit draws as it grows."""

from __future__ import annotations

import math
from typing import Any


class Chart:
    """Counted things (rounds, episodes) against a figure. Add to it from any one thread."""

    def __init__(self, title: str, x_label: str, y_label: str) -> None:
        self.title, self.x_label, self.y_label = title, x_label, y_label
        self.note = ""  # a line of text under the chart
        self.series: dict[str, dict[float, float]] = {}

    def add(self, x: float, y: float, series: str = "") -> None:
        """Adds a point, or moves the one that is already at `x`."""
        if math.isfinite(x) and math.isfinite(y):
            # Replaced whole, so that the page's thread never reads a dict that is changing.
            self.series = {**self.series, series: {**self.series.get(series, {}), float(x): float(y)}}

    def to_dict(self) -> dict[str, Any]:
        series = [{"name": name, "points": sorted(points.items())} for name, points in self.series.items()]
        return {"title": self.title, "x": self.x_label, "y": self.y_label, "note": self.note, "series": series}
