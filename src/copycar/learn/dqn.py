"""Deep Q-learning from pixels: double, duelling and n-step, with a high replay ratio between episodes."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from copycar import images
from copycar.core import Action, Command, Driver, Frame, Observation, Spec
from copycar.learn.dqn_memory import Batch, Memory
from copycar.learn.dqn_recipes import Recipe
from copycar.learn.export import WholeFrame
from copycar.learn.nets import Glance
from copycar.learn.optimiser import Optimiser
from copycar.learn.policy import Policy
from copycar.model import ModelInfo, PacedCruise

ADVANTAGE_SCALE = 0.3  # an action changes less than the state does
GUIDANCE = 0.15  # what it is first taken to cost, in failures, to differ from the guide by the table's hardest turn
MARGIN, MARGIN_WEIGHT = 0.1, 0.2  # the same for a teacher, and how much that counts beside the Bellman error
LOYALTY = 0.05  # holds the steering to the guide's, so that it takes evidence and not mere noise to depart from it
PIXEL_NOISE = 0.5
WEIGHT_DECAY = 0.01


class QNetwork(Policy):
    """Q(s, a) = V(s) + A(s, a) over a table of steering and pace.

    A is a parabola in the steering plus a slope in the pace, so what is learnt of one action holds for its neighbours.
    When `guided`, the policy's own net and heads are a trained model's and stay as they are: Q starts highest at that
    model's steering, and learns from its features where to differ.
    """

    table: Tensor

    def __init__(
        self,
        net: str,
        commands: bool = False,
        actions: Sequence[float] = (),
        *,
        table: Sequence[Sequence[float]],
        guided: bool = False,
    ) -> None:
        super().__init__(net, commands, actions)
        self.guided = guided
        self.register_buffer("table", torch.tensor(table, dtype=torch.float32), persistent=False)
        self.hardest_turn = max(abs(steer) for steer, _ in table)
        features, hidden = self.heads.in_features, list[nn.Module]()
        if guided:
            self.requires_grad_(False)
            features, hidden = 64, [nn.LayerNorm(features), nn.Linear(features, 64), nn.LayerNorm(64), nn.ReLU(True)]
        last = nn.Linear(features, 4)
        last.weight.data *= 0.01 if guided else 0.1
        last.bias.data.zero_()
        self.critic = nn.Sequential(*hidden, last)
        self.eval()  # batch norm and dropout would give the actor, the learner and the target three different nets

    @property
    def discrete(self) -> bool:
        return True

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "table": self.table.tolist(), "guided": self.guided}

    def terms(self, steer: Tensor, steer_squared: Tensor, pace: Tensor) -> Tensor:
        """Actions x 4. Q is their product with a state's `coefficients`."""
        turn, sharpness = steer / self.hardest_turn, steer_squared / self.hardest_turn**2
        advantage = ADVANTAGE_SCALE * torch.stack([turn, sharpness - 0.5, 3 * (pace - 0.85)], dim=1)
        return torch.cat([torch.ones_like(advantage[:, :1]), advantage], dim=1)

    def coefficients(self, features: Tensor, command: Tensor | None) -> Tensor:
        """States x 4."""
        learnt = self.critic(features)
        if not self.guided:
            return learnt
        # -GUIDANCE * (turn - guide)^2, multiplied out.
        guide = (self._guide(features, command) / self.hardest_turn).clamp(-1, 1)
        one, scaled = torch.ones_like(guide), 1 / ADVANTAGE_SCALE
        return learnt + GUIDANCE * torch.stack([-0.5 - guide**2, 2 * scaled * guide, -scaled * one, 0 * one], dim=1)

    def values(self, coefficients: Tensor) -> Tensor:
        """States x the table's actions."""
        steer, pace = self.table.unbind(1)
        return coefficients @ self.terms(steer, steer**2, pace).T

    def outputs(self, image: Tensor, command: Tensor | None) -> dict[str, Tensor]:
        best = self.table[self.values(self.coefficients(self.net(image), command)).argmax(1)]
        return {"steer": best[:, 0], "pace": best[:, 1]}

    def _guide(self, features: Tensor, command: Tensor | None) -> Tensor:
        chosen = self.of_command(self.heads(features).unflatten(1, (len(Command) if self.commands else 1, -1)), command)
        return chosen.softmax(1) @ self.actions if len(self.actions) else chosen[:, 0]


