"""A policy to a model file, and back."""

from __future__ import annotations

import base64
import copy
import io
import json
import warnings

import numpy as np
import onnx
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from copycar.core import Command, CopycarError
from copycar.files import StrPath, atomic
from copycar.formats import parsing
from copycar.learn.policy import Policy
from copycar.model import ACTIVATIONS_KEY, INFO_KEY, REMEDY, WEIGHTS_KEY, Model, ModelInfo

POLICY_KEY = "copycar.policy"
TOLERANCE = 1e-3


class WholeFrame(nn.Module):
    """The policy behind its crop and resize, as the file holds it."""

    def __init__(self, policy: Policy, info: ModelInfo) -> None:
        super().__init__()
        self.policy, self.crop_rows, self.width = policy, info.crop_rows, info.spec.camera.width

    def view(self, image: Tensor) -> Tensor:
        """N x H x W x 3 of uint8, to what the net sees."""
        (top, bottom), (rows, columns) = self.crop_rows, self.policy.net.size
        pool = max(1, round((bottom - top) / rows)), max(1, self.width // columns)
        # Picking whole rows and averaging them is many times quicker than a general resize.
        picked = np.linspace(top, bottom, 2 * rows * pool[0] + 1)[1::2].astype(int)
        planes = image.index_select(1, torch.from_numpy(picked)).permute(0, 3, 1, 2).float()
        if pool != (1, 1):
            planes = nn.functional.avg_pool2d(planes, pool)
        if self.width // pool[1] != columns:
            planes = nn.functional.interpolate(planes, (rows, columns), mode="bilinear")
        return planes

    def forward(self, image: Tensor, command: Tensor | None = None) -> tuple[Tensor, ...]:
        return tuple(self.policy.outputs(self.view(image), command).values())


def export(policy: Policy, info: ModelInfo, path: StrPath, frames: NDArray[np.uint8]) -> None:
    """Writes the file whole, and only if ONNX Runtime steers as torch does on these real frames."""
    policy = copy.deepcopy(policy).cpu().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    whole = WholeFrame(policy, info).eval()
    commands = np.arange(len(frames)) % len(Command)
    inputs = {"image": torch.from_numpy(frames)} | ({"command": torch.from_numpy(commands)} if policy.commands else {})
    with torch.no_grad():
        expected = policy.outputs(whole.view(inputs["image"]), inputs.get("command"))
    graph = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            whole,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(expected),
            dynamic_axes={name: {0: "N"} for name in [*inputs, *expected]},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    metadata = {
        INFO_KEY: info.to_json(),
        POLICY_KEY: json.dumps(policy.settings()),
        # The graph has batch norm folded away, so training on needs the weights as they were.
        WEIGHTS_KEY: base64.b64encode(safetensors.torch.save(policy.state_dict())).decode(),
        ACTIVATIONS_KEY: base64.b64encode(_activation_outputs(model).SerializeToString()).decode(),
    }
    onnx.helper.set_model_props(model, metadata)
    with atomic(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
        gap = np.abs(Model(scratch).predict(frames, commands) - expected["steer"].numpy())
        # Rounding may tip a tie between two discrete actions.
        if not np.mean(gap <= TOLERANCE) >= (0.9 if policy.discrete else 1.0):
            raise CopycarError(
                f"ONNX Runtime and torch disagree by {gap.max():.3g} on the same frames, so nothing was written. "
                f"The net {policy.net_name} must give the same finite result each time it runs in eval mode."
            )


def _activation_outputs(model: onnx.ModelProto) -> onnx.ModelProto:
    """A fragment that, joined to the model, also outputs each convolution's rectified result."""
    convolved = {node.output[0] for node in model.graph.node if node.op_type in {"Conv", "BatchNormalization"}}
    rectifiers = {"Relu", "Elu", "Clip", "LeakyRelu", "Tanh"}
    names = [node.output[0] for node in model.graph.node if node.op_type in rectifiers and node.input[0] in convolved]
    return onnx.ModelProto(graph=onnx.GraphProto(output=[onnx.ValueInfoProto(name=name) for name in names]))


def policy_settings(model: Model) -> dict[str, object]:
    if WEIGHTS_KEY not in model.metadata:
        raise CopycarError(f"{model.path} holds no weights to train on from. Train from scratch instead.")
    with parsing(model.path, REMEDY):
        settings = dict(json.loads(model.metadata[POLICY_KEY]))
        return settings | {"commands": bool(settings["commands"]), "actions": [*map(float, settings["actions"])]}


def load_weights(policy: Policy, model: Model) -> None:
    """All of the net, and the heads too where they are of the same kind."""
    with parsing(model.path, REMEDY, safetensors.SafetensorError):
        stored = safetensors.torch.load(base64.b64decode(model.metadata[WEIGHTS_KEY]))
    own = policy.state_dict()
    if policy.commands and not policy_settings(model)["commands"]:  # each new head starts as the one there was
        stored |= {key: torch.cat([stored[key]] * len(Command)) for key in stored if key.startswith("heads.")}
    fitting = {key: value for key, value in stored.items() if key in own and own[key].shape == value.shape}
    if any(key.startswith("net.") and key not in fitting for key in own):
        raise CopycarError(f"{model.path} holds a {model.info.net} net, whose weights do not fit {policy.net_name}.")
    policy.load_state_dict(fitting, strict=False)
