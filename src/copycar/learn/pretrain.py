"""Pretraining the base driver on random worlds."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from copycar.core import Command, CopycarError, Progress, no_progress
from copycar.evaluate.farm import farm
from copycar.files import StrPath, atomic, check_output
from copycar.learn import labels, waypoints, worlds
from copycar.learn.augment import Augmenter, Batch, Floats, Warp
from copycar.learn.base import road_reader
from copycar.learn.examples import Examples
from copycar.learn.fit import fit
from copycar.learn.hardware import Hardware
from copycar.learn.recipes import Augmentation, Recipe

RECIPE = Recipe(
    augmentation=Augmentation(
        lightness=(0.35, 1.45),
        saturation=(0.0, 1.7),
        tint=0.13,
        shadows=0.6,
        fog=0.15,
        roll_rad=0.05,
        shift=(0.0, 0.06),
        yaw_rad=0.09,  # and no warp to the side, which it would learn to read in place of the road
        stretch=0.1,
    ),
    batch=256,
    learning_rate=6e-3,
    weight_decay=0.05,
    one_cycle=True,
)
WORLDS, SAMPLES = 3000, 9_000_000
HELD_OUT_WORLDS = 50  # one in so many
STEADINESS = 0.5  # more makes the wheel steadier still, but slow to turn


class WaypointAugmenter(Augmenter):
    in_a_row = 2

    def __init__(self, examples: Examples, limits: Augmentation, weights: Floats) -> None:
        super().__init__(examples, limits, weights)
        self._places = np.array([waypoints.places(view) for view in examples.views])

    def label(self, frame: NDArray[np.intp], camera: NDArray[np.int64], warp: Warp, shift_x: Floats) -> Floats:
        distances, edges = self._places[self.examples.view[frame]].transpose(1, 0, 2)
        moved = warp.yaw[:, None] * distances / edges
        return self.examples.steer[frame] * warp.stretch[:, None, None, None] - moved[:, None, None]


def render_examples(numbers: range, size: tuple[int, int], workers: int | None, progress: Progress) -> Examples:
    pad, each = RECIPE.augmentation.spare_rows(size[0]), worlds.FRAMES_A_WORLD
    stored = np.zeros((len(numbers) * each, size[0] + 2 * pad, size[1], 3), np.uint8)
    views, wanted = {}, {}
    for index, (view, frames, ways) in farm(partial(worlds.photograph, size=size, pad=pad), numbers, workers=workers):
        views[index], stored[index * each : (index + 1) * each], wanted[index] = view, frames, ways
        progress("rendering", len(views) / len(numbers))
    order, world = sorted(views), np.arange(len(stored)) // each
    slots = np.column_stack([np.arange(len(stored)), np.full((len(stored), 2), -1)])
    part = np.where((world + 1) % HELD_OUT_WORLDS, labels.TRAIN, labels.VALIDATION).astype(np.int8)
    steer, command = np.concatenate([wanted[index] for index in order]), np.zeros(len(stored), np.int8)
    return Examples([views[index] for index in order], stored, pad, slots, world, steer, command, part)


def waypoint_loss(outputs: Tensor, batch: Batch) -> Tensor:
    wanted = torch.from_numpy(batch.steer).to(outputs.device).view(len(outputs), len(Command), -1)
    # Two views of one frame should miss alike. How far they differ is what shakes the wheel from frame to frame.
    misses = outputs - wanted
    wobble = (misses[::2] - misses[1::2]).abs().mean()
    # Not squared: where a crest or a junction leaves two ways likely, the mean of them is off the road.
    return nn.functional.smooth_l1_loss(outputs, wanted, beta=0.05) + STEADINESS * wobble


def pretrain(
    output: StrPath, world_count: int = WORLDS, samples: int = SAMPLES, seed: int = 0, progress: Progress = no_progress
) -> float | None:
    """Writes the base's weights. Returns the error on held-out worlds, in half-widths of the picture."""
    check_output(output, ".safetensors")
    hardware = Hardware.best()
    if not hardware.ranks <= world_count <= worlds.MOST_WORLDS or samples < 1:
        raise CopycarError(f"Give {hardware.ranks} to {worlds.MOST_WORLDS:,} worlds, and at least one sample.")
    torch.manual_seed(seed)
    policy = road_reader()
    numbers = range(hardware.rank, world_count, hardware.ranks)
    examples = render_examples(numbers, policy.net.size, torch.get_num_threads(), progress)
    held_out = np.flatnonzero(examples.part == labels.VALIDATION)[:4096]

    @torch.no_grad()
    def error() -> float:
        if not len(held_out):
            return math.nan
        with hardware.autocast():
            outputs = policy.eval()(hardware.planes(examples.inputs(held_out))).cpu().numpy()
        policy.train()
        return float(np.abs(outputs - examples.steer[held_out].reshape(outputs.shape)).mean())

    augmenter = WaypointAugmenter(examples, RECIPE.augmentation, (examples.part == labels.TRAIN).astype(float))
    steps = math.ceil(samples / RECIPE.batch)
    if fit(policy, augmenter, waypoint_loss, steps, RECIPE, hardware, seed, error, progress).interrupted:
        raise KeyboardInterrupt  # half-trained weights must not replace whole ones
    if hardware.rank == 0:
        weights = {key: value.cpu().contiguous() for key, value in policy.state_dict().items()}
        with atomic(output) as scratch:
            safetensors.torch.save_file(weights, scratch)
    return error() if len(held_out) else None
