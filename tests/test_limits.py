"""Input past a stated limit is refused by name, in a process with little memory and time."""

import os
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from made_up import SPEC, image_name, log_line, step, tub_folder, tub_record, udacity_folder
from test_recorder import record

from copycar import CopycarError, images
from copycar.recordings import read, sources

CAPPED = """
import resource, sys
from pathlib import Path
from copycar import CopycarError, Model, read
from copycar.sim.track_file import read_track
from copycar.vehicles.car.config import read_config
from copycar.vehicles.car.myconfig import read_myconfig

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
readers = {".onnx": Model, ".track": read_track, ".toml": read_config, ".py": read_myconfig}
for path in map(Path, sys.argv[1:]):
    try:
        print(readers.get(path.suffix, read)(path).skipped)
    except CopycarError as error:
        print(repr(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on memory, and files with holes")
def test_input_past_a_limit_is_refused_within_100_mb(tmp_path):
    said = {}
    for name, limit in {"a.csv": 512, "a.onnx": 1024, "a.track": 1, "a.toml": 1, "a.py": 1}.items():
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, limit * 2**20 + 1)
        said[name] = f"limit of {limit} MB"
    (tmp_path / "rows.csv").write_text("x\n" * (sources.MAX_ROWS + 1))
    (tmp_path / "long.track").write_text("corner 0 0\ncorner 1400 0\ncorner 1400 1400\ncorner 0 1400\n" * 500)
    udacity_folder(tmp_path / "line", [log_line(0), log_line(1) + "," * 2**21], 2)
    tub_folder(tmp_path / "record", [tub_record(0), tub_record(1, lidar=[[]] * 2**21)], 2)
    for name, content in {
        "wide": images.encode(np.zeros((8, 4097, 3), np.uint8)),
        "bomb": images.PNG_START + struct.pack(">II", 30_000, 30_000),
        "torn": images.PNG_START + struct.pack(">II9xI4s", 32, 24, 2**31 - 1, b"IDAT"),
        "heavy": b"",
    }.items():
        (udacity_folder(tmp_path / name, [log_line(0)], 1) / "IMG" / image_name(0)).write_bytes(content)
    os.truncate(tmp_path / "heavy" / "IMG" / image_name(0), 2**30)
    said |= {
        "torn": "cut short",
        "rows.csv": "2,000,000 rows",
        "long.track": "limit of 20000 m",
        "line": "1,048,576 characters",
    }
    said |= {"record": "1,048,576 characters", "wide": "4096 pixels", "bomb": "4096 pixels", "heavy": "limit of 32 MB"}
    run = subprocess.run([sys.executable, "-c", CAPPED, *said], cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    for line, expected in zip(run.stdout.splitlines(), said.values(), strict=True):
        assert expected in line


def test_an_image_at_the_limit_reads(tmp_path):
    udacity_folder(tmp_path, [log_line(0)], 1)
    (tmp_path / "IMG" / image_name(0)).write_bytes(images.encode(np.zeros((64, 4096, 3), np.uint8)))
    assert read(tmp_path).frame(0).shape == (64, 4096, 3)


def test_a_recorder_stops_while_its_file_can_still_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_ROWS", 5)
    with pytest.raises(CopycarError, match="limit of 5 frames"):
        record(tmp_path / "a.drive", map(step, range(9)), SPEC)
    assert len(read(tmp_path / "a.drive")) == 5
    with closing(sqlite3.connect(tmp_path / "a.drive")) as db, db:
        db.execute("INSERT INTO steps (row, episode, command) VALUES (5, 0, 0)")
    with pytest.raises(CopycarError, match="limit of 5 rows"):
        read(tmp_path / "a.drive")
