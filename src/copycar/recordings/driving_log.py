"""The text of Udacity's driving_log.csv, as the simulator, spreadsheets and scripts leave it."""

from __future__ import annotations

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from copycar.core import CopycarError
from copycar.recordings.recording import Skipped
from copycar.recordings.sources import LONG_LINE, MAX_LINE_CHARS

TOP_SPEED_MPH = 200  # far above the simulator's 30, so more is a lost decimal mark
SPEED_STEP_MPH = 3  # more than the speed changes between rows
MOST_CELLS = 32  # after the images; any more are some script's own

_SEPARATOR = re.compile(r"\.(?:jpe?g|png)[\"']?(?:[ \xa0]*([,;\t|])|( ))", re.IGNORECASE)
_IMAGE_ENDINGS = (".jpg", "jpeg", ".png")
_PADDING = " \t\xa0\ufeff\"'"
_HEADINGS = {
    "left": "left",
    "right": "right",
    "centre": "(?<!per)cent|ima?g|path|file",
    "steer": "steer|angle",
    "throttle": "thrott|gas|accel",
    "brake": "brak|break|revers",
    "speed": "speed|veloc",
}
_CAMERAS, _NUMBERS = ("centre", "left", "right"), ("steer", "throttle", "brake", "speed")
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,2})(E-\d\d?)?", re.IGNORECASE)
_FRACTIONAL = re.compile(r"-?(0|[1-9]\d{0,2})\.\d*[1-9](E-\d\d?)?", re.IGNORECASE)

Numbers = tuple[float, ...]  # steering, throttle, brake and speed in mph


@dataclass(slots=True)
class LogRow:
    line: int
    images: list[str]  # centre, then left and right where there are any
    cells: list[str]  # the numbers, as written
    commas_only: bool  # so a decimal comma would have split a number in two
    numbers: Numbers = ()


