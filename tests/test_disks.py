"""Paths, links, full and read-only disks, and two programs at one file."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from made_up import SPEC, frame, log_line, number_of, step, tub_folder, tub_record, udacity_folder
from test_recorder import record, wait_for_frames
from tiny_model import write_tiny_model

from copycar import CopycarError, Model, cli, images
from copycar.files import atomic, check_output
from copycar.recordings import Edit, FrameFolder, Recorder, add_edit, drive_file, read, read_all, read_edits
from copycar.recordings.convert import convert
from copycar.recordings.film import make_video

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes or limits")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COPYCAR_HOME", str(tmp_path / "home"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_any_name_works_throughout(tmp_path, monkeypatch):
    name = "Zoë's [laps] #1 50%20 %d & (b)" + ("?mode=ro: *" if os.name == "posix" else "")
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / name)
    data = record(Path(f"{name}.drive"), map(step, range(4)))
    for number, to in enumerate(("udacity", "tub", "copycar")):
        add_edit(data, Edit("exclude", *[read(data).row[0]] * 2))
        convert(data, data := Path(f"{name}{number}"), to)
        assert make_video(data, f"{name}.mp4") == 3 - number
    assert number_of(read(data).frame(0)) == 3
    assert Model(write_tiny_model(Path(f"{name}.onnx"), SPEC))(frame(0)) == 0
    if os.name == "posix":
        assert len(read(record(Path("n" * 240 + ".drive"), [step(0)]))) == 1


def test_no_path_in_a_recording_leads_outside_it(tmp_path):
    secret = tmp_path / "secret.jpg"
    secret.write_bytes(images.encode(frame(24)))
    names = ["../../secret.jpg", "../secret.jpg", "..\\secret.jpg", "C:secret.jpg", f"IMG/../..{secret}", str(secret)]
    names += ["link.jpg", "up/secret.jpg", "loop.jpg", "pipe.jpg"]
    records = [tub_record(n, cam__image_array=name) for n, name in enumerate(names)]
    tub = tub_folder(tmp_path / "tub", [*records, tub_record(11)])
    log = udacity_folder(tmp_path / "log", [f"{name},,,0,1,0,9.5" for name in names] + [log_line(11)])
    for folder in (tub, tub / "images", log, log / "IMG") if os.name == "posix" else ():
        for name, target in {"link.jpg": secret, "secret.jpg": secret, "up": tmp_path, "loop.jpg": "loop.jpg"}.items():
            (folder / name).symlink_to(target)
        os.mkfifo(folder / "pipe.jpg")
    for recording in read_all([tub, log]):
        assert (len(recording), len(recording.skipped), number_of(recording.frame(0))) == (1, len(names), 11)


@posix
@pytest.mark.parametrize("part", ["images", "catalog_0.catalog", "manifest.json"])
def test_a_part_of_a_recording_may_be_a_link_only_to_its_namesake(tmp_path, part):
    tub = tub_folder(tmp_path / "tub", map(tub_record, range(3)))
    (tub / part).symlink_to((tub / part).rename(tmp_path / part))
    assert len(read(tub)) == 3
    (tub / part).unlink()
    (tub / part).symlink_to((tmp_path / part).rename(tmp_path / "private"))
    with pytest.raises(CopycarError, match=f"{part} is a link to .*private, outside the recording"):
        read(tub)


@posix
def test_links_to_one_recording_count_once(tmp_path):
    (tmp_path / "latest").symlink_to(tub_folder(tmp_path / "tub_1", [tub_record(0)]))
    (tmp_path / "again").symlink_to(tmp_path)
    assert len(read_all(tmp_path)) == 1


@posix
@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("../notes.txt")])
def test_an_edit_is_never_written_through_a_link_or_a_pipe(tmp_path, make):
    (tmp_path / "notes.txt").write_text("mine")
    make(tub_folder(tmp_path / "tub", map(tub_record, range(3))) / "copycar.edits")
    add_edit(tmp_path / "tub", Edit("exclude", 1, 1))
    assert read(tmp_path / "tub").excluded.tolist() == [False, True, False]
    assert (tmp_path / "notes.txt").read_text() == "mine"


@posix
def test_what_lies_beside_our_file_leads_nowhere_else(tmp_path):
    path, journal = record(tmp_path / "a.drive", [step(0)]), tmp_path / "a.drive-journal"
    for make in (os.mkfifo, lambda path: path.write_bytes(b"notes.txt" + drive_file.JOURNAL_SIGNATURE)):
        make(journal)
        with pytest.raises(CopycarError, match="journal was not made by copycar"):
            read(path)
        journal.unlink()


def test_no_output_alters_a_recording(tmp_path, capsys):
    film, model = (record(tmp_path / name, [step(0)]) for name in ("run.mp4", "run.onnx"))
    log = udacity_folder(tmp_path / "log", [log_line(0)], 1)
    before = contents(tmp_path)
    assert cli.main(["video", str(film)]) == 1
    assert "is a recording" in capsys.readouterr().err
    with pytest.raises(CopycarError, match="is a recording"):
        check_output(model, ".onnx")
    check_output(tmp_path / "model.v2", ".onnx")
    with pytest.raises(CopycarError, match=r"ends in \.onnx"):
        check_output(tmp_path / "model.h5", ".onnx")
    with pytest.raises(CopycarError, match="is a recording"), atomic(model) as scratch:
        scratch.write_text("")
    for folder in (log, log / "IMG"):
        with pytest.raises(CopycarError, match="belongs to a recording"):
            FrameFolder(folder)
    for output in (log, log / "IMG", log / "driving_log.csv", log / "IMG" / ".."):
        with pytest.raises(CopycarError, match="never overwritten"):
            convert(log, output, "udacity")
    assert contents(tmp_path) == before


@posix
def test_an_output_that_links_to_a_recording_leaves_it_alone(tmp_path):
    log = udacity_folder(tmp_path / "log", [log_line(0)], 1)
    before = contents(log)
    for name in ("a.mp4", "a.drive"):
        (tmp_path / name).symlink_to(log / "driving_log.csv")
    make_video(log, tmp_path / "a.mp4")
    for write in (lambda path: convert(log, path), lambda path: Recorder(path, SPEC)):
        with pytest.raises(CopycarError, match="never overwritten"):
            write(tmp_path / "a.drive")
    assert contents(log) == before


def test_converting_into_the_current_folder_leaves_it_standing(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    convert(record(tmp_path / "a.drive", [step(0)]), ".", "udacity")
    assert sorted(os.listdir()) == ["IMG", "copycar.json", "driving_log.csv"]


WITHOUT_ROOM = """
import os, resource, sys
from made_up import *
from copycar import CopycarError
from copycar.files import atomic
from copycar.recordings import *
from copycar.recordings.convert import convert
from copycar.recordings.film import make_video
os.chdir(sys.argv[1])