class DQN:
    def __init__(self, q: QNetwork, info: ModelInfo, recipe: Recipe, seed: int, updates: int = 0) -> None:
        self.q, self.info, self.recipe, self.updates = q, info, recipe, updates
        self.target = copy.deepcopy(q)
        self._whole_frame = WholeFrame(q, info)
        self.memory = Memory(recipe, self.view, q.net.size)
        pairs = zip(q.parameters(), self.target.parameters(), strict=True)
        self._learnt = [(online, target) for online, target in pairs if online.requires_grad]
        online = [parameter for parameter, _ in self._learnt]
        self._optimiser = Optimiser(online, muon=False, weight_decay=WEIGHT_DECAY, bfloat16=False)
        self._rng = np.random.default_rng([seed, updates])

    def view(self, frame: Frame) -> Tensor:
        camera = self.info.spec.camera
        return self._whole_frame.view(torch.tensor(images.resize(frame, (camera.width, camera.height)))[None])

    @torch.no_grad()
    def greedy(self, observation: Observation) -> tuple[float, float]:
        """Steering and pace."""
        best = self.q.outputs(self.view(observation.image), torch.tensor([int(observation.command)]))
        return float(best["steer"]), float(best["pace"])

    def update(self) -> None:
        q, target = self.q, self.target
        # Noise would only confuse a net that was trained without it.
        batch = self.memory.sample(self._rng, PIXEL_NOISE if isinstance(q.net, Glance) and not q.guided else 0.0)

        with torch.no_grad():
            features = q.net(batch.later_image)
            best = q.values(q.coefficients(features, batch.later_command)).argmax(1, keepdim=True)
            features = features if q.guided else target.net(batch.later_image)
            later = target.values(target.coefficients(features, batch.later_command)).gather(1, best)[:, 0]
            y = batch.reward + batch.discount * later.clamp(*self.memory.value_range())

        features = q.net(batch.image)
        coefficients = q.coefficients(features, batch.command)
        taken = (coefficients * q.terms(batch.steer, batch.steer_squared, batch.pace)).sum(1)
        loss = (taken - y).square().mean() + MARGIN_WEIGHT * self._margin_loss(coefficients, batch)
        if q.guided:
            loss += LOYALTY * q.critic(features)[:, 1:3].square().sum(1).mean()

        loss.backward()
        self._optimiser.step(self.recipe.learning_rate)
        with torch.no_grad():
            for online, following in self._learnt:
                following.lerp_(online, self.recipe.tau)
        self.updates += 1

    def _margin_loss(self, coefficients: Tensor, batch: Batch) -> Tensor | float:
        """Where someone steered, their action must be the best by a margin, as in DQfD."""
        taught = batch.label.isfinite()
        if not taught.any():
            return 0.0
        steering = self.q.table[:, 0].unique()
        values = coefficients[taught] @ self.q.terms(steering, steering**2, torch.ones_like(steering)).T
        error = ((steering - batch.label[taught, None]) / self.q.hardest_turn).square()
        least, nearest = error.min(1, keepdim=True)
        excess = (values + MARGIN * (error - least)).amax(1) - values.gather(1, nearest)[:, 0]
        return excess.sum() / len(taught)


class Explorer(Driver):
    """Epsilon-greedy, holding each action for a step."""

    def __init__(self, dqn: DQN, epsilon: float, rng: np.random.Generator, speed: float | None = None) -> None:
        self.dqn, self.epsilon, self.speed, self._rng = dqn, epsilon, speed, rng
        self.steer, self.pace = 0.0, 1.0

    def reset(self, spec: Spec) -> None:
        self._cruise = PacedCruise(spec, self.speed)
        self._hold_s, self._chosen_at = self.dqn.recipe.step_s - 0.5 / spec.rate_hz, -math.inf

    def act(self, observation: Observation) -> Action:
        if observation.resumed or not 0 <= observation.time - self._chosen_at < self._hold_s:
            self._chosen_at, table = observation.time, self.dqn.q.table.tolist()
            exploring = self._rng.random() < self.epsilon
            self.steer, self.pace = table[self._rng.integers(len(table))] if exploring else self.dqn.greedy(observation)
        return self._cruise.action(observation, self.steer, self.pace)
