"""Each file that we parse, with something in it changed. It gives a sound result or a CopycarError that names it."""

import json
import os
import shutil
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import SPEC, frame, log_line, step, tub_folder, tub_record, udacity_folder
from tiny_model import write_tiny_model

from copycar import CopycarError, Model
from copycar.recordings import Edit, Recorder, add_edit, read, read_steps
from copycar.recordings.convert import convert
from copycar.sim.names import parse
from copycar.sim.track_file import read_track
from copycar.trials.journal import Journal
from copycar.vehicles.car.config import read_config, write_config
from copycar.vehicles.car.myconfig import read_myconfig

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 60)))

SAMPLES = Path(__file__).parent / "samples"
PIECES = [*",;\t \"'=#[]{}():.-\n\r\0\\/", "0", "1", "1e999", "1e-320", "nan", "9" * 5000, "[" * 3000, "é", "²", "null"]
SCALARS = st.sampled_from([None, True, -1, 0, 0.5, 2**63, 10**400, 1e300, -1e-300, "", "1", "../a.drive"]) | st.floats()
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.just({})


@st.composite
def changed_bytes(draw, content):
    """Pieces put in, taken out or moved, and perhaps the end cut off."""
    for _ in range(draw(st.integers(1, 3))):
        at, source = (draw(st.integers(0, 10**6)) * 7919 % (len(content) + 1) for _ in range(2))
        piece = st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=2) | st.just(content[source:][:40])
        content = content[:at] + draw(piece) + content[at + draw(st.sampled_from([0, 1, 1, 4, 30, 10**6])) :]
    return content


