import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import frame, image_name, log_line, number_of, tub_folder, tub_record, udacity_folder

from copycar import cli, images
from copycar.core import MPH, UDACITY, Command, CopycarError
from copycar.recordings import LEFT, RIGHT, read, read_all, sources
from copycar.recordings.driving_log import parse_log

CASES = Path(__file__).parent / "samples" / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
STEERING = [number / 25 for number in range(12)]


@pytest.mark.parametrize("case", EXPECTED)
def test_each_case_reads_as_expected(case, capsys):
    assert cli.main(["inspect", str(CASES / case), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {key: result[key] for key in EXPECTED[case]} == pytest.approx(EXPECTED[case], abs=1e-4)


def quoted(number):
    return ",".join(f'"{cell}"' for cell in log_line(number).split(","))


LOG_FORMS = {
    "a title and blank rows": ["My laps", "", ",,,,,,", *map(log_line, range(12)), ""],
    "quoted cells": [quoted(number) for number in range(12)],
    "rows quoted whole": [f'"{log_line(number)}"' for number in range(12)],
    "an index column": [",center,left,right,steering,throttle,brake,speed", *(f"{n},{log_line(n)}" for n in range(12))],
    "an extra column": [f"{log_line(number)},7" for number in range(12)],
    "other columns": ["speed;angle;image", *(f"20,5;{n / 25};{image_name(n)}" for n in range(12))],
    "a comma in a folder": [log_line(number, folder="C:\\Users\\Doe, Zoë\\IMG\\") for number in range(12)],
    "another case": [log_line(number, folder="img/").upper() for number in range(12)],
    "joined logs": [*map(log_line, range(6)), "center,left,right,steering,throttle,brake,speed"]
    + [log_line(number, separator="\t") for number in range(6, 12)],
    "shuffled": [log_line(number) for number in (5, 2, 9, 0, 11, 3, 7, 1, 10, 4, 8, 6)],
    "a lost decimal mark": [log_line(n, (f"{n / 25}", "1", "0", "20500" if n == 4 else "20.5")) for n in range(12)],
}


@pytest.mark.parametrize("form", LOG_FORMS)
def test_a_log_reads_the_same_however_it_was_saved(form, tmp_path):
    recording = read(udacity_folder(tmp_path, LOG_FORMS[form]))
    assert recording.steer == pytest.approx(STEERING)
    assert recording.speed == pytest.approx([20.5 * MPH] * 12)
    assert [number_of(recording.frame(index)) for index in range(12)] == list(range(12))
    assert (recording.skipped, recording.episode.max(), recording.spec.rate_hz) == ([], 0, 10)


def test_bad_rows_are_named_and_shift_nothing(tmp_path):
    lines = [log_line(number) for number in range(12)]
    lines[1] = log_line(1, ("n/a", "1", "0", "20.5"))
    lines[3] = log_line(3, ("", "1", "0", "20.5"))
    lines[5] = "," + lines[5].partition(",")[2]
    lines[7] = lines[7][:70] + lines[8]
    lines[9] = log_line(9, ("7.5", "1", "0", "20.5"))
    recording = read(udacity_folder(tmp_path, lines))
    assert [skip.where for skip in recording.skipped] == [f"driving_log.csv line {n}" for n in (2, 4, 6, 8, 10)]
    assert [number_of(recording.frame(index)) / 25 for index in range(7)] == pytest.approx(recording.steer)


def test_steering_in_degrees_is_refused_rather_than_thinned_to_its_straights(tmp_path):
    with pytest.raises(CopycarError, match=r"line 3: steering is 2.*degrees"):
        read(udacity_folder(tmp_path, [log_line(n, (str(n), "1", "0", "20.5")) for n in range(12)]))


@given(
    st.lists(st.tuples(st.integers(-20, 20), st.integers(-10, 10), st.integers(-9, 9)), min_size=8, max_size=12),
    st.integers(0, 290),
)
def test_decimal_commas_never_give_the_wrong_steering(rows, tenths_of_mph):
    lines = []
    for number, (steer, pedal, gain) in enumerate(rows):
        numbers = steer / 20, max(0, pedal) / 10, max(0, -pedal) / 10, max(0, tenths_of_mph + gain / 5) / 10
        lines.append(log_line(number, [f"{value:g}".replace(".", ",") for value in numbers]))
    parsed, skipped = parse_log(lines, "log")
    assert [row.numbers[0] for row in parsed] == [rows[row.line - 1][0] / 20 for row in parsed]
    assert len(parsed) + len(skipped) == len(rows)


def test_the_neighbours_speed_settles_an_ambiguous_row():
    for neighbour, steering in (("5,01", 0.1), ("0,51", 0)):
        lines = [log_line(0, ["0,25,0,5,0", neighbour]), log_line(1, ["0,1,0,0,5"])]
        assert parse_log(lines, "log")[0][1].numbers[0] == steering


PIECES = [
    ",",
    ";",
    "\t",
    '"',
    " ",
    "0",
    "1",
    "-",
    ".",
    "e9",
    "nan",
    "inf",
    "\n",
    "a.jpg",
    image_name(1),
    "steer",
    "image",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60))
def test_any_text_gives_sound_rows_or_a_message(pieces):
    try:
        rows, _ = parse_log("".join(pieces).split("\n"), "log")
    except CopycarError:
        return
    assert all(abs(row.numbers[0]) <= 1.001 and len(row.numbers) == 4 for row in rows)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5), st.lists, max_leaves=3
)
KEYS = ["_index", "_timestamp_ms", "_session_id", "cam/image_array", "user/angle", "user/mode", "copycar/command"]


