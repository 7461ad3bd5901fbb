import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import SPEC, log_line, step, tub_folder, tub_record, udacity_folder

from copycar.core import Command, CopycarError
from copycar.recordings import Edit, Recorder, add_edit, read, read_edits


@pytest.fixture(params=["copycar", "udacity", "tub"])
def data(request, tmp_path, monkeypatch):
    monkeypatch.setenv("COPYCAR_HOME", str(tmp_path / "home"))
    folder = tmp_path / "data"
    if request.param == "udacity":
        return udacity_folder(folder, [log_line(number) for number in range(12)])
    if request.param == "tub":
        return tub_folder(folder, [tub_record(number) for number in range(12)])
    with Recorder(folder / "a.drive", SPEC) as recorder:
        for number in range(12):
            recorder.append(step(number))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_and_check(data):
    row = read(data).row
    edits = [Edit("exclude", row[2], row[7]), Edit("restore", row[4], row[5])]
    edits += [Edit("command", row[8], row[11], Command.LEFT), Edit("command", row[11], row[11], Command.FOLLOW)]
    for edit in edits:
        add_edit(data, edit)
    recording = read(data)
    assert read_edits(data) == edits
    assert np.flatnonzero(~recording.labelled).tolist() == [2, 3, 6, 7]
    assert recording.command.tolist() == [0] * 8 + [1, 1, 1, 0]


def test_later_edits_win_and_other_programs_files_stay_as_they_were(data):
    theirs = {path: content for path, content in contents(data).items() if path.suffix != ".drive"}
    edit_and_check(data)
    assert theirs.items() <= contents(data).items()
    assert read(shutil.copytree(data, data.with_name("moved"))).excluded.sum() == 4


def test_read_only_data_can_be_edited(data, monkeypatch):
    before, access = contents(data), os.access
    # Permissions would not stop root, nor mean the same on Windows.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
    edit_and_check(data)
    assert contents(data) == before


def test_edits_stay_with_their_frames_when_lines_are_deleted_from_a_log(tmp_path):
    add_edit(udacity_folder(tmp_path, [log_line(number) for number in range(12)]), Edit("exclude", 7, 8))
    recording = read(udacity_folder(tmp_path, [log_line(number) for number in range(3, 12)]))
    assert recording.steer[recording.excluded] == pytest.approx([6 / 25, 7 / 25])


def test_the_first_format_still_reads_even_torn_and_a_newer_one_is_refused(tmp_path):
    tub_folder(tmp_path, [tub_record(number) for number in range(12)])
    first = (Path(__file__).parent / "samples" / "format-1.edits").read_text()
    (tmp_path / "copycar.edits").write_text(first + first[:30])
    add_edit(tmp_path, Edit("exclude", 9, 9))
    assert np.flatnonzero(read(tmp_path).excluded).tolist() == [1, 2, 9]
    (tmp_path / "copycar.edits").write_text(first.replace('"format": 1', '"format": 2'))
    with pytest.raises(CopycarError, match="newer copycar"):
        read(tmp_path)


@pytest.mark.parametrize(
    "fields", [("burn", 0, 1), ("exclude", 2, 1), ("exclude", "0", 1), ("command", 0, 1, 9), ("command", 0, 1)]
)
def test_a_senseless_edit_is_refused(fields):
    with pytest.raises(CopycarError):
        Edit(*fields)
