"""Replay memory: recordings and the judge's verdicts, as the transitions that Q-learning draws."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from copycar.core import End, Frame
from copycar.learn.dqn_recipes import Recipe
from copycar.learn.labels import MIRRORED_COMMAND
from copycar.recordings.recording import Recording

STANDING_M_S = 0.02
MOST_FAVOUR = 10  # times as often as another frame that a labelled one is drawn, or a lone tap would fill half a batch
SHIFT = 0.04  # of the width
Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Verdict:
    """How an episode ended, and how long before its last frame that really happened."""

    end: End | None = None
    late_s: float = 0.0


@dataclass(frozen=True)
class Transitions:
    """One starts at every frame. Those of a recording overlap, so the action is an average over the step's frames."""

    frame: NDArray[np.int64]
    steer: Floats
    steer_squared: Floats
    pace: Floats
    reward: Floats  # discounted over the n steps
    discount: Floats  # of the value at `later`; 0 where the episode ended first
    later: NDArray[np.int64]
    label: Floats  # a teacher's steering, or NaN

    def columns(self) -> list[NDArray[np.generic]]:
        return [getattr(self, field.name) for field in fields(self)]


def transitions(
    recording: Recording, verdict: Verdict, recipe: Recipe, paces: Floats, usable: NDArray[np.bool_]
) -> Transitions:
    """A pause, a gap and a time-out are no outcomes: a transition that would cross one is left out."""
    count, period = len(recording), 1 / recording.spec.rate_hz
    unbroken = (np.diff(recording.episode) == 0) & usable[1:] & usable[:-1]
    stretch = np.concatenate([[0], np.cumsum(~unbroken)])
    clock = np.concatenate([[0], np.cumsum(np.where(unbroken, np.diff(recording.time), period))])
    frame = np.arange(count)
    after = np.maximum(np.searchsorted(clock, clock + recipe.step_s - period / 2), frame + 1)

    def over_step(values: Floats) -> Floats:
        sums, stop = np.concatenate([[0], np.cumsum(np.nan_to_num(values))]), np.minimum(after, count)
        return (sums[stop] - sums[frame]) / (stop - frame)

    outcome = verdict.end in (End.FAILED, End.FINISHED)
    ended_at = max(0.0, clock[-1] + period - verdict.late_s) if outcome else np.inf
    # The frames after a failure show what being lost looks like, so they fail too. Those after a finish teach nothing.
    ends = clock + recipe.step_s > ended_at - period / 2
    after_frame = np.minimum(after, count - 1)
    whole = usable & (ends | ((after < count) & (stretch[after_frame] == stretch)))
    if verdict.end is End.FINISHED:
        whole &= clock < ended_at
    seconds = np.minimum(clock + recipe.step_s, ended_at).tolist()
    step_reward = np.array([recipe.earned(verdict.end if e else None, s) for e, s in zip(ends, seconds, strict=True)])
    pace = over_step(paces)
    step_discount = np.where(ends, 0.0, recipe.gamma ** (pace if recipe.by_distance else 1.0))

    reward, discount, later = step_reward, step_discount, after_frame
    for _ in range(recipe.n_step - 1):
        goes_on = whole[later]
        reward = reward + goes_on * discount * step_reward[later]
        discount = discount * np.where(goes_on, step_discount[later], 1.0)
        later = np.where(goes_on, after_frame[later], later)

    steer = _steering(recording)
    label = np.where(clock < ended_at - (verdict.end is End.FAILED) * recipe.step_s, recording.steer, np.nan)
    columns = frame, over_step(steer), over_step(steer**2), pace, reward / recipe.value_scale, discount, later, label
    return Transitions(*(column[whole] for column in columns))  # type: ignore[arg-type]


def _steering(recording: Recording) -> Floats:
    return np.where(np.isfinite(recording.applied), recording.applied, recording.steer)


def _paces(recording: Recording, chosen: Sequence[float | None], cruise: float | None, recipe: Recipe) -> Floats:
    """The learner's own choice where it drove. Elsewhere the measured speed tells, or else the car was cruising."""
    paces = np.nan_to_num(recording.speed / (cruise or np.nan), nan=1.0)
    own = np.array([chosen[row] if row < len(chosen) else None for row in recording.row], float)
    return np.where(np.isfinite(own), own, paces).clip(min(recipe.paces), max(recipe.paces))


@dataclass(frozen=True)
class Batch:
    image: Tensor
    command: Tensor
    steer: Tensor
    steer_squared: Tensor
    pace: Tensor
    reward: Tensor
    discount: Tensor
    later_image: Tensor
    later_command: Tensor
    label: Tensor


