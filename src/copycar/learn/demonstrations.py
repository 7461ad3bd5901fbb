"""Laps by a scripted driver, kept as a recording to learn from."""

from __future__ import annotations

from pathlib import Path

from copycar.core import Progress, no_progress
from copycar.drivers.scripted import demonstrate
from copycar.files import StrPath
from copycar.recordings import Recorder
from copycar.vehicles import VehicleOptions, open_vehicle


def record_laps(
    name: str,
    path: StrPath,
    driver: str = "expert",
    laps: float = 1,
    seed: int = 0,
    recovery: bool | None = None,
    progress: Progress = no_progress,
) -> Path:
    """On the simulated vehicle of that name, with its side cameras."""
    with open_vehicle(name, VehicleOptions(sides=True)) as vehicle, Recorder(path, vehicle.spec) as recorder:
        for step in demonstrate(vehicle, driver, laps, seed, recovery=recovery):
            recorder.append(step)
            progress(f"Recording {laps:g} laps", ((step.truth and step.truth.laps) or 0) / laps)
    return Path(path)
