"""The whole job at once, in the built-in simulator: record, train, test and report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from copycar.core import Progress, no_progress
from copycar.drivers.scripted import demonstrate
from copycar.evaluate import Scores, score, write_report
from copycar.evaluate.suites import FIRST_UNSEEN_SEED
from copycar.files import StrPath
from copycar.learn.train import train
from copycar.recordings import Recorder
from copycar.vehicles import VehicleOptions, open_vehicle

LAPS = 3
KNOWN_TRACK, UNSEEN_TRACK = "sim:lake", f"sim:random-{FIRST_UNSEEN_SEED}"


@dataclass(frozen=True)
class Demo:
    recording: Path
    model: Path
    report: Path
    scores: Scores


def demo(folder: StrPath = "copycar-demo", progress: Progress = no_progress) -> Demo:
    """Leaves the recording, the model and the report in `folder`, or in a new one beside it if that holds anything."""
    home = _empty_folder(Path(folder))
    recording, model, report = home / "lake.drive", home / "lake.onnx", home / "report.html"
    with (
        open_vehicle(KNOWN_TRACK, VehicleOptions(sides=True)) as vehicle,
        Recorder(recording, vehicle.spec) as recorder,
    ):
        for step in demonstrate(vehicle, "expert", LAPS, seed=0):
            recorder.append(step)
            progress(f"Recording {LAPS} laps", ((step.truth and step.truth.laps) or 0) / LAPS)

    train([recording], model, progress=progress)
    with TemporaryDirectory() as films:
        scores = score(model, KNOWN_TRACK, UNSEEN_TRACK, videos=films, progress=progress)
        write_report(scores, report, f"Taught by {LAPS} laps of the lake")
    return Demo(recording, model, report, scores)


def _empty_folder(wanted: Path) -> Path:
    folder, number = wanted, 1
    while folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        number += 1
        folder = wanted / f"copycar-demo-{number}" if not wanted.name else wanted.with_name(f"{wanted.name}-{number}")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
