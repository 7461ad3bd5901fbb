import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from made_up import frame, image_name, log_line, number_of, tub_folder, tub_record, udacity_folder

from copycar import cli, images
from copycar.core import MPH, UDACITY, Command, CopycarError
from copycar.recordings import LEFT, RIGHT, read, read_all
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
    "sorted by a column": [log_line(number) for number in (0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11)][::-1],
    "a share in a heading": ["throttle_percent,speed,steering,file"]
    + [f"1,20.5,{n / 25},{image_name(n)}" for n in range(12)],
    "a lost decimal mark": [log_line(n, (f"{n / 25}", "1", "0", "20500" if n == 4 else "20.5")) for n in range(12)],
}


@pytest.mark.parametrize("form", LOG_FORMS)
def test_a_log_reads_the_same_however_it_was_saved(form, tmp_path):
    recording = read(udacity_folder(tmp_path, LOG_FORMS[form]))
    assert recording.steer == pytest.approx(STEERING)
    assert recording.speed == pytest.approx([20.5 * MPH] * 12)
    assert [number_of(recording.frame(index)) for index in range(12)] == list(range(12))
    assert (recording.skipped, recording.episode.max(), recording.spec.rate_hz) == ([], 0, 10)


def test_a_log_sorted_by_its_few_steering_values_is_put_back_in_order(tmp_path):
    steering = {number: (0, 0.5, 0, -0.5, 0, 0)[number // 12 % 6] for number in range(200)}
    lines = [log_line(n, (str(steering[n]), "1", "0", "20.5")) for n in sorted(steering, key=steering.get)]
    recording = read(udacity_folder(tmp_path, lines, 200))
    assert recording.steer.tolist() == list(steering.values()) and recording.episode.max() == 0


def test_a_log_thinned_to_a_frame_every_few_minutes_reads(tmp_path):
    udacity_folder(tmp_path, [f"center_2020_05_04_{hour:02}_00_00_000.jpg,0.5" for hour in range(12)], 0)
    for hour in range(12):
        (tmp_path / "IMG" / f"center_2020_05_04_{hour:02}_00_00_000.jpg").write_bytes(images.encode(frame(hour)))
    assert read(tmp_path).episode.tolist() == list(range(12))


@pytest.mark.parametrize("written", ["-1.764.706", "18%", "(0.18)", "01. Mai"])
def test_steering_that_a_spreadsheet_rewrote_is_refused_rather_than_thinned(written, tmp_path):
    with pytest.raises(CopycarError, match=r"line 2: .*spreadsheet"):
        read(udacity_folder(tmp_path, [log_line(n, (written if n % 2 else "0", "1", "0", "20.5")) for n in range(12)]))


def test_decimal_commas_that_a_spreadsheet_split_are_refused_only_if_it_dropped_their_zeros():
    as_text = ["-0,05,1,0,20,5", "0,1,0,20,5,", "0,1,0,20,,"]
    rows, _ = parse_log([log_line(number, [cells]) for number, cells in enumerate(as_text)], "log")
    assert [row.numbers[0] for row in rows] == [-0.05, 0, 0]
    with pytest.raises(CopycarError, match="-0,05 may have become 0,5"):
        parse_log([log_line(number, [cells.replace("-0,05", "0,5")]) for number, cells in enumerate(as_text)], "log")


IMAGE_FORMS = {
    "png": lambda image: cv2.imencode(".png", image)[1].tobytes(),
    "png with alpha, in 16 bits": lambda image: cv2.imencode(".png", image[..., [0, 1, 2, 2]] * np.uint16(257))[
        1
    ].tobytes(),
    "grey": lambda image: simplejpeg.encode_jpeg(image[..., :1].copy(), colorspace="GRAY"),
    "cmyk": lambda image: simplejpeg.encode_jpeg(
        np.dstack([image, np.full((24, 32), 255, np.uint8)]), colorspace="CMYK"
    ),
    "progressive": lambda image: cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1].tobytes(),
    "twice the size": lambda image: images.encode(images.resize(image, (64, 48))),
}


@pytest.mark.parametrize("form", IMAGE_FORMS)
def test_images_read_the_same_however_they_were_saved(form, tmp_path):
    udacity_folder(tmp_path, map(log_line, range(12)))
    for number in range(3, 8):
        (tmp_path / "IMG" / image_name(number)).write_bytes(IMAGE_FORMS[form](frame(number)))
    stack, readable = read(tmp_path).frames((32, 24))
    assert readable.all() and list(map(number_of, stack)) == list(range(12))


def test_a_png_keeps_its_colours(tmp_path):
    udacity_folder(tmp_path, ["IMG/red.PNG,0.5"], 0)
    cv2.imwrite(str(tmp_path / "IMG" / "red.png"), np.full((24, 32, 3), (0, 0, 200), np.uint8))
    assert read(tmp_path).frame(0)[0, 0] == pytest.approx([200, 0, 0], abs=2)


def test_an_image_of_another_shape_is_named_and_never_stretched(tmp_path):
    tub_folder(tmp_path, map(tub_record, range(12)))
    (tmp_path / "images" / "4_cam_image_array_.jpg").write_bytes(images.encode(frame(4)[:12]))
    recording = read(tmp_path)
    assert np.flatnonzero(~recording.frames((32, 24))[1]).tolist() == [4]
    assert "32x12, another shape than the others' 32x24" in recording.image_fault(4)


def test_archives_may_be_unpacked_into_any_number_of_wrappers(tmp_path):
    laps = udacity_folder(tmp_path / "a" / "b" / "c" / "d" / "laps", map(log_line, range(12)))
    (tmp_path / "a" / "__MACOSX").mkdir()
    (laps / "._driving_log.csv").write_bytes(b"\0\5\26\7")
    (laps / "driving_log.csv").rename(laps / "driving_log.csv.txt")
    (laps / "IMG").rename(tmp_path / "IMG")
    (laps / "Img").mkdir()
    (tmp_path / "IMG").rename(laps / "Img" / "IMG")
    assert read(tmp_path).steer == pytest.approx(STEERING)


def test_another_tubs_catalog_is_not_paired_with_these_images(tmp_path):
    tub_folder(tmp_path, map(tub_record, range(12)))
    (tmp_path / "catalog_0 2.catalog").write_text(tub_record(3, user__angle=-1))
    recording = read(tmp_path)
    assert recording.steer == pytest.approx(STEERING)
    assert recording.skipped[0].where == "catalog_0 2.catalog"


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
    for image in (tmp_path / "IMG").iterdir():
        image.write_bytes(images.encode(images.resize(frame(0), (320, 160))))
    assert read(tmp_path).spec.camera == UDACITY.camera
    (tmp_path / "IMG" / image_name(0, "left")).unlink()
    recording = read(tmp_path / "driving_log.csv")
    assert recording.spec.camera.sides_m is None
    assert recording.frame(0, LEFT) is None
    assert recording.frame(0, RIGHT) is not None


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
