"""Tracks as small text files. docs/simulator.md describes the format."""

from __future__ import annotations

import math
import re
import zlib
from pathlib import Path

import numpy as np

from copycar.core import CopycarError
from copycar.files import PLAIN, read_text
from copycar.formats import check_format
from copycar.sim.car import CHASSIS
from copycar.sim.looks import LOOKS
from copycar.sim.track import Stretch, Track, check_road, lay_road

FORMAT_VERSION = 1
MAX_MB, MAX_CORNERS = 1, 2000
BUILT_IN = Path(__file__).with_name("tracks")
FEATURES = ("bridge", "dirt")
_SETTINGS = {"car": "full-size", "look": "", "width": "", "speed": "", "shape": "loop"}


def read_track(path: Path) -> Track:
    """Raises CopycarError, naming the line or the place, for a file that is not a possible track."""
    text = read_text(path, MAX_MB)
    try:
        return _parse(path.stem, text.translate(PLAIN))
    except CopycarError as error:
        raise CopycarError(f"The track {path} is not possible: {error}") from None


def _words(line: str) -> list[str]:
    """Also of `width = 7`, `corner (120, -40)`, and a spreadsheet's `corner,120,-40`."""
    line = line.partition("#")[0].lower()
    if re.match(r'\s*"?[a-z]+"?,', line):  # commas part the words, so a decimal one is quoted
        line = re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line).replace(",", " ")
    return re.sub(r'[;:=()"]|,(?!\d)|(?<!\d),', " ", line).split()


def _number(word: str) -> float:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}m?", word):
        raise CopycarError(
            f"{word!r} may be {word.replace(',', '')} or {word.replace(',', '.')}. Write it as one of those."
        )
    try:
        value = float(word.replace(",", ".").removesuffix("m"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e7:
        raise CopycarError(
            f"{word[:40]!r} is not a number in range. Write numbers like 12.5, with spaces between them."
        )
    return value


def _choice(key: str, word: str, choices: list[str]) -> str:
    if word not in choices:
        raise CopycarError(f"{key} cannot be {word[:40]!r}. Choose from: {', '.join(choices)}.")
    return word


def _corner(words: list[str]) -> tuple[list[float], list[str]]:
    """x, y, radius and height; then what begins here: features, and `part NAME`s."""
    if len(words) < 2 or words[1].isalpha():
        raise CopycarError("a corner needs an x and a y with a space between them, as in: corner 120 -40 radius 25")
    values, marks, rest = [_number(words[0]), _number(words[1]), math.nan, math.nan], [], iter(words[2:])
    for word in rest:
        if _choice("a corner's detail", word, ["radius", "height", "part", *FEATURES]) in FEATURES:
            marks.append(word)
        elif (value := next(rest, None)) is None:
            raise CopycarError(f"{word} needs a value after it.")
        elif word == "part":
            marks.append(f"part {value}")
        else:
            values[2 if word == "radius" else 3] = _number(value)
    if values[2] <= 0:
        raise CopycarError("a radius must be above zero. Leave it out for the widest bend that fits.")
    return values, marks


def _parse(name: str, text: str) -> Track:
    if "\0" in text:
        raise CopycarError("it is not plain text. Save it as UTF-8.")
    settings, marks = dict(_SETTINGS), []
    corners: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := _words(line)):
            continue
        try:
            if _choice("the first word", words[0], ["corner", "format", *_SETTINGS]) == "corner":
                values, here = _corner(words[1:])
                marks += [(len(corners), mark) for mark in here]
                corners.append(values)
            elif len(words) != 2:
                raise CopycarError(f"{words[0]} takes one value.")
            elif words[0] == "format":
                check_format(math.ceil(_number(words[1])), FORMAT_VERSION, "it", "track")
            else:
                settings[words[0]] = words[1]
        except CopycarError as error:
            raise CopycarError(f"line {number}: {error}") from None

    chassis = CHASSIS[_choice("car", settings["car"], list(CHASSIS))]
    look = LOOKS[_choice("look", settings["look"] or ("lake" if chassis.cell_m >= 1 else "paper"), list(LOOKS))]
    closed = _choice("shape", settings["shape"], ["loop", "open"]) == "loop"
    if closed and len(corners) > 1 and corners[0][:2] == corners[-1][:2]:  # the loop was closed by hand
        corners.pop()
        marks = [(corner % len(corners), mark) for corner, mark in marks]
    if not 2 + closed <= len(corners) <= MAX_CORNERS:
        raise CopycarError(f"it has {len(corners)} corners. Give {2 + closed} to {MAX_CORNERS}, as in: corner 120 -40")
    width = _number(settings["width"]) if settings["width"] else 7 * chassis.cell_m
    speed = _number(settings["speed"]) if settings["speed"] else None
    if speed is not None and not 0 < speed <= chassis.top_speed:
        raise CopycarError(f"this car cannot cruise at {speed:g} m/s. Give up to {chassis.top_speed:g}.")
    road, places = lay_road(np.array(corners), chassis.cell_m, closed)
    check_road(road, width, chassis, chassis.cell_m)

    features: list[tuple[str, Stretch]] = []
    starts: dict[str, float] = {}
    for corner, mark in marks:
        if mark not in FEATURES:
            starts[mark.removeprefix("part ")] = 0.0 if corner == 0 else float(places[corner])
        elif closed or corner + 1 < len(corners):
            features.append((mark, (float(places[corner]), float(places[(corner + 1) % len(corners)]))))
    ends = [*list(starts.values())[1:], road.length_m]
    parts = {part: (start, end) for (part, start), end in zip(starts.items(), ends, strict=False)}
    for part, (start, end) in parts.items():
        if end - start < 4 * chassis.wheelbase_m:
            raise CopycarError(f"the part {part!r} is too short to drive. Start it at an earlier corner.")
    seed = zlib.crc32(np.nan_to_num(corners).astype("<f4").tobytes())
    return Track(name, road, width, chassis, look, chassis.cell_m, speed, seed, tuple(features), parts)
