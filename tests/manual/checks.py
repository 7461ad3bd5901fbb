"""What an example must leave behind, and what a command must say."""

import hashlib
import json
import re
from pathlib import Path

import av
import cv2
import numpy as np
import safetensors.numpy

from copycar import Model, read
from copycar.vehicles.car.config import read_config

KEPT = {".drive", ".csv", ".catalog", ".jpg", ".mp4", ".onnx"}  # unless an example names it as its output
SAYS = {
    "base": r"Wrote \S+\.onnx",
    "car": r"Wrote car\.toml|^ok +loop|Press Enter|token=|stopped",
    "coach": r"Round 1: \d+ s driven|is a copy of",
    "convert": r"Wrote [1-9][\d,]* frames",
    "demo": r"(?s)needed no intervention.*report\.html",
    "drive": r"Finished|Ended",
    "evaluate": r'It needed (no|\d+) intervention|than a constant|"per_km": \d',
    "explain": r"Its attention lies \d+%",
    "inspect": r'Frames +[1-9]|"frames": [1-9]',
    "pretrain": r"Wrote \S+\.safetensors",
    "record": r"Recorded [1-9]",
    "reinforce": r"(?s)Wrote.*Episode 1 (failed|finished)",
    "review": r"Open http",
    "study": r"(?s)^laps +Three|\d\.\d\d.*Means over",
    "train": r"Learnt from [1-9]",
    "video": r"Wrote [1-9][\d,]* frames",
}


def check_said(words, reader):
    assert re.search(SAYS.get(words[1], "."), reader.said, re.MULTILINE), f"it does not say {SAYS.get(words[1])}"
    if "--json" in words:
        assert isinstance(json.loads(reader.out.getvalue()), dict)
    if "--behavior" in words and words[1] == "convert":
        assert read(words[words.index("-o") + 1]).command.any()


def contents():
    """Of every file under the current folder."""
    return {path: hashlib.sha1(path.read_bytes()).digest() for path in Path().rglob("*") if path.is_file()}


def check_files(before, promised, may_alter):
    after = contents()
    altered = [path for path in before if path.suffix in KEPT and after.get(path) != before[path]]
    assert may_alter or not altered, f"it altered {altered}"
    for name in promised:
        assert Path(name).is_file() or any(Path(name).iterdir()), f"{name} was not made"
    for path in after.keys() - before.keys():
        assert not path.name.startswith(".") and not path.name.endswith("-wal"), f"{path} was left behind"
        assert is_sound(path), f"{path} is not sound"


def is_sound(path):
    if path.suffix == ".drive" or path.name in ("driving_log.csv", "manifest.json"):
        recording = read(path if path.suffix == ".drive" else path.parent)
        return len(recording) > 1 and recording.frame(len(recording) - 1) is not None
    match path.suffix:
        case ".onnx":
            camera = (model := Model(path)).info.spec.camera
            return abs(model(np.full((camera.height, camera.width, 3), 90, np.uint8))) <= 1
        case ".mp4":
            with av.open(str(path)) as film:
                return sum(1 for _ in film.decode(video=0)) > 1
        case ".html":
            return re.search("<img|<svg", path.read_text("utf-8"))
        case ".jpg" | ".png":
            return cv2.imread(str(path)) is not None
        case ".json":
            return json.loads(path.read_text("utf-8"))
        case ".toml":
            return read_config(path)
        case ".safetensors":
            return all(np.isfinite(weights).all() for weights in safetensors.numpy.load_file(path).values())
    return path.stat().st_size > 0
