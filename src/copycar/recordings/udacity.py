"""Recordings of Udacity's simulator: driving_log.csv beside a folder of images."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from copycar.core import MPH, UDACITY, Camera, Spec
from copycar.recordings import sources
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
    time = sources.times_in_names(centres)
    if np.mean(np.diff(time) < 0 if len(time) > 4 else 0) > 0.2:  # shuffled by a script, or sorted by a spreadsheet
        order = np.argsort(time, kind="stable")
        time, found, centres = time[order], [found[at] for at in order], [centres[at] for at in order]
    time = sources.fill_clock(time, row, UDACITY.rate_hz)
    written = dict(zip(row.tolist(), (entry.images for entry in found), strict=True))

    def find(row: int, camera: int) -> str | None:
        names = written.get(row, [])
        return finder.find(names[camera]) if camera < len(names) and names[camera] else None

    steer, throttle, brake, speed = np.array([entry.numbers for entry in found]).T
    pedals = throttle - np.nan_to_num(brake)
    has_sides = any(find(number, 1) and find(number, 2) for number in written)
    size = sources.usual_size(centres, log)
    spec = UDACITY
    if size != (spec.camera.width, spec.camera.height):
        spec = Spec("udacity log", Camera(*size), UDACITY.rate_hz)
    recording = Recording(
        path=log,
        kind="udacity",
        spec=replace(spec if has_sides else sources.without_sides(spec), rate_hz=sources.rate_of(time, spec.rate_hz)),
        row=row,
        time=time,
        episode=sources.episodes_of(time),
        steer=steer.clip(-1, 1).astype(np.float32),
        applied=steer.clip(-1, 1).astype(np.float32),
        throttle=np.where(np.abs(pedals) <= 1, pedals, np.nan).astype(np.float32),
        speed=(speed * MPH).astype(np.float32),
        command=np.zeros(len(row), np.int8),
        excluded=np.zeros(len(row), bool),
        load=lambda row, camera: sources.read_image(find(row, camera)),
        skipped=skipped,
        image_name=lambda row: Path(find(row, 0) or "").name,
    )
    return with_note(recording, log.parent, has_sides)
