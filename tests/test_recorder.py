import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import SPEC, frame, number_of, step

from copycar.core import Action, Camera, Command, CopycarError, End, Truth
from copycar.recordings import LEFT, RIGHT, FrameFolder, Recorder, open_recorder, read, read_steps
from copycar.recordings import recorder as recorder_module

TESTS = Path(__file__).parent


def record(path, steps, spec=SPEC):
    with Recorder(path, spec) as recorder:
        for each in steps:
            recorder.append(each)
    return path


def test_everything_in_a_step_comes_back(tmp_path):
    truth = Truth(np.float32(3.5), -0.25, 1.0, 2.0, np.True_, False, True, 0.5, np.int64(2), 1)
    full = step(3, proposed=Action(-0.5, 0.25), truth=truth, reward=np.float32(-1), end=End.FAILED)
    full = replace(full, observation=replace(full.observation, command=Command.LEFT, sides=(frame(7), frame(9))))
    path = record(tmp_path / "é 50% #1?.drive", [full, step(4, label=None)])

    (_, first), (_, second) = read_steps(path)
    assert replace(first, observation=None) == replace(full, observation=None)
    assert (first.observation.time, first.observation.speed, first.observation.command) == (0.3, 2.0, Command.LEFT)
    assert (second.label, second.truth, second.observation.sides) == (None, None, None)
    recording = read(path)
    assert [number_of(recording.frame(0, camera)) for camera in (0, LEFT, RIGHT)] == [3, 7, 9]
    assert recording.labelled.tolist() == [True, False]
    assert recording.spec == SPEC
    assert os.listdir(tmp_path) == [path.name]


def test_episodes_start_at_a_resume_a_cut_and_after_an_end(tmp_path):
    with Recorder(tmp_path / "a.drive", SPEC) as recorder:
        for each in (step(0), step(1), step(2, resumed=True), step(3, end=End.FINISHED), step(0)):
            recorder.append(each)
        recorder.cut()
        recorder.append(step(1))
    recording = read(tmp_path / "a.drive")
    assert recording.episode.tolist() == [0, 0, 1, 1, 2, 3]
    assert (np.diff(recording.time) > 0).all()


def test_a_reused_camera_buffer_does_not_change_earlier_frames(tmp_path):
    buffer = frame(0)
    with Recorder(tmp_path / "a.drive", SPEC) as recorder:
        for number in range(20):
            buffer[:] = frame(number)
            recorder.append(replace(step(number), observation=replace(step(number).observation, image=buffer)))
    recording = read(tmp_path / "a.drive")
    assert [number_of(recording.frame(index)) for index in range(20)] == list(range(20))


def test_erasing_goes_further_back_each_time_and_is_undone_in_turn(tmp_path):
    with Recorder(tmp_path / "a.drive", SPEC) as recorder:
        for number in range(30):
            recorder.append(step(number))
        assert recorder.erase(1) == 10
        for number in range(30, 35):
            recorder.append(step(number))
        assert recorder.erase(1) == 10
        assert recorder.undo_erase() == 10
    assert np.flatnonzero(read(tmp_path / "a.drive").excluded).tolist() == list(range(20, 30))


def test_an_existing_file_is_never_overwritten_and_an_empty_recording_is_not_left(tmp_path):
    before = record(tmp_path / "a.drive", [step(0)]).read_bytes()
    with pytest.raises(CopycarError, match="exists already"):
        Recorder(tmp_path / "a.drive", SPEC)
    record(tmp_path / "empty.drive", [])
    with pytest.raises(CopycarError, match="limit is 4096 pixels"):
        Recorder(tmp_path / "vast.drive", replace(SPEC, camera=Camera(5000, 24)))
    assert (tmp_path / "a.drive").read_bytes() == before
    assert os.listdir(tmp_path) == ["a.drive"]


class StalledRecorder(Recorder):
    def _open(self):
        self.disk_back = threading.Event()
        super()._open()

    def _write(self, item):
        self.disk_back.wait()
        super()._write(item)


def test_a_stalled_disk_drops_frames_rather_than_hold_up_a_real_time_vehicle(tmp_path):
    with StalledRecorder(tmp_path / "a.drive", replace(SPEC, real_time=True)) as recorder:
        for number in range(600):
            recorder.append(step(number))
        recorder.disk_back.set()
    assert recorder.dropped > 0
    assert len(read(tmp_path / "a.drive")) == 600 - recorder.dropped