def parse_log(lines: Iterable[str], name: str) -> tuple[list[LogRow], list[Skipped]]:
    """The sound rows, and what was wrong with the rest."""
    faults: dict[int, str] = {}
    rows = list(_split_rows(lines, faults))
    _read_numbers(rows, faults, name)
    wrong = [row for row in rows if row.numbers and not abs(row.numbers[0]) <= 1.001]
    beyond = [row for row in wrong if re.search(r"\d", row.cells[0])]  # also 1.764.706, 5% and (0.15)
    if len(beyond) > max(2, len(rows) // 20):
        # Skipping these would leave only the straight rows to learn from.
        raise CopycarError(
            f"{name} line {beyond[0].line}: steering is {beyond[0].cells[0][:20]}, and in {len(beyond)} rows it is "
            "no plain number from -1 to 1. If it is in degrees, divide by 25; if a spreadsheet changed it, use the "
            "original."
        )
    for row in wrong:
        faults[row.line] = f"steering {row.cells[0][:20]!r} is not a number from -1 to 1"
    rows = [row for row in rows if row.line not in faults]
    _mend_speeds(rows, faults)
    return rows, [Skipped(f"{name} line {line}", why) for line, why in sorted(faults.items())]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return []
        # A spreadsheet that expected another separator quotes the whole row as one cell.
        if any(cells[1:]):
            return [cell.strip(_PADDING) for cell in cells]
        line = cells[0]
    return [cell.strip(_PADDING) for cell in line.split(separator)]


def _header(line: str) -> dict[str, int] | None:
    """Where each column is, if the line names at least the image and the steering."""
    if not re.search(_HEADINGS["steer"], line := line.lower()):
        return None
    columns: dict[str, int] = {}
    cells = _cells(line, max(",;\t|", key=line.count))
    for position, cell in enumerate(cells):
        if column := next((column for column, words in _HEADINGS.items() if re.search(words, cell)), None):
            columns.setdefault(column, position)
    if "centre" not in columns or "steer" not in columns:
        return None
    usual = {column: columns["centre"] + offset for offset, column in enumerate(_CAMERAS + _NUMBERS)}
    in_usual_order = len(cells) > usual["speed"] and all(usual[column] == at for column, at in columns.items())
    return {} if in_usual_order else columns


def _split_rows(lines: Iterable[str], faults: dict[int, str]) -> Iterator[LogRow]:
    columns: dict[str, int] = {}  # empty for the simulator's own order
    started = False
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARS:
            faults[number] = LONG_LINE
            continue
        found = _SEPARATOR.search(line)
        if found is None and not (columns and line.rstrip(_PADDING).lower().endswith(_IMAGE_ENDINGS)):
            if (header := _header(line[:1000])) is not None:
                columns = header
            elif line.strip(",;|" + _PADDING) and (started or ".jp" in line):
                faults[number] = "not a row of images and numbers"
            continue
        started = True
        if line.startswith("#"):
            continue
        separator = (found[1] or found[2]) if found else max(",;\t|", key=line.count)
        cells = _cells(line, separator)
        if columns:
            if separator == "," and sum(map(bool, cells)) > max(columns.values()) + 1 and "." not in _digits(cells):
                faults[number] = "it has more cells than the header"
                continue
            named = [
                cells[at] if (at := columns.get(column, -1)) in range(len(cells)) else ""
                for column in _CAMERAS + _NUMBERS
            ]
            yield LogRow(number, named[:3], named[3:], False)
            continue
        # Found by their endings, since a folder's name may hold the separator and a script may add an index column.
        places = [at for at, cell in enumerate(cells) if cell[-4:].lower() in _IMAGE_ENDINGS]
        if not places or len(places) > 3:
            faults[number] = "not a row of images and numbers"
            continue
        images, end = [cells[at] for at in places], places[-1] + 1
        if len(images) == 2 and places[1] == places[0] + 2 and not cells[places[0] + 1]:
            images.insert(1, "")
        while len(images) < 3 and end < len(cells) and math.isnan(_number(cells[end])):
            images.append("")
            end += 1
        if images[0].replace("\\", "/").rpartition("/")[2].startswith(("left_", "right_")):
            faults[number] = "its first image is not the centre camera's"
        else:
            yield LogRow(number, images, cells[end : end + MOST_CELLS], separator == ",")


def _digits(cells: list[str]) -> str:
    return "".join(cell for cell in cells if cell[-1:].isdigit())


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        try:
            return float(cell.replace(",", ".").replace("\u2212", "-"))
        except ValueError:
            return math.nan


def _read_numbers(rows: list[LogRow], faults: dict[int, str], name: str) -> None:
    undotted = []
    dotted_widths: Counter[int] = Counter()
    for row in rows:
        written = "".join(row.cells)
        if not row.commas_only or "." in written or "," in written:
            dotted_widths[len(row.cells)] += 1
        else:
            undotted.append(row)
    # More than four numbers are split decimals, unless rows with proper decimals have the same extra columns.
    split = [row for row in undotted if len(row.cells) not in dotted_widths and sum(map(bool, row.cells)) > 4]
    split = undotted if split and not dotted_widths else split
    if _lost_leading_zeros(split):
        raise CopycarError(
            f"{name} has decimal commas, and a spreadsheet has saved each number as two, so that -0,05 may have become "
            "0,5. Use the log as the simulator wrote it."
        )
    split_lines = {row.line for row in split}
    width = min(4, max(dotted_widths, key=dotted_widths.__getitem__, default=4))
    for row in rows:
        if row.line in split_lines:
            continue
        if len(row.cells) < max(1, width):
            faults[row.line] = "the row is cut short"
        else:
            row.numbers = (*map(_number, row.cells[:4]), math.nan, math.nan, math.nan)[:4]
    _join_decimals(split, rows, faults)


def _lost_leading_zeros(split: list[LogRow]) -> bool:
    """A spreadsheet pads its rows to one width, and writes the cell 05 as 5."""
    padded = len({len(row.cells) for row in split}) == 1 and len({sum(map(bool, row.cells)) for row in split}) > 1
    return padded and not any(re.match(r"0\d", cell) for row in split for cell in row.cells)


def _readings(cells: list[str], column: int = 0) -> Iterator[Numbers]:
    """Every way in which the simulator could have written these cells with decimal commas."""
    if column == 4:
        if not cells:
            yield ()
        return
    low, high = ((-1, 1), (-1, 1), (0, 1), (0, TOP_SPEED_MPH))[column]
    for count, form in ((1, _WHOLE), (2, _FRACTIONAL)):
        text = ".".join(cells[:count])
        if len(cells) >= count and form.fullmatch(text) and low <= float(text) <= high:
            yield from ((float(text), *rest) for rest in _readings(cells[count:], column + 1))


def _join_decimals(split: list[LogRow], rows: list[LogRow], faults: dict[int, str]) -> None:
    """Ranges settle most rows, and the neighbours' speed nearly all the rest."""
    undecided = []
    for row in split:
        readings = list(_readings([cell for cell in row.cells if cell]))
        if len(readings) == 1:
            row.numbers = readings[0]
        elif readings:
            undecided.append((row, readings))
        else:
            faults[row.line] = "its numbers are not steering, throttle, brake and speed"
    for (row, readings), speed in zip(undecided, _speeds_near([row for row, _ in undecided], rows), strict=True):
        gaps = [abs(reading[3] - speed) for reading in readings]
        likely = [reading for reading, gap in zip(readings, gaps, strict=True) if not gap > 2 * min(gaps) + 0.5]
        # The simulator has one axis for both pedals.
        likely = [reading for reading in likely if not (reading[1] and reading[2])] or likely
        if len({reading[0] for reading in likely}) == 1:
            row.numbers = min(likely, key=lambda reading: abs(reading[3] - speed))
        else:
            faults[row.line] = f"with decimal commas, its steering may be {likely[0][0]:g} or {likely[-1][0]:g}"


def _speeds_near(wanted: list[LogRow], rows: list[LogRow]) -> list[float]:
    sound = (
        [(row.line, row.numbers[3]) for row in rows if row.numbers and 0 <= row.numbers[3] <= TOP_SPEED_MPH]
        if wanted
        else []
    )
    if not sound:
        return [math.nan] * len(wanted)
    lines, speeds = np.transpose(sound)
    return list(np.interp([row.line for row in wanted], lines, speeds))


def _mend_speeds(rows: list[LogRow], faults: dict[int, str]) -> None:
    """Puts back the decimal mark that a spreadsheet took for a thousands mark, where the neighbours confirm it."""
    damaged = [row for row in rows if not abs(row.numbers[3]) <= TOP_SPEED_MPH and "".join(row.cells[3:4])]
    for row, near in zip(damaged, _speeds_near(damaged, rows), strict=True):
        digits = re.sub(r"[., ']", "", row.cells[3])
        guesses = [float(f"{digits[:at]}.{digits[at:]}") for at in (1, 2)] if re.fullmatch(r"\d+", digits) else []
        speed = next((guess for guess in guesses if abs(guess - near) < SPEED_STEP_MPH), math.nan)
        row.numbers = (*row.numbers[:3], speed)
        if math.isnan(speed):
            faults[row.line] = f"speed {row.cells[3][:20]!r} is left unknown; the frame is used"
