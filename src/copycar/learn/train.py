"""From recordings to a model file."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from copycar.core import CopycarError, Progress, no_progress
from copycar.files import StrPath, check_output
from copycar.learn import labels
from copycar.learn.augment import Augmenter
from copycar.learn.examples import Examples, Source, Stated, prepare
from copycar.learn.export import export, load_weights
from copycar.learn.fit import fit, predict, steering_loss
from copycar.learn.hardware import Hardware
from copycar.learn.policy import Policy
from copycar.learn.recipes import RECIPES, Recipe, recipe_from
from copycar.learn.start import Start
from copycar.model import ModelInfo
from copycar.recordings import read_all
from copycar.recordings.recording import Recording

Data = StrPath | Recording
MOST_HELD_OUT = 2000  # frames scored; more would only take longer
COMMANDED_SHARE = 0.4  # of each batch, however few frames carry a command
PASSES, WARM_PASSES = 400, 30  # over each image at most: from random weights, and from a start that can drive
FEWEST_SAMPLES = 12_000
BEND_FRAMES = 10
TURN_SIZES = [0.05, 0.1, 0.2, 0.35, 0.6]


@dataclass(frozen=True)
class TrainResult:
    path: Path
    frames: int
    error: float  # mean squared, against the mended steering of the held-out stretches
    constant_error: float  # of always steering the training frames' mean
    test_error: float | None  # where the recipe keeps a test part too
    confusion: list[list[int]] | None  # for discrete actions: the driver's by row, the model's by column
    commands: bool
    sources: list[Source]
    samples_per_second: float
    hardware: str
    interrupted: bool


def train(
    data: Data | Sequence[Data],
    output: StrPath,
    *,
    net: str | None = None,
    recipe: str | Recipe = "default",
    start_from: StrPath | None = None,
    seed: int = 0,
    steps: int | None = None,
    discrete: bool = False,
    weights: StrPath | None = None,
    stated: Stated = Stated(),  # noqa: B008 (frozen)
    must_learn: bool = True,
    progress: Progress = no_progress,
) -> TrainResult:
    """Learns to steer as the recordings' drivers did, and writes the model to `output`.

    A model that does no better than a constant is an error, and is not written, unless `must_learn` is off.
    """
    check_output(output, ".onnx")
    if seed < 0 or (steps is not None and steps < 1):
        raise CopycarError("The seed must be 0 or more, and the steps 1 or more.")
    plan = recipe_from(RECIPES, recipe)
    start = Start.choose(start_from, net, plan)
    plan = replace(plan, net=start.net, discrete=discrete or plan.discrete or bool(start.settings.get("actions")))
    recordings = read_all(data)
    if (known := start.model) and all(each.spec.camera == known.info.spec.camera for each in recordings):
        stated = replace(stated, crop_rows=stated.crop_rows or known.info.crop_rows)

    torch.manual_seed(seed)
    commands = bool(start.settings.get("commands")) or any(r.command[r.labelled].any() for r in recordings)
    policy = Policy(plan.net, commands, _actions(recordings) if plan.discrete else ())
    if start.model:
        load_weights(policy, start.model)
    else:
        policy.net.load_pretrained(None if weights is None else Path(weights))
    examples, sources = prepare(recordings, plan, policy.net.size, stated, progress)
    main = sources[int(np.bincount(examples.view).argmax())]
    learning = examples.part == labels.TRAIN
    if must_learn and np.ptp(examples.steer) == 0:
        raise CopycarError(f"The steering is {examples.steer[0]:g} in every frame, so there is nothing to learn.")

    hardware = Hardware.best()
    held_out, tested = (_frames_in(examples, part) for part in (labels.VALIDATION, labels.TEST))
    held_out = held_out if len(held_out) else _frames_in(examples, labels.TRAIN)

    def guesses(frames: NDArray[np.intp]) -> NDArray[np.float32]:
        return predict(policy, examples.inputs(frames), examples.command[frames], hardware)

    def error_on(frames: NDArray[np.intp]) -> float:
        return float(np.mean((guesses(frames) - examples.steer[frames]) ** 2))

    augmenter = Augmenter(examples, start.augmentation(plan), _draw_weights(examples, plan, policy))
    images = int((examples.slots[learning] >= 0).sum())
    warm_samples = math.inf if steps or plan.samples or plan.epochs else max(WARM_PASSES * images, FEWEST_SAMPLES)
    brevity = min(1.0, warm_samples / policy.net.samples)
    policy, plan, share = start.fitted_to(policy, main.view, augmenter, plan, brevity, hardware)
    steps = steps or math.ceil(_samples(plan, policy, images, share) / plan.batch)
    loss = partial(steering_loss, policy, plan.robust)
    fitted = fit(policy, augmenter, loss, steps, plan, hardware, seed, lambda: error_on(held_out), progress)

    error = error_on(held_out)
    constant_error = float(np.mean((examples.steer[held_out] - examples.steer[learning].mean()) ** 2))
    if must_learn and not _learnt(guesses(held_out), examples.steer[held_out], constant_error):
        advice = (
            "Let it train for longer." if fitted.interrupted else "`copycar inspect` looks for the cause in the data."
        )
        raise CopycarError(
            f"The model learnt nothing, so it was not written: on held-out stretches its error is {error:.4f}, and a "
            f"constant's is {constant_error:.4f}. {advice}"
        )
    made = {
        "recipe": recipe if isinstance(recipe, str) else "custom",
        "seed": seed,
        "from": start.name,
        "data": [source.recording.place.name for source in sources],
        "frames": len(examples.steer),
        "samples": fitted.samples,
        "error": error,
        "constant_error": constant_error,
    }
    if hardware.rank == 0:
        info = ModelInfo(main.recording.spec, plan.net, main.view.crop_rows, made)
        export(policy, info, output, main.recording.some_frames(16))
    judged = tested if len(tested) else held_out
    return TrainResult(
        Path(output),
        len(examples.steer),
        error,
        constant_error,
        error_on(tested) if len(tested) else None,
        _confusion(examples.steer[judged], guesses(judged), policy) if policy.discrete else None,
        commands,
        sources,
        fitted.samples / fitted.seconds,
        str(hardware),
        fitted.interrupted,
    )


def _actions(recordings: list[Recording]) -> tuple[float, float, float]:
    """Left, straight and right, as hard as the driver's hardest turns: full lock, for a car driven by keys."""
    turns = np.abs(np.concatenate([recording.steer[recording.labelled] for recording in recordings]))
    size = float(np.quantile(turns[turns > 0.02], 0.99)) if (turns > 0.02).any() else 1.0
    return -size, 0.0, size


