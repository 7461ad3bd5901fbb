"""A net with a head for each command, giving steering directly or a score for each discrete action."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from copycar.core import Command
from copycar.learn.nets import build_net

# Steering past this share of a turn counts as that turn. At a half, the nearest action, a car would drift to the
# road's edge before it turned at all; much under a quarter, it weaves.
TURN_FROM = 0.25


class Policy(nn.Module):
    actions: Tensor

    def __init__(self, net: str, commands: bool = False, actions: Sequence[float] = ()) -> None:
        """`actions` are the steering values to choose among; without any, steering is continuous."""
        super().__init__()
        self.net_name, self.commands = net, commands
        self.net = build_net(net)
        with torch.no_grad():
            features = self.net.eval()(torch.zeros(2, 3, *self.net.size)).shape[1]
        self.heads = nn.Linear(features, (len(Command) if commands else 1) * max(1, len(actions)))
        self.register_buffer("actions", torch.tensor(actions, dtype=torch.float32), persistent=False)
        self.train()

    @property
    def discrete(self) -> bool:
        return len(self.actions) > 0

    def action_for(self, steer: Tensor) -> Tensor:
        """The number of the discrete action that stands for each steering value."""
        return (steer[:, None] - 2 * TURN_FROM * self.actions.to(steer.device)).abs().argmin(1)

    def settings(self) -> dict[str, Any]:
        """The arguments that build this policy again."""
        return {"net": self.net_name, "commands": self.commands, "actions": self.actions.tolist()}

    def forward(self, image: Tensor) -> Tensor:
        """N x heads x outputs, from N x 3 x rows x columns of 0 to 255."""
        features = self.net(image)
        # The heads stay in float32: bfloat16 would round the steering to steps that a passenger could feel.
        with torch.autocast(image.device.type, enabled=False):
            return self.heads(features.float()).unflatten(1, (len(Command) if self.commands else 1, -1))

    def chosen(self, image: Tensor, command: Tensor | None) -> Tensor:
        """N x outputs, from the head of each frame's command."""
        return self.of_command(self(image), command)

    def of_command(self, every: Tensor, command: Tensor | None) -> Tensor:
        if not self.commands or command is None:
            return every[:, 0]
        return every.gather(1, command.clamp(0, len(Command) - 1).view(-1, 1, 1).expand(-1, 1, every.shape[2]))[:, 0]

    def outputs(self, image: Tensor, command: Tensor | None) -> dict[str, Tensor]:
        """What the model file gives, by name."""
        chosen = self.chosen(image, command)
        return {"steer": self.actions[chosen.argmax(1)] if self.discrete else chosen[:, 0].clamp(-1, 1)}