@dataclass(frozen=True)
class _Kept:
    images: Tensor  # as the net sees them, in bytes
    commands: NDArray[np.int8]
    transitions: Transitions


class Memory:
    """`view` turns a camera's frame into what the net sees, whose rows and columns are `size`."""

    def __init__(self, recipe: Recipe, view: Callable[[Frame], Tensor], size: tuple[int, int]) -> None:
        self.recipe, self._view, self._size = recipe, view, size
        self._kept: dict[str, _Kept] = {}
        self._all: _Kept | None = None

    def __len__(self) -> int:
        return sum(len(kept.transitions.frame) for kept in self._kept.values())

    def remember(
        self, recording: Recording, verdict: Verdict, cruise: float | None, paces: Sequence[float | None] = ()
    ) -> None:
        """A recording that is given again, with another verdict, takes its own place."""
        images = torch.zeros(len(recording), 3, *self._size, dtype=torch.uint8)

        def keep(index: int, frame: Frame) -> None:
            images[index] = self._view(frame)[0].round().byte()

        parked = (recording.throttle <= 0) & ~(np.abs(recording.speed) > STANDING_M_S)
        usable = recording.each_frame(keep) & np.isfinite(_steering(recording)) & ~recording.excluded & ~parked
        found = transitions(recording, verdict, self.recipe, _paces(recording, paces, cruise, self.recipe), usable)
        self._kept[str(recording.path)], self._all = _Kept(images, recording.command, found), None

    def value_range(self) -> tuple[float, float]:
        """No way of driving can be worth more than the best transition repeated for ever, or less than the worst."""
        known = self._joined().transitions
        for_ever = known.reward / (1 - known.discount)
        return float(for_ever.min()), float(for_ever.max())

    def sample(self, rng: np.random.Generator, noise: float) -> Batch:
        """Mirrored with their actions, and shifted a little. `noise` is a share of each picture's contrast."""
        kept, count = self._joined(), self.recipe.batch
        drawn = np.searchsorted(self._cumulative, rng.random(count)).clip(max=len(self._cumulative) - 1)
        some = Transitions(*(column[drawn] for column in kept.transitions.columns()))  # type: ignore[arg-type]
        mirrored = self.recipe.mirror & (rng.random(count) < 0.5)
        sign, width = np.where(mirrored, -1, 1), self._size[1]
        middle = (width - 1) / 2
        # A shift is a turn of the car, which is what steering causes, so both ends of a transition get the same one.
        source = middle + sign[:, None] * (np.arange(width) - middle) + rng.uniform(-1, 1, (count, 1)) * SHIFT * width
        blend = _floats(1 - np.abs(source.clip(0, width - 1)[:, None] - np.arange(width)[:, None])).clamp(min=0)

        def seen(frames: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
            images, commands = kept.images[torch.from_numpy(frames)].float(), kept.commands[frames]
            commands = np.where(mirrored, MIRRORED_COMMAND[commands], commands)
            return (images.flatten(1, 2) @ blend).view_as(images), torch.from_numpy(commands).long()

        image, command = seen(some.frame)
        if noise:
            grain = torch.from_numpy(rng.standard_normal(image.shape, np.float32))
            image += noise * image.std(dim=(1, 2, 3), keepdim=True) * grain
        steer, steer_squared, pace = map(_floats, (sign * some.steer, some.steer_squared, some.pace))
        reward, discount, label = map(_floats, (some.reward, some.discount, sign * some.label))
        return Batch(image, command, steer, steer_squared, pace, reward, discount, *seen(some.later), label)

    def _joined(self) -> _Kept:
        if self._all is None:
            parts, first, moved = list(self._kept.values()), 0, []
            for part in parts:
                own = part.transitions
                moved.append(replace(own, frame=own.frame + first, later=own.later + first).columns())
                first += len(part.images)
            joined = Transitions(*map(np.concatenate, zip(*moved, strict=True)))
            commands = np.concatenate([part.commands for part in parts])
            self._all = _Kept(torch.cat([part.images for part in parts]), commands, joined)
            # Demonstrations and take-overs make up half of each batch.
            taught = np.isfinite(joined.label)
            favour = min(MOST_FAVOUR, (~taught).sum() / max(1, taught.sum())) or 1.0
            weights = np.where(taught, favour, 1.0)
            self._cumulative = np.cumsum(weights) / weights.sum()
        return self._all


def _floats(values: Floats) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))
