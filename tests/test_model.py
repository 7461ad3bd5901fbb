"""The model file as users meet it."""

import json
import pickle
from pathlib import Path

import onnx
import pytest
from drawn_roads import drawn_recording, road
from made_up import SPEC, frame
from tiny_model import write_tiny_model

import copycar
from copycar import CopycarError, Model

FORMAT_1 = Path(__file__).parent / "samples" / "format-1.onnx"


def test_a_format_1_file_drives_and_trains_on(tmp_path):
    model = Model(FORMAT_1)
    assert model(road(bend=0.3)) > 0.15 > -0.15 > model(road(bend=-0.3))
    assert model.info.spec.camera.width == 160 and model.activations(road())[0].shape == (8, 6, 12)
    result = copycar.train(drawn_recording(tmp_path / "laps.drive"), tmp_path / "on.onnx", start_from=FORMAT_1, steps=1)
    assert result.error < 0.5 * result.constant_error


@pytest.mark.parametrize("operator", ["Relu", "FromTheFuture"])
def test_a_newer_file_is_refused_by_name(tmp_path, operator):
    model = onnx.load(write_tiny_model(tmp_path / "new.onnx"))
    model.metadata_props[0].value = json.dumps({"format": 2, "spec": None})
    model.graph.node[3].op_type = operator
    onnx.save(model, tmp_path / "new.onnx")
    with pytest.raises(CopycarError, match=r"new\.onnx has model format 2"):
        Model(tmp_path / "new.onnx")


def test_a_file_cut_short_at_any_byte_is_refused_by_name(tmp_path):
    whole = write_tiny_model(tmp_path / "tiny.onnx", SPEC).read_bytes()
    for length in range(len(whole)):
        with pytest.raises(CopycarError, match=r"cut\.onnx .* cut short"):
            Model("cut.onnx", content=whole[:length])


def test_a_model_travels_by_its_content(tmp_path):
    model = Model(write_tiny_model(tmp_path / "tiny.onnx", SPEC, bias=0.25), speed=3)
    (tmp_path / "tiny.onnx").unlink()
    sent = pickle.loads(pickle.dumps(model))
    assert (sent(frame(1)), sent.speed, sent.path) == (pytest.approx(0.25), 3, model.path)


@pytest.mark.parametrize("name", [FORMAT_1.parent, FORMAT_1.with_suffix(".drive"), "udacity"])
def test_swapped_arguments_are_not_told_to_train_over_their_data(name):
    with pytest.raises(CopycarError, match="comes first"):
        Model(name)


def test_a_keras_file_is_pointed_to_a_wrapper():
    with pytest.raises(CopycarError, match=r"(?s)Keras.*copycar\.drive"):
        Model("model.h5")