@st.composite
def changed_json(draw, value):
    """One value, at any depth, replaced or removed."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 9)) == 9:
        return draw(VALUES)
    value, key = value.copy(), draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if draw(st.integers(0, 9)) == 9:
        del value[key]
    else:
        value[key] = draw(changed_json(value[key]))
    return value


def changed(content):
    with suppress(ValueError):
        first, _, rest = content.strip().partition(b"\n")
        retyped = changed_json(json.loads(first)).map(lambda value: json.dumps(value).encode() + b"\n" + rest)
        return retyped | changed_bytes(content)
    return changed_bytes(content)


@contextmanager
def holding(path, content):
    """The file with other content, for as long as the block, which may fail only by naming the file or its folder."""
    before = path.read_bytes()
    path.write_bytes(content)
    try:
        yield
    except CopycarError as error:
        assert path.name in str(error) or path.parent.name in str(error)
    finally:
        path.write_bytes(before)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("fuzz")
    udacity_folder(home / "log", map(log_line, range(12)))
    shutil.copytree(SAMPLES / "cases" / "udacity-decimal-commas", home / "commas")
    shutil.copytree(SAMPLES / "cases" / "tub-v1", home / "old")
    (home / "old" / "exclude.json").write_text("[2, 10]")
    tub_folder(home / "tub", map(tub_record, range(12)))
    shutil.copy(SAMPLES / "format-1.edits", home / "tub" / "copycar.edits")
    shutil.copy(SAMPLES / "format-1.copycar.json", home / "tub" / "copycar.json")
    (home / "tub" / "images" / "1_cam_image_array_.jpg").write_bytes(cv2.imencode(".png", frame(1))[1].tobytes())
    with Recorder(home / "own" / "a.drive", SPEC) as recorder:
        for number in range(12):
            recorder.append(step(number))
    add_edit(home / "own", Edit("exclude", 1, 2))
    return home


def assert_sound(recording):
    assert np.isfinite(recording.time).all() and 0 < recording.spec.rate_hz < 1e7
    assert not (np.abs([recording.steer, recording.applied, recording.throttle]) > 1).any()
    assert not np.isinf(recording.speed).any() and np.isin(recording.command, range(4)).all()
    for index in range(min(2, len(recording))):
        if (image := recording.frame(index, size=(8, 6))) is None:
            assert recording.image_fault(recording.row[index])
        else:
            assert image.shape == (6, 8, 3)


@pytest.mark.parametrize(
    "name",
    [
        "log/driving_log.csv",
        "commas/driving_log.csv",
        "tub/catalog_0.catalog",
        "tub/manifest.json",
        "tub/copycar.edits",
        "tub/copycar.json",
        "tub/images/0_cam_image_array_.jpg",
        "tub/images/1_cam_image_array_.jpg",
        "old/record_3.json",
        "old/exclude.json",
    ],
)
@fuzz
@given(data=st.data())
def test_a_file_of_a_log_or_a_tub(home, name, data):
    with holding(home / name, data.draw(changed((home / name).read_bytes()))):
        assert_sound(read(home / name.partition("/")[0]))


@fuzz
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-600, 120), st.integers(0, 255)), min_size=1, max_size=4))
def test_bytes_of_our_own_file(home, changes):
    content = bytearray((path := home / "own" / "a.drive").read_bytes())
    for page, offset, byte in changes:  # a page's header is at its start, and its rows at its end
        content[(4096 * page + offset) % len(content)] = byte
    with holding(path, content):
        assert_sound(read(path))
        list(read_steps(path))


@fuzz
@given(data=st.data())
def test_values_in_our_own_file(home, tmp_path_factory, data):
    table = data.draw(st.sampled_from(["steps", "steps", "about", "edits", "images"]))
    with holding(path := home / "own" / "a.drive", path.read_bytes()):
        with closing(sqlite3.connect(path)) as db, suppress(sqlite3.Error, OverflowError), db:
            db.execute("PRAGMA synchronous = OFF")
            column = data.draw(st.sampled_from([row[1] for row in db.execute(f"PRAGMA table_info({table})")][:13]))
            value = json.dumps(data.draw(changed_json(SPEC.to_dict()))) if table == "about" else data.draw(SCALARS)
            db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = 1", [value])
        assert_sound(read(path))
        to = data.draw(st.sampled_from(["udacity", "tub", "copycar"]))
        convert(path, copy := tmp_path_factory.mktemp("copy") / "own", to)
        assert_sound(read(copy))


def test_our_own_file_cut_short_anywhere_is_refused_by_name(home):
    whole = (path := home / "own" / "a.drive").read_bytes()
    for length in sorted({*range(120), *range(0, len(whole), 256), *range(4095, len(whole), 4096)}):
        with holding(path, whole[:length]), pytest.raises(CopycarError, match=r"a\.drive .*cut short"):
            read(path)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("model") / "tiny.onnx", SPEC).read_bytes()


@fuzz
@given(data=st.data())
def test_a_models_metadata(tiny, data):
    graph = onnx.load_from_string(tiny)
    entry = data.draw(st.sampled_from([0, 0, 0, 1]).map(graph.metadata_props.__getitem__))
    entry.value = data.draw(changed(entry.value.encode())).decode(errors="replace")
    try:
        model = Model("odd.onnx", content=graph.SerializeToString())
        model.reset(model.info.spec)
        assert model.act(step(3).observation).steer == pytest.approx(0, abs=1e-5)
        model.activations(frame(3))
    except CopycarError as error:
        assert "odd.onnx" in str(error)


def read_and_save_car(path):
    write_config(config := read_config(path), path)
    assert read_config(path) == config


def read_and_save_journal(path):
    journal = Journal(path.parent, {"vehicle": "sim:paper", "recipe": "default", "seed": 0, "start": None})
    assert all(Path(attempt.file).parent == Path() and attempt.seconds + 1 for attempt in journal.attempts)
    assert journal.episodes_to_solve is None
    journal.open_attempt(test=True)


MYCONFIG = b"""IMAGE_W = 160\nCAMERA_TYPE = 'PICAM'\nJOYSTICK_MAX_THROTTLE = 0.3\nDRIVE_TRAIN_TYPE = None
PWM_STEERING_THROTTLE = {'PWM_STEERING_PIN': 'PCA9685.1:40.1', 'STEERING_LEFT_PWM': 460, 'PWM_STEERING_SCALE': 1.0}"""
READERS = {
    "a.track": ((SAMPLES / "format-1.track").read_bytes(), read_track),
    "car.toml": ((SAMPLES / "car-1.toml").read_bytes(), read_and_save_car),
    "myconfig.py": (MYCONFIG, read_myconfig),
    "journal.json": ((SAMPLES / "format-1.journal.json").read_bytes(), read_and_save_journal),
}


@pytest.mark.parametrize("name", READERS)
@fuzz
@given(data=st.data())
def test_a_file_of_settings(home, name, data):
    sample, reader = READERS[name]
    (path := home / name).write_bytes(sample)
    with holding(path, data.draw(changed(sample))):
        reader(path)


@fuzz
@given(changed_bytes(b"paper,weather=fog,laps=2,width=64,reverse,part=test,mph=0.5"))
def test_a_simulators_name(name):
    with suppress(CopycarError):
        track, chosen = parse(os.fsdecode(name) if os.name == "posix" else name.decode(errors="replace"))
        assert track.length_m > 0 and chosen.laps > 0


def test_two_runs_do_not_share_a_journal(tmp_path):
    first, second = (Journal(tmp_path, {"seed": 0}) for _ in range(2))
    first.open_attempt(test=False)
    with pytest.raises(CopycarError, match="Another run is using"):
        second.open_attempt(test=False)
    first.save()
