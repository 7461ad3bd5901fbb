"""Reads `lake,weather=fog,reverse`: a track, and the settings after it."""

from __future__ import annotations

import difflib
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from copycar.core import MPH, CopycarError
from copycar.sim.cameras import SIDES_PX
from copycar.sim.garden import garden_track
from copycar.sim.random_tracks import floor_track, random_track
from copycar.sim.track import Track
from copycar.sim.track_file import BUILT_IN, read_track
from copycar.sim.weather import WEATHERS, Weather, seeded_weather
from copycar.sim.world import CUES

NAMED = ("lake", "mountain", "jungle", "switchback", "paper")
SEEDED = {"random": random_track, "garden": garden_track, "floor": floor_track}
LANES = {"left": -0.25, "centre": 0.0, "right": 0.25}  # as shares of the road's width

_FLAGS = ("reverse", "rescue", *(f"no-{cue}" for cue in CUES))
_RANGES = {
    "laps": (0.001, math.inf),
    "pull": (-0.5, 0.5),
    "delay": (0.0, 2.0),
    "jitter": (0.0, 3.0),
    "speed": (0.01, 22.0),
    "mph": (0.1, 49.0),
    "rate": (1.0, 120.0),
    "width": SIDES_PX,
    "height": SIDES_PX,
}
_CHOICES = {"weather": (*WEATHERS, "random"), "lane": tuple(LANES), "camera": ("udacity", "pi")}


@dataclass(frozen=True)
class Settings:
    """Each field can be given after a track's name. None is the track's or the car's own."""

    weather: str | None = None  # noon; a random or floor track has its own
    reverse: bool = False
    without: frozenset[str] = frozenset()  # no-trees, no-centre-line, no-kerbs, no-shadows, no-edge-lines
    laps: float = 1.0  # `endless` is infinity
    rescue: bool = False  # put the car back on its line instead of failing
    part: str | None = None
    lane: str = "centre"  # the line to start on and be measured from
    pull: float = 0.0  # added to the steering
    delay: float = 0.1  # seconds
    jitter: float = 1.0  # scales how far a seeded start is moved and turned
    speed: float | None = None  # to cruise at, m/s; `mph` sets it too
    rate: float | None = None  # frames a second
    camera: str | None = None
    width: int | None = None
    height: int | None = None


def parse(name: str) -> tuple[Track, Settings]:
    """`name` is what follows `sim:`."""
    # A file's path may hold commas of its own.
    track, options = re.fullmatch(r"(.*\.track(?=\s*(?:,|$))|[^,]*)(.*)", name, re.DOTALL | re.IGNORECASE).groups()  # type: ignore[union-attr]
    fields: dict[str, Any] = {}
    # No setting starts with a digit, so a comma between two is a decimal mark.
    for option in filter(str.strip, re.split(r",(?!\d)|(?<!\d),", options.lower())):
        key, _, value = (each.strip() for each in option.partition("="))
        key = _spelt(key)
        if key in _FLAGS and not value:
            cue = key.removeprefix("no-")
            fields |= {"without": fields.get("without", frozenset()) | {cue}} if cue in CUES else {key: True}
        else:
            fields |= _setting(key, value)
    return find_track(track.strip()), Settings(**fields)


def _spelt(word: str) -> str:
    return re.sub("[_ ]", "-", word.replace("center", "centre"))


def _setting(key: str, value: str) -> dict[str, Any]:
    if (key, value) in (("endless", ""), ("laps", "endless")):
        return {"laps": math.inf}
    if key == "part":
        return {key: value}
    if key in _CHOICES:
        if (value := _spelt(value)) not in _CHOICES[key]:
            raise CopycarError(f"The simulator has no {key} {value!r}. Choose from: {', '.join(_CHOICES[key])}.")
        return {key: value}
    if key in (*_FLAGS, "endless"):
        raise CopycarError(f"{key} takes no value. Write it alone, as in sim:lake,{key}")
    if key not in _RANGES:
        known = [*_FLAGS, "endless", *(f"{each}=" for each in (*_CHOICES, "part", *_RANGES))]
        close = [f"weather={key}"] if key in WEATHERS else difflib.get_close_matches(key, known, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise CopycarError(f"The simulator has no setting {key!r}.{hint} It has: {', '.join(known)}.")
    low, high = _RANGES[key]
    try:
        number = float(value.replace(",", "."))
    except ValueError:
        number = math.nan
    if not low <= number <= high or re.fullmatch(r"[1-9]\d*,\d{3}", value):  # 1,000 may be one or a thousand
        raise CopycarError(
            f"{key} cannot be {value!r}. Give a number from {low:g} to {high:g}, with a dot for decimals."
        )
    return {"speed": number * MPH} if key == "mph" else {key: round(number) if key in ("width", "height") else number}


def find_track(name: str) -> Track:
    """A built-in track, a seeded one such as `random-17`, or a track file."""
    if seeded := re.fullmatch(rf"({'|'.join(SEEDED)})(?:-([0-9]{{1,18}}))?", name.lower()):
        return SEEDED[seeded[1]](int(seeded[2] or 0))
    if (name.lower() or "lake") in NAMED:
        return read_track(BUILT_IN / f"{name.lower() or 'lake'}.track")
    if Path(name).suffix or Path(name).name != name:
        return read_track(Path(os.path.expanduser(name)))
    raise CopycarError(
        f"The simulator has no track {name!r}. Choose from: {', '.join(NAMED)}, garden, "
        f"{', '.join(f'{kind}-N' for kind in SEEDED)} (N is any seed), or a .track file."
    )


def weather_for(track: Track, name: str | None) -> Weather:
    if name is None:
        return track.weather
    return seeded_weather(track.seed) if name == "random" else WEATHERS[name]
