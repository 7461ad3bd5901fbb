"""The whole job at once, in the built-in simulator: record, train, test and report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from copycar.core import Progress, no_progress
from copycar.evaluate import Scores, score, write_report
from copycar.evaluate.suites import FIRST_UNSEEN_SEED
from copycar.files import StrPath, writing
from copycar.learn.demonstrations import record_laps
from copycar.learn.train import train

LAPS = 3
KNOWN_TRACK, UNSEEN_TRACK = "sim:lake", f"sim:random-{FIRST_UNSEEN_SEED}"


@dataclass(frozen=True)
class Demo:
    recording: Path
    model: Path
    report: Path
    scores: Scores


def demo(folder: StrPath = "copycar-demo", progress: Progress = no_progress) -> Demo:
    """Leaves the recording, model, films and report in `folder`, or in a new one beside it if that holds anything."""
    home = _empty_folder(Path(folder))
    recording, model, report = home / "lake.drive", home / "lake.onnx", home / "report.html"
    record_laps(KNOWN_TRACK, recording, "expert", LAPS, progress=progress)
    train([recording], model, progress=progress)
    scores = score(model, KNOWN_TRACK, UNSEEN_TRACK, videos=home, progress=progress)
    for run, words in zip(scores.each, ("The track that it learnt on", "A track that it never saw"), strict=True):
        run.target = f"{words} ({run.name})"
    write_report(scores, report, f"Taught by {LAPS} laps of the lake")
    return Demo(recording, model, report, scores)


def _empty_folder(wanted: Path) -> Path:
    folder, number, named = wanted, 1, wanted if wanted.name not in ("", "..") else wanted / "copycar-demo"
    while folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        number += 1
        folder = named.with_name(f"{named.name}-{number}")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