def model():
    with atomic("old.onnx") as scratch:
        scratch.write_bytes(bytes(1000))

def frames():
    with FrameFolder("frames") as folder:
        folder.append(step(0))

resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
jobs = [lambda to=to: convert("tub", "new", to) for to in ("udacity", "tub", "copycar")]
jobs += [lambda data=data: add_edit(data, Edit("exclude", 1, 1)) for data in ("tub", "a.drive")]
for job in [*jobs, lambda: make_video("tub", "old.mp4"), model, frames, lambda: Recorder("new.drive", SPEC)]:
    try:
        job()
    except CopycarError as error:
        print(error)
"""


@posix
def test_without_room_each_writer_says_so_and_loses_nothing(tmp_path):
    add_edit(tub_folder(tmp_path / "tub", map(tub_record, range(12))), Edit("exclude", 0, 0))
    record(tmp_path / "a.drive", map(step, range(3)))
    for name in ("old.mp4", "old.onnx"):
        (tmp_path / name).write_text("as it was")
    before = contents(tmp_path)
    command = [sys.executable, "-B", "-c", WITHOUT_ROOM, tmp_path]
    said = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True, check=True).stdout
    names = ["new "] * 3 + ["copycar.edits", "a.drive", "old.mp4", "old.onnx", "frames", "new.drive"]
    for line, name in zip(said.splitlines(), names, strict=True):
        assert name in line and "space" in line
    assert contents(tmp_path) == before


def test_a_killed_recording_copied_without_its_index_reads_in_a_read_only_folder(tmp_path, monkeypatch):
    with Recorder(tmp_path / "live" / "a.drive", SPEC) as recorder:
        recorder.append(step(5))
        wait_for_frames(recorder.path, 1)
        recorder._db.execute("PRAGMA wal_checkpoint(FULL)").fetchall()
        copy = shutil.copytree(tmp_path / "live", tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    before, access = contents(copy), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
    assert number_of(read(copy).frame(0)) == 5
    assert contents(copy) == before


def test_of_two_recorders_only_one_gets_a_name(tmp_path):
    def try_to_record(number):
        try:
            return number_of(read(record(tmp_path / "a.drive", [step(number)])).frame(0)) == number
        except CopycarError as error:
            assert "exists already" in str(error)

    with ThreadPoolExecutor(4) as pool:
        assert [kept for kept in pool.map(try_to_record, range(4)) if kept is not None] == [True]


@pytest.mark.parametrize("kind", ["copycar", "tub"])
def test_two_editors_and_a_reader_lose_nothing(tmp_path, kind):
    convert(record(tmp_path / "a.drive", map(step, range(20))), data := tmp_path / "data", kind)

    def edit_and_read(row):
        add_edit(data, Edit("exclude", row, row))
        return read(data).excluded[row]

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(edit_and_read, range(20)))
    assert len(read_edits(data)) == 20


def test_a_tub_can_be_edited_as_it_grows(tmp_path):
    tub_folder(tmp_path, map(tub_record, range(3)), 3)
    for _ in range(2):
        add_edit(tmp_path, Edit("exclude", 0, 0))
    tub_folder(tmp_path, map(tub_record, range(6)), 6)
    os.utime(tmp_path / "images", (2e9, 2e9))  # as later, however coarse the disk's clock
    add_edit(tmp_path, Edit("exclude", 5, 5))
    assert read(tmp_path).excluded[5]