def _classes(steer: NDArray[np.float32], policy: Policy) -> NDArray[np.int64]:
    return policy.action_for(torch.from_numpy(steer)).numpy()


def _frames_in(examples: Examples, part: int) -> NDArray[np.intp]:
    frames = np.flatnonzero(examples.part == part)
    return frames[:: 1 + len(frames) // MOST_HELD_OUT]


def _samples(plan: Recipe, policy: Policy, images: int, share: float) -> float:
    """`share` is under 1 for a start that has less to learn than random weights."""
    if plan.epochs:
        return plan.epochs * images * (2 if plan.augmentation.mirror else 1)
    # A handful of frames is learnt sooner, and junctions take longer.
    enough = min(policy.net.samples, PASSES * images) if share == 1 else policy.net.samples
    return share * (plan.samples or enough * (1.5 if policy.commands else 1))


def _draw_weights(examples: Examples, plan: Recipe, policy: Policy) -> NDArray[np.float64]:
    if policy.discrete:
        weights = labels.rarity(_classes(examples.steer, policy), 1.0)
    else:
        # By the bend, not the frame: favouring the peak of each tap would teach the net to oversteer.
        bend = labels.smooth(examples.steer, examples.view, BEND_FRAMES)
        weights = labels.rarity(np.digitize(np.abs(bend), TURN_SIZES), plan.hard_turns)
    weights *= examples.part == labels.TRAIN
    # Each command gets its part of the share, or going straight on, which is rare and needs no turn, would be drowned.
    totals = np.bincount(examples.command, weights)
    least = totals[0] * COMMANDED_SHARE / (1 - COMMANDED_SHARE) / max(1, np.count_nonzero(totals[1:]))
    return weights * np.maximum(1, least / np.maximum(totals, 1e-12))[examples.command]


def _learnt(guessed: NDArray[np.float32], wanted: NDArray[np.float32], constant_error: float) -> bool:
    """A model that corrects more firmly than its teacher can lose on squared error, yet it turns when they turn."""
    if np.mean((guessed - wanted) ** 2) < 0.9 * constant_error:
        return True
    return bool(guessed.std() > 0.2 * wanted.std() > 0 and np.corrcoef(guessed, wanted)[0, 1] > 0.4)


def _confusion(wanted: NDArray[np.float32], guessed: NDArray[np.float32], policy: Policy) -> list[list[int]]:
    count = len(policy.actions)
    cells = _classes(wanted, policy) * count + _classes(guessed, policy)
    return np.bincount(cells, minlength=count * count).reshape(count, count).tolist()
