"""What training starts from, and how firmly it then pushes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from copycar.core import CopycarError
from copycar.files import StrPath
from copycar.learn import base, waypoints
from copycar.learn.augment import Augmenter, Batch
from copycar.learn.export import policy_settings
from copycar.learn.fit import predict
from copycar.learn.geometry import View
from copycar.learn.hardware import Hardware
from copycar.learn.policy import Policy
from copycar.learn.recipes import Augmentation, Recipe
from copycar.model import BASE, SCRATCH, Model

PROBE_SAMPLES = 1024
FAMILIAR, FOREIGN = 0.35, 0.6  # shares of the data's steering that the start does not foresee
SAMPLES_SHARE = (0.45, 0.85)  # of what learning from scratch takes, for familiar and for foreign data


@dataclass(frozen=True)
class Start:
    name: str  # BASE, SCRATCH or a file's
    net: str
    model: Model | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # of the model's policy

    @classmethod
    def choose(cls, start_from: StrPath | None, net: str | None, recipe: Recipe) -> Start:
        if start_from is None or str(start_from) in (BASE, SCRATCH):
            net = net or recipe.net
            name = str(start_from or (BASE if recipe.from_base and net.lower() == base.NET else SCRATCH))
            if name == BASE and net.lower() != base.NET:
                raise CopycarError(f"The base is a {base.NET} net, so {net} cannot start from it. Leave out --from.")
            return cls(name, net)
        model = Model(start_from)
        return cls(model.path.name, model.net_to_train(net), model, policy_settings(model))

    def augmentation(self, recipe: Recipe) -> Augmentation:
        """A net from scratch has to make up the other roads that the base has seen."""
        limits, times = recipe.augmentation, recipe.scratch_reshaping if self.name == SCRATCH else 1.0
        if (self.name, self.net.lower()) != (SCRATCH, base.NET):
            limits = replace(limits, colour_mixes=0.0, tone_curves=0.0)
        return replace(limits, bend=times * limits.bend, stretch=times * limits.stretch)

    def fitted_to(
        self, policy: Policy, view: View, augmenter: Augmenter, recipe: Recipe, brevity: float, hardware: Hardware
    ) -> tuple[Policy, Recipe, float]:
        """The policy to train, the recipe to train it by, and the share of the usual samples that it needs.

        A start that already fits the data is only nudged, and so keeps what it knew of other roads. One that does not
        is trained as hard as from scratch, so the user's own line always wins. Little data cuts the run to
        `brevity` of its length, and the nudge then takes longer steps to get as far.
        """
        if self.name == SCRATCH:
            return policy, recipe, 1.0
        lesson, choices = augmenter.sample(PROBE_SAMPLES, np.random.default_rng(0)), [policy]
        if self.model is None:
            actions = policy.actions.tolist()
            choices = [base.base_policy(view, policy.commands, actions, line) for line in range(waypoints.LINES)]
        surprises = [_surprise(each, lesson, hardware) for each in choices]
        # On a road without lanes the two lines tie, and then the lane is the better habit to keep.
        best = int(surprises[-1] < 0.9 * surprises[0]) * (len(choices) - 1)
        if recipe.gentlest_rate is None or policy.discrete:  # a nudge cannot move the thresholds between actions
            return choices[best], recipe, 1.0
        firmness = float(np.interp(surprises[best], (FAMILIAR, FOREIGN), (0, 1)))
        rate = (recipe.gentlest_rate / brevity) ** (1 - firmness) * recipe.learning_rate**firmness
        gentler = replace(recipe, learning_rate=rate, weight_decay=recipe.weight_decay * firmness)
        return choices[best], gentler, brevity * float(np.interp(firmness, (0, 1), SAMPLES_SHARE))


def _surprise(policy: Policy, lesson: Batch, hardware: Hardware) -> float:
    guessed = predict(policy.to(hardware.device), lesson.images, lesson.command, hardware)
    return float(np.mean((guessed - lesson.steer) ** 2) / (lesson.steer.var() + 1e-9))
