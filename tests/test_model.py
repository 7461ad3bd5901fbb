"""The model file as users meet it."""

import json
from pathlib import Path

import onnx
import pytest
from drawn_roads import drawn_recording, road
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


def test_a_newer_file_is_refused_by_name(tmp_path):
    model = onnx.load(write_tiny_model(tmp_path / "new.onnx"))
    model.metadata_props[0].value = json.dumps({"format": 2})
    onnx.save(model, tmp_path / "new.onnx")
    with pytest.raises(CopycarError, match=r"new\.onnx has model format 2"):
        Model(tmp_path / "new.onnx")


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_file_cut_short_is_refused_by_name(tmp_path, share):
    whole = FORMAT_1.read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(CopycarError, match=r"cut\.onnx .* cut short"):
        Model(tmp_path / "cut.onnx")


def test_a_keras_file_is_pointed_to_a_wrapper():
    with pytest.raises(CopycarError, match=r"(?s)Keras.*copycar\.drive"):
        Model("model.h5")