def test_a_simulator_waits_for_the_disk_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "QUEUE_BYTES", 0)
    with Recorder(tmp_path / "a.drive", SPEC) as recorder:
        for number in range(300):
            recorder.append(step(number))
            assert recorder._queue.qsize() <= 8
    assert len(read(tmp_path / "a.drive")) == 300


def wait_for_frames(path, count):
    for _ in range(3000):
        try:
            if len(recording := read(path)) >= count:
                return recording
        except CopycarError:
            pass
        threading.Event().wait(0.02)
    raise AssertionError(f"{path} never had {count} frames")


def test_a_live_file_can_be_read_and_is_still_tidied(tmp_path):
    with Recorder(tmp_path / "a.drive", SPEC) as recorder:
        recorder.append(step(5))
        live = wait_for_frames(tmp_path / "a.drive", 1)
        assert number_of(live.frame(0)) == 5
    assert os.listdir(tmp_path) == ["a.drive"]
    assert number_of(live.frame(0)) == 5


def test_a_full_disk_ends_the_recording_with_a_message_and_a_whole_file(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    with pytest.raises(CopycarError, match="Free some disk space"), Recorder(tmp_path / "a.drive", SPEC) as recorder:
        recorder.append(step(0))
        wait_for_frames(tmp_path / "a.drive", 1)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
        for number in range(1, 10**7):
            recorder.append(step(number))
    assert len(read(tmp_path / "a.drive")) == 1
    assert os.listdir(tmp_path) == ["a.drive"]


RECORD_FOR_EVER = """
import itertools, sys
from made_up import SPEC, step
from copycar.recordings import Recorder
if sys.argv[2:]:
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
with Recorder(sys.argv[1], SPEC) as recorder:
    for number in itertools.count():
        recorder.append(step(number))
"""


def assert_whole(recording):
    assert recording.row.tolist() == list(range(len(recording)))
    assert number_of(recording.frame(len(recording) - 1)) == (len(recording) - 1) % 25


def test_a_killed_recorder_leaves_what_it_had_committed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", RECORD_FOR_EVER, tmp_path / "a.drive"], cwd=TESTS) as child:
        try:
            seen = len(wait_for_frames(tmp_path / "a.drive", 50))
        finally:
            child.kill()
    recording = read(tmp_path / "a.drive")
    assert len(recording) >= seen
    assert_whole(recording)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_write_that_fails_half_way_leaves_a_readable_file(tmp_path):
    command = [sys.executable, "-B", "-c", RECORD_FOR_EVER, tmp_path / "a.drive", "300000"]
    assert "has stopped" in subprocess.run(command, cwd=TESTS, capture_output=True, text=True, timeout=120).stderr
    assert_whole(read(tmp_path / "a.drive"))


def test_files_that_are_newer_cut_short_or_foreign_are_refused_by_name(tmp_path):
    path = record(tmp_path / "a.drive", map(step, range(100)))
    whole = path.read_bytes()
    for content, message in [
        (whole[: len(whole) // 8192 * 4096], "cut short"),
        (whole[:-100], "cut short"),
        (b"", "not a recording"),
        (b"hello" * 100, "not a recording"),
    ]:
        path.write_bytes(content)
        with pytest.raises(CopycarError, match=f"a.drive is .*{message}"):
            read(path)
    path.write_bytes(whole)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(CopycarError, match="format 2, from a newer copycar"):
        read(path)


def test_a_camera_sized_by_numpy_reads_back(tmp_path):
    spec = replace(SPEC, camera=Camera(*np.array([32, 24]), np.float32(20), bonnet_row=np.int64(20)))
    assert read(record(tmp_path / "a.drive", [step(0)], spec)).spec == spec


def test_the_first_format_still_reads():
    recording = read(TESTS / "samples" / "format-1.drive")
    assert recording.steer == pytest.approx([0, 0.04, 0.08, 0.12])
    assert recording.excluded.tolist() == [False, False, False, True]
    assert number_of(recording.frame(2)) == 2


def test_a_frame_folder_adds_to_what_is_there_in_order(tmp_path):
    for numbers in (range(5), range(5, 8)):
        with open_recorder(tmp_path / "run1", SPEC) as folder:
            assert isinstance(folder, FrameFolder)
            for number in numbers:
                folder.append(step(number))
    files = sorted((tmp_path / "run1").iterdir())
    assert [number_of(recorder_module.images.decode(file.read_bytes())) for file in files] == list(range(8))
    assert len(files[0].name) == len("2020_05_04_13_30_48_011.jpg")
