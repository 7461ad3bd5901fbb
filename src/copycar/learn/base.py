"""The base driver: a net that learnt roads in our simulator, made into a policy for the camera and car at hand."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.torch
import torch
from torch import nn

from copycar.core import Command, Spec
from copycar.files import StrPath, atomic, check_output
from copycar.learn import waypoints
from copycar.learn.export import export
from copycar.learn.geometry import Geometry, View, survey
from copycar.learn.policy import TURN_FROM, Policy
from copycar.model import BASE, ModelInfo
from copycar.recordings.recording import Recording

WEIGHTS = Path(__file__).with_name("base.safetensors")
NET = "quick"


def road_reader() -> Policy:
    """Untrained. For each command it gives the waypoints of each line."""
    policy = Policy(NET, commands=True)
    policy.heads = nn.Linear(policy.heads.in_features, len(Command) * waypoints.LINES * len(waypoints.BELOW_HORIZON))
    return policy


@torch.no_grad()
def base_policy(
    view: View, commands: bool = True, actions: Sequence[float] = (), line: int = waypoints.OWN_LANE
) -> Policy:
    """With discrete actions, each one's score is its closeness to the base's steering."""
    reader, policy = road_reader(), Policy(NET, commands, actions)
    reader.load_state_dict(safetensors.torch.load_file(WEIGHTS))
    policy.net = reader.net
    pursuit = torch.from_numpy(waypoints.pursuit(view)).float()
    heads = torch.cat([reader.heads.weight, reader.heads.bias[:, None]], 1)
    lines = heads.view(len(Command), waypoints.LINES, len(pursuit), -1)[: len(Command) if commands else 1]
    steering = pursuit @ lines[:, line]
    if policy.discrete:
        steps = policy.actions / policy.actions.abs().max()
        steering = 4 / TURN_FROM * steps[:, None] * steering[:, None] / policy.actions.abs().max()
        steering[..., -1] -= 4 * steps**2
    policy.heads.weight.copy_(steering.flatten(0, -2)[:, :-1])
    policy.heads.bias.copy_(steering.flatten(0, -2)[:, -1])
    return policy


def save_base(target: Spec | Recording, output: StrPath) -> Path:
    """Writes the base as an ordinary model file for a vehicle, or for the one that made a recording."""
    check_output(output, ".onnx")
    with atomic(output) as scratch:
        shutil.copyfile(scratch_base(target), scratch)
    return Path(output)


def scratch_base(target: Spec | Recording) -> Path:
    """A file that lasts as long as this process, and serves every vehicle of the same make."""
    spec, geometry = (
        (target, Geometry.of(target)) if isinstance(target, Spec) else (target.spec, survey(target).geometry)
    )
    return Path(_exported(replace(spec, name=spec.name.partition(":")[0]), View.of(geometry)).name, "base.onnx")


@cache
def _exported(spec: Spec, view: View) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory()
    frames = np.random.default_rng(0).integers(0, 256, (8, spec.camera.height, spec.camera.width, 3), np.uint8)
    export(
        base_policy(view),
        ModelInfo(spec, NET, view.crop_rows, {"recipe": BASE}),
        Path(folder.name, "base.onnx"),
        frames,
    )
    return folder
