"""Recordings of Udacity's simulator: driving_log.csv beside a folder of images."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from copycar.core import MPH, UDACITY, Camera, Spec
from copycar.recordings import clock, sources
from copycar.recordings.driving_log import parse_log
from copycar.recordings.note import with_note
from copycar.recordings.recording import Recording, Skipped

LOG_SUFFIXES = (".csv", ".tsv", ".txt")


def read_udacity(log: Path) -> Recording:
    rows, skipped = parse_log(sources.read_lines(log), log.name)
    finder = sources.ImageFinder(log.parent, "IMG")
    found, centres = [], []
    for entry in rows:
        if centre := finder.find(entry.images[0]):
            found.append(entry)
            centres.append(centre)
        else:
            skipped.append(Skipped(f"{log.name} line {entry.line}", f"{entry.images[0][-200:]} is not in IMG"))
    if not found:
        wanted = "rows of centre, left and right image, steering, throttle, brake and speed, with the images in IMG"
        raise sources.nothing_usable(log, wanted, skipped)

    row = np.array([entry.line for entry in found], np.int64)
    time = clock.times_in_names(centres)
    if _is_reordered(time):  # the rows keep their numbers, which edits need to be in order
        order = np.argsort(time, kind="stable")
        time, found, centres = time[order], [found[at] for at in order], [centres[at] for at in order]
    time = clock.fill_clock(time, row, UDACITY.rate_hz)
    written = dict(zip(row.tolist(), (entry.images for entry in found), strict=True))

    def find(row: int, camera: int) -> str | None:
        names = written.get(row, [])
        return finder.find(names[camera]) if camera < len(names) and names[camera] else None

    steer, throttle, brake, speed = np.array([entry.numbers for entry in found]).T
    pedals = throttle - np.nan_to_num(brake)
    has_sides = any(find(number, 1) and find(number, 2) for number in written)
    files = sources.ImageFiles(find, centres, log)
    spec = UDACITY
    if files.size != (spec.camera.width, spec.camera.height):
        spec = Spec("udacity log", Camera(*files.size), UDACITY.rate_hz)
    recording = Recording(
        path=log,
        kind="udacity",
        spec=replace(spec if has_sides else sources.without_sides(spec), rate_hz=clock.rate_of(time, spec.rate_hz)),
        row=row,
        time=time,
        episode=clock.episodes_of(time),
        steer=steer.clip(-1, 1).astype(np.float32),
        applied=steer.clip(-1, 1).astype(np.float32),
        throttle=np.where(np.abs(pedals) <= 1, pedals, np.nan).astype(np.float32),
        speed=(speed * MPH).astype(np.float32),
        command=np.zeros(len(row), np.int8),
        excluded=np.zeros(len(row), bool),
        load=files.load,
        skipped=skipped,
        image_fault=files.fault,
    )
    return with_note(recording, log.parent, has_sides)


def _is_reordered(time: NDArray[np.float64]) -> bool:
    """Shuffled by a script, or sorted by some column in a spreadsheet, rather than joined from several logs."""
    written, in_order = np.diff(time), np.diff(np.sort(time))
    breaks, fewest = (np.sum((waits <= 0) | (waits > clock.BREAK_S)) for waits in (written, in_order))
    return len(time) > 4 and bool(np.mean(written < 0) > 0.2 or breaks > 2 * fewest + 3)
