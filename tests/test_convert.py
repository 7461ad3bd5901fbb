import json
import os
import shutil
import subprocess
from dataclasses import replace
from itertools import product
from pathlib import Path

import av
import numpy as np
import pytest
from made_up import SPEC, frame, number_of, step, tub_folder, tub_record

from copycar import cli
from copycar.core import Action, Camera, Command, CopycarError, Truth
from copycar.recordings import LEFT, Edit, FrameFolder, Recorder, add_edit, convert, read, read_steps
from copycar.recordings.film import write_film

FORMATS = ("copycar", "udacity", "tub")
THREE_CAMERAS = replace(SPEC, camera=Camera(32, 24, 20.0, 0.1, 0.3, sides_m=(-0.1, 0.1)))


@pytest.fixture
def drive(tmp_path):
    """Fourteen frames in two episodes, of which a model drove one and one is excluded."""
    with Recorder(tmp_path / "a.drive", THREE_CAMERAS) as recorder:
        for number in range(14):
            changes = {"label": None} if number == 12 else {"command": Command(number // 4)}
            changes |= {"applied": Action(-0.5, 0.5)} if number == 7 else {}
            sides = frame(number + 1), frame(number + 2)
            recorder.append(step(number, resumed=number == 6, sides=sides, truth=Truth(number), **changes))
    add_edit(tmp_path / "a.drive", Edit("exclude", 13, 13))
    return tmp_path / "a.drive"


@pytest.mark.parametrize(("first", "second"), list(product(FORMATS, FORMATS)))
def test_a_drive_survives_any_two_conversions(drive, tmp_path, first, second):
    assert cli.main(["convert", str(drive), "-o", str(tmp_path / "first"), "--to", first]) == 0
    assert cli.main(["convert", str(tmp_path / "first"), "-o", str(tmp_path / "second"), "--to", second]) == 0
    before, after = read(drive)[:12], read(tmp_path / "second")
    assert len(after) == (13 if first == second == "copycar" else 12)
    for column in ("steer", "applied", "throttle", "speed", "command", "episode"):
        assert getattr(after, column)[:12] == pytest.approx(getattr(before, column))
    assert [after.jpeg(index) for index in range(12)] == [before.jpeg(index) for index in range(12)]
    assert after.jpeg(3, LEFT) == (None if "tub" in (first, second) else before.jpeg(3, LEFT))
    assert (after.kind, after.spec.camera.focal_px, after.spec.rate_hz) == (second, 20.0, 10.0)


def test_the_note_yields_to_a_label_changed_since_and_is_refused_if_newer(drive, tmp_path):
    convert.convert(drive, tmp_path / "log", "udacity")
    log, note = tmp_path / "log" / "driving_log.csv", tmp_path / "log" / "copycar.json"
    log.write_text(log.read_text().replace(",0.28,", ",0.75,"))
    assert read(log).applied[7] == 0.75
    note.write_text(note.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(CopycarError, match="newer copycar"):
        read(log)


def test_the_first_format_of_the_note_still_reads(tmp_path):
    tub_folder(tmp_path, [tub_record(number) for number in range(3)])
    shutil.copy(Path(__file__).parent / "samples" / "format-1.copycar.json", tmp_path / "copycar.json")
    recording = read(tmp_path)
    assert (recording.spec.camera.focal_px, recording.applied[1]) == (20.0, -0.5)


def test_a_part_of_a_recording_can_be_converted_in_its_order(drive, tmp_path):
    convert.convert(read(drive)[3:9:2], tmp_path / "part.drive")
    assert [each.truth.distance_m for _, each in read_steps(tmp_path / "part.drive")] == [3, 5, 7]
    with pytest.raises(CopycarError, match="order driven"):
        convert.convert(read(drive)[::-1], tmp_path / "backwards.drive")


def test_our_own_format_keeps_the_truth(drive, tmp_path):
    convert.convert(drive, tmp_path / "b.drive")
    assert [each.truth.distance_m for _, each in read_steps(tmp_path / "b.drive")] == list(range(13))


def test_nothing_is_overwritten_or_left_half_made(drive, tmp_path, capsys, monkeypatch):
    before = drive.read_bytes()
    for command in (["convert", drive, "-o", drive], ["convert", drive, "-o", tmp_path, "--to", "tub"]):
        assert cli.main(list(map(str, command))) == 1
        assert "never overwritten" in capsys.readouterr().err
    assert cli.main(["video", str(drive), "-o", str(drive)]) == 1
    assert cli.main(["inspect", str(drive), "--report", str(drive)]) == 1

    def interrupt(what, share_done):
        if what == "Writing" and share_done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert.convert(drive, tmp_path / "tub", "tub", progress=interrupt)
    assert (os.listdir(tmp_path), drive.read_bytes()) == (["a.drive"], before)


def test_a_tub_has_the_layout_that_donkeycar_seeks_by(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "CATALOG_LENGTH", 5)
    convert.convert(drive, tmp_path / "tub", "tub")
    contents = json.loads((tmp_path / "tub" / "manifest.json").read_text().splitlines()[4])
    assert (len(contents["paths"]), contents["current_index"]) == (3, 12)
    for name in contents["paths"]:
        sidecar = json.loads((tmp_path / "tub" / f"{name}_manifest").read_text())
        lines = (tmp_path / "tub" / name).read_bytes().splitlines(keepends=True)
        assert sidecar["line_lengths"] == list(map(len, lines))
        assert [json.loads(line)["_index"] - sidecar["start_index"] for line in lines] == list(range(len(lines)))


@pytest.mark.skipif("DONKEY_VENV" not in os.environ, reason="set DONKEY_VENV to a venv with Donkeycar")
def test_donkeycar_itself_opens_a_tub(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "CATALOG_LENGTH", 5)
    convert.convert(drive, tmp_path / "tub", "tub")
    script = "from donkeycar.parts.tub_v2 import Tub; print([record['user/angle'] for record in Tub('tub')])"
    run = subprocess.run(
        [Path(os.environ["DONKEY_VENV"], "bin", "python"), "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert str([number / 25 for number in range(12)]) in run.stdout


def watch(path):
    with av.open(str(path)) as film:
        stream = film.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        return [number_of(picture.to_ndarray(format="rgb24")) for picture in film.decode(stream)], stream.average_rate


def test_video_of_a_frame_folder_and_of_a_recording(drive, tmp_path):
    with FrameFolder(tmp_path / "run1") as folder:
        for number in range(9):
            folder.append(step(number))
    (tmp_path / "run1" / "2000_01_01_00_00_00_000.jpg").write_bytes(b"")
    assert cli.main(["video", str(tmp_path / "run1")]) == cli.main(["video", str(drive)]) == 0
    assert watch(tmp_path / "run1.mp4") == (list(range(9)), 60)
    assert watch(tmp_path / "a.mp4") == (list(range(13)), 10)


def test_a_film_takes_frames_of_odd_and_changing_size(tmp_path):
    write_film([np.full((15, 21, 3), 50, np.uint8), frame(9)], tmp_path / "a.mp4", 9.86)
    assert watch(tmp_path / "a.mp4")[0] == [5, 9]
