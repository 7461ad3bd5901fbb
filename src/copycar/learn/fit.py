"""The one training loop for cloning."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from copycar.core import Progress
from copycar.learn import labels
from copycar.learn.augment import Augmenter, Batch
from copycar.learn.hardware import Hardware
from copycar.learn.nets import Custom
from copycar.learn.optimiser import Optimiser
from copycar.learn.policy import Policy
from copycar.learn.recipes import Recipe

WARM_UP = 0.1
LARGE_ERROR = 0.15
CHECKS = 8  # of the held-out error during a run, so that Ctrl-C has a best to keep


@dataclass(frozen=True)
class Fitted:
    samples: int
    seconds: float
    interrupted: bool


def steering_loss(policy: Policy, robust: bool, outputs: Tensor, batch: Batch) -> Tensor:
    steer = torch.from_numpy(batch.steer).to(outputs.device)
    if policy.discrete:
        wanted = policy.action_for(steer)[:, None].expand(-1, outputs.shape[1])
        losses = nn.functional.cross_entropy(outputs.transpose(1, 2), wanted, reduction="none")
    else:
        misses = (outputs[:, :, 0] - steer[:, None]).abs()
        losses = (
            misses.square()
            if not robust
            else torch.where(misses < LARGE_ERROR, misses.square(), LARGE_ERROR * (2 * misses - LARGE_ERROR))
        )
    if not policy.commands:
        return losses.mean()
    weights = torch.from_numpy(labels.head_weights(batch.command)).to(outputs.device)
    return ((losses * weights).sum(1) / weights.sum(1)).mean()


@torch.no_grad()
def predict(
    policy: Policy, images: NDArray[np.uint8], commands: NDArray[np.integer], hardware: Hardware
) -> NDArray[np.float32]:
    policy.eval()
    pieces = []
    for start in range(0, len(images), 128):
        command = torch.from_numpy(commands[start : start + 128]).long().to(hardware.device)
        with hardware.autocast():
            pieces.append(policy.outputs(hardware.planes(images[start : start + 128]), command)["steer"].cpu())
    policy.train()
    return torch.cat(pieces).numpy()


def fit(
    policy: Policy,
    augmenter: Augmenter,
    loss: Callable[[Tensor, Batch], Tensor],
    steps: int,
    recipe: Recipe,
    hardware: Hardware,
    seed: int,
    held_out_error: Callable[[], float],
    progress: Progress,
) -> Fitted:
    """Leaves the policy with its last weights, since held-out error judges driving poorly; after Ctrl-C, its best.

    Under torchrun, each process takes its share of every batch.
    """
    policy.to(hardware.device).train()
    if not isinstance(policy.net, Custom):
        policy.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    shared = nn.parallel.DistributedDataParallel(policy, broadcast_buffers=False) if hardware.ranks > 1 else policy
    peak = min(recipe.learning_rate, policy.net.fastest_rate)
    optimiser = Optimiser(policy.parameters(), recipe.one_cycle, recipe.weight_decay, hardware.bfloat16)
    size, on_gpu = max(2, recipe.batch // hardware.ranks), hardware.device.type != "cpu"
    size -= size % augmenter.in_a_row
    best_error, best_weights = math.inf, None
    done, began = 0, time.perf_counter()
    try:
        for batch in augmenter.batches(size, steps, (seed, hardware.rank), torch.get_num_threads(), ahead=on_gpu):
            with hardware.autocast():
                outputs = shared(hardware.planes(batch.images))
            loss(outputs, batch).backward()
            share = (done + 0.5) / steps
            optimiser.step(peak * min(share / WARM_UP, (1 - share) / (1 - WARM_UP)) if recipe.one_cycle else peak)
            done += 1
            if done % max(50, steps // CHECKS) == 0 and (error := held_out_error()) < best_error:
                best_error, best_weights = error, copy.deepcopy(policy.state_dict())
            progress("training", done / steps)
    except KeyboardInterrupt:
        if done == 0:
            raise
        if best_weights is not None and not held_out_error() < best_error:
            policy.load_state_dict(best_weights)
    return Fitted(done * size * hardware.ranks, time.perf_counter() - began, interrupted=done < steps)