@pytest.fixture(scope="module")
def fuzzed_tub(tmp_path_factory):
    return tub_folder(tmp_path_factory.mktemp("tub"), [])


@given(changes=st.dictionaries(st.sampled_from(KEYS), JSON), cut=st.integers(0, 400))
def test_one_odd_record_harms_no_other(fuzzed_tub, changes, cut):
    odd = json.dumps(json.loads(tub_record(0)) | changes)[:cut]
    (fuzzed_tub / "catalog_0.catalog").write_text("\n".join([odd, *map(tub_record, range(1, 12))]))
    recording = read(fuzzed_tub)
    assert recording.steer[np.isin(recording.row, range(1, 12))] == pytest.approx(STEERING[1:])
    assert np.isfinite(recording.time).all()


def test_udacity_geometry_is_assumed_only_for_its_own_frame_size(tmp_path):
    assert read(udacity_folder(tmp_path, [log_line(0)], 1)).spec.camera.focal_px is None
    (tmp_path / "IMG" / image_name(0)).write_bytes(images.encode(images.resize(frame(0), (320, 160))))
    assert read(tmp_path).spec.camera == UDACITY.camera
    (tmp_path / "IMG" / image_name(0, "left")).unlink()
    recording = read(tmp_path / "driving_log.csv")
    assert recording.spec.camera.sides_m is None
    assert recording.frame(0, LEFT) is None
    assert recording.frame(0, RIGHT) is not None


def test_no_path_in_a_recording_leads_outside_it(tmp_path):
    secret = tmp_path / "secret.jpg"
    secret.write_bytes(images.encode(frame(24)))
    names = ["../../secret.jpg", "../secret.jpg", str(secret), "link.jpg"]
    tub = tub_folder(
        tmp_path / "tub", [tub_record(n, cam__image_array=name) for n, name in enumerate(names)] + [tub_record(9)]
    )
    log = udacity_folder(tmp_path / "log", [f"{name},,,0,1,0,9.5" for name in names] + [log_line(9)])
    if os.name == "posix":
        (tub / "images" / "link.jpg").symlink_to(secret)
        (log / "IMG" / "link.jpg").symlink_to(secret)
    for recording in read_all([tub, log]):
        assert (len(recording), len(recording.skipped), number_of(recording.frame(0))) == (1, 4, 9)


