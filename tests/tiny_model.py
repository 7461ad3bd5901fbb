"""A real model file, written without training: it steers towards the brighter half of the frame."""

import base64

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from copycar.core import UDACITY
from copycar.model import ACTIVATIONS_KEY, INFO_KEY, ModelInfo


def write_tiny_model(path, spec=UDACITY, gain=1.0, bias=0.0):
    """steer = gain * (right half's brightness - left half's) / 255 + bias"""
    height, width = spec.camera.height, spec.camera.width
    sides = np.sign(np.arange(width) - (width - 1) / 2) * 2 * gain / 255 / width
    constants = {"grey": np.full((1, 3, 1, 1), 1 / 3), "sides": sides, "bias": bias, "low": -1, "high": 1}
    nodes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "grey"], ["mixed"]),
        helper.make_node("Relu", ["mixed"], ["bright"]),
        helper.make_node("ReduceMean", ["bright"], ["columns"], axes=[1, 2], keepdims=0),
        helper.make_node("MatMul", ["columns", "sides"], ["pull"]),
        helper.make_node("Add", ["pull", "bias"], ["raw"]),
        helper.make_node("Clip", ["raw", "low", "high"], ["steer"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, ["N", height, width, 3])],
        [helper.make_tensor_value_info("steer", TensorProto.FLOAT, ["N"])],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    probe = onnx.ModelProto(graph=onnx.GraphProto(output=[onnx.ValueInfoProto(name="bright")]))
    info = ModelInfo(spec, "tiny", (0, height))
    helper.set_model_props(
        model, {INFO_KEY: info.to_json(), ACTIVATIONS_KEY: base64.b64encode(probe.SerializeToString()).decode()}
    )
    onnx.save(model, path)
    return path
