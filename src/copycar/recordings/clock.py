"""A recording's clock: its rate, its breaks, and the times in Udacity's image names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from copycar.formats import RATES_HZ

BREAK_S = 1.0  # a longer wait for a frame starts a new episode
EPOCH = datetime(1970, 1, 1)
LATEST_S = 1e11  # the year 5138, well short of the calendar's end


def rate_of(time: NDArray[np.float64], otherwise: float) -> float:
    """Frames a second while recording, which breaks and dropped frames do not lower."""
    waits = np.diff(time)
    waits = waits[(waits > 1 / RATES_HZ[1]) & (waits <= 1 / RATES_HZ[0])]
    if not len(waits):
        return otherwise
    steady = waits[waits < 1.75 * np.median(waits)]
    return round(1 / float(steady.mean()), 2)


def episodes_of(
    time: NDArray[np.float64], breaks: NDArray[np.bool_] | None = None, nominal_hz: float = 20.0
) -> NDArray[np.int32]:
    """Numbers the stretches of unbroken time. `breaks` marks more frames, from the second on, that start one."""
    waits = np.diff(time)
    rate_hz = rate_of(time, nominal_hz) if len(time) > 10 else nominal_hz
    starts = (waits < 0) | (waits > max(BREAK_S, 3 / min(rate_hz, nominal_hz)))
    return np.concatenate([[0], np.cumsum(starts if breaks is None else starts | breaks)]).astype(np.int32)


def running_on(time: NDArray[np.float64], episode: NDArray[np.int32], least_break_s: float) -> NDArray[np.float64]:
    """The clock, put forward where an episode starts too soon after the last, as when a vehicle resets it."""
    short_by = np.where(np.diff(episode) != 0, np.maximum(0, least_break_s - np.diff(time)), 0)
    return time + np.concatenate([[0], np.cumsum(short_by)])


def fill_clock(time: NDArray[np.float64], row: NDArray[np.int64], nominal_hz: float) -> NDArray[np.float64]:
    """Gives frames without a time one, counted on from the nearest earlier frame that has one."""
    known = np.abs(time) < LATEST_S
    if not known.any():
        return row / nominal_hz
    anchor = np.maximum.accumulate(np.where(known, np.arange(len(time)), np.argmax(known)))
    return time[anchor] + (row - row[anchor]) / rate_of(time[known], nominal_hz)


_STAMP = re.compile(r"(\d{4}_\d\d_\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})")


def time_in_name(moment: datetime) -> str:
    return moment.strftime("%Y_%m_%d_%H_%M_%S_%f")[:-3]


def times_in_names(names: Iterable[str]) -> NDArray[np.float64]:
    """Seconds from names such as center_2016_12_01_13_40_43_230.jpg, and NaN for other names."""
    midnights: dict[str, float] = {}
    times = []
    for name in names:
        if not (stamp := _STAMP.search(name, name.rfind(os.sep) + 1)):
            times.append(np.nan)
            continue
        day, hour, minute, second, milli = stamp.groups()
        if day not in midnights:
            midnights[day] = np.nan
            with suppress(ValueError):
                midnights[day] = float(np.datetime64(day.replace("_", "-"), "s").astype(np.int64))
        times.append(midnights[day] + int(hour) * 3600 + int(minute) * 60 + int(second) + int(milli) / 1000)
    return np.array(times, np.float64)