def test_a_tub_splits_at_sessions_and_gaps_and_distrusts_a_copying_clock(tmp_path):
    lines = [tub_record(n, _session_id=n // 9, _timestamp_ms=50 * n + 5000 * (n >= 4)) for n in range(12)]
    assert read(tub_folder(tmp_path, lines)).episode.tolist() == [0] * 4 + [1] * 5 + [2] * 3
    copied = read(tub_folder(tmp_path, [tub_record(n, _timestamp_ms=3 * n) for n in range(12)]))
    assert (copied.spec.rate_hz, copied.episode.max()) == (20, 0)


def test_a_whole_record_after_a_torn_one_is_kept(tmp_path):
    recording = read(tub_folder(tmp_path, [tub_record(0), tub_record(1)[:40] + tub_record(2), tub_record(3.0)[:-1]]))
    assert (recording.row.tolist(), len(recording.skipped)) == ([0, 2], 2)


def test_a_version_1_tub_honours_its_exclusions(tmp_path):
    tub = shutil.copytree(CASES / "tub-v1", tmp_path / "tub")
    (tub / "exclude.json").write_text("[2, 10]")
    assert read(tub).row.tolist() == [1, 3, 4, 5, 6, 7, 8, 9, 11, 12]


def test_behaviours_become_commands_only_when_mapped(tmp_path):
    labels = ["Ahead", "Go_Left", "Go_Right"]
    tub_folder(tmp_path, [tub_record(n, behavior__label=label, behavior__state=n) for n, label in enumerate(labels)])
    assert read(tmp_path).command.tolist() == [0, 0, 0]
    assert read(tmp_path, behaviors={"Go_Left": Command.LEFT, "2": Command.RIGHT}).command.tolist() == [0, 1, 2]
    with pytest.raises(CopycarError, match="It has: Ahead, Go_Left, Go_Right"):
        read(tmp_path, behaviors={"left": Command.LEFT})


def test_a_folder_of_recordings_gives_each_once(tmp_path):
    tub = tub_folder(tmp_path / "data" / "tub_1", [tub_record(0)])
    tub_folder(tmp_path / "data" / "tub_2", [], 0)
    udacity_folder(tmp_path / "laps", [log_line(0)], 1)
    udacity_folder(tmp_path / "__MACOSX" / "laps", ["\0\5\26"], 0)
    recordings = read_all([tmp_path, tub])
    assert [recording.name for recording in recordings] == ["tub_1", "laps"]
    assert "tub_2" in recordings[0].skipped[0].where
    with pytest.raises(CopycarError, match="holds 3 recordings"):
        read(tmp_path)


def test_what_is_no_recording_is_told_what_was_looked_for(tmp_path):
    with pytest.raises(CopycarError, match=r"Looked for a \.drive file, Udacity's driving_log\.csv"):
        read(tmp_path)
    with pytest.raises(CopycarError, match=r"no usable frame(.|\n)*is not in IMG"):
        read(udacity_folder(tmp_path, [log_line(0)], 0))
    (tmp_path / "driving_log.csv").write_text(log_line(0), "utf-16")
    with pytest.raises(CopycarError, match="UTF-16"):
        read(tmp_path)


def test_input_past_a_limit_is_refused(tmp_path):
    udacity_folder(tmp_path, [log_line(0)], 1)
    (tmp_path / "IMG" / image_name(0)).write_bytes(images.encode(np.zeros((8, 5000, 3), np.uint8)))
    with pytest.raises(CopycarError, match="over the limit of 4096"):
        read(tmp_path)
    (tmp_path / "driving_log.csv").write_text("\n" * (sources.MAX_ROWS + 1))
    with pytest.raises(CopycarError, match="2,000,000 rows"):
        read(tmp_path)
