"""Where a Q-learner comes from, and how it is kept."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import safetensors.torch
import torch

from copycar import user_code
from copycar.core import CopycarError, Spec
from copycar.files import StrPath, atomic
from copycar.formats import check_format, parsing
from copycar.learn import base
from copycar.learn.dqn import DQN, QNetwork
from copycar.learn.dqn_recipes import Recipe
from copycar.learn.export import load_weights, policy_settings
from copycar.learn.geometry import Geometry, View
from copycar.learn.hardware import one_thread
from copycar.learn.nets import Glance
from copycar.model import BASE, SCRATCH, Model, ModelInfo

FORMAT = 1


def begin(spec: Spec, recipe: Recipe, start: str, seed: int, speed: float | None, weights: StrPath | None) -> DQN:
    """From `scratch`, the `base` or a model file."""
    torch.manual_seed(seed)
    table = [(steer, pace) for steer in recipe.steering_for(spec, speed) for pace in recipe.paces]
    geometry = Geometry.of(spec, speed)
    if start == SCRATCH:
        q = QNetwork(recipe.net, table=table)
        q.net.load_pretrained(None if weights is None else Path(weights))
        return DQN(q, ModelInfo(spec, recipe.net, _crop_rows(geometry, recipe)), recipe, seed)
    if start == BASE:
        q = QNetwork(base.NET, commands=True, table=table, guided=True)
        q.load_state_dict(base.base_policy(View.of(geometry)).state_dict(), strict=False)
        return DQN(q, ModelInfo(spec, base.NET, geometry.crop_rows), recipe, seed)

    model = Model(start)
    model.check_camera(spec.camera.width, spec.camera.height)
    if user_code.names_code(model.info.net):
        raise CopycarError(f"{start} holds a net of your own, which reinforce will not load. Start from another model.")
    settings = policy_settings(model)
    reinforced = "table" in settings
    q = QNetwork(**settings) if reinforced else QNetwork(**settings, table=table, guided=True)  # type: ignore[arg-type]
    load_weights(q, model)
    top, bottom = (round(row * spec.camera.height / model.info.spec.camera.height) for row in model.info.crop_rows)
    return DQN(q, ModelInfo(spec, model.info.net, (top, bottom)), recipe, seed)


def _crop_rows(geometry: Geometry, recipe: Recipe) -> tuple[int, int]:
    """From just under the horizon, for a few episodes are not enough to learn that the scenery means nothing."""
    if recipe.whole_frame:
        return 0, geometry.height
    return max(0, round(geometry.horizon_row + 0.035 * geometry.height)), geometry.crop_rows[1]


def save(dqn: DQN, path: Path) -> None:
    about = {"format": FORMAT, "policy": dqn.q.settings(), "crop_rows": dqn.info.crop_rows, "updates": dqn.updates}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(dqn.q.state_dict(), {"about": json.dumps(about)}))


def resume(path: Path, spec: Spec, recipe: Recipe, seed: int) -> DQN:
    remedy = "Delete it, and the recordings beside it are learnt again."
    with parsing(path, remedy, safetensors.SafetensorError, RuntimeError):
        with safetensors.safe_open(path, "pt") as stored:
            about = json.loads(stored.metadata()["about"])
        check_format(about.get("format", FORMAT), FORMAT, path, "weights")
        if user_code.names_code(net := about["policy"]["net"]) and net != recipe.net:
            raise ValueError("it names a net of someone's own")
        q = QNetwork(**about["policy"])
        q.load_state_dict(safetensors.torch.load(path.read_bytes()))
        return DQN(q, ModelInfo(spec, net, tuple(about["crop_rows"])), recipe, seed, int(about["updates"]))


def fitting_threads(dqn: DQN) -> AbstractContextManager[None]:
    """Waking a second thread costs more than the smallest net does."""
    return one_thread() if isinstance(dqn.q.net, Glance) else nullcontext()
