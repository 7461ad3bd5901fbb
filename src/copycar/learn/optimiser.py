"""Muon for weight matrices and Adam for the rest: Muon gets further in the few steps that we can afford."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

MOMENTUM = 0.9
# Each step of this quintic pushes every singular value towards 1 (Keller Jordan's coefficients).
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4
ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


def _orthogonal(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


def _as_matrix(tensor: Tensor) -> Tensor:
    """A view in the order of memory, so that a channels-last filter is not copied."""
    order = sorted(range(1, tensor.ndim), key=lambda axis: -tensor.stride()[axis])
    return tensor.permute(0, *order).view(len(tensor), -1)


class Optimiser:
    """Without `muon`, plain AdamW."""

    def __init__(self, parameters: Iterable[nn.Parameter], muon: bool, weight_decay: float, bfloat16: bool) -> None:
        learnt = [parameter for parameter in parameters if parameter.requires_grad]
        self._matrices = [p for p in learnt if muon and p.ndim > 1 and min(len(p), p[0].numel()) >= 16]
        rest = [p for p in learnt if not any(p is matrix for matrix in self._matrices)]
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        # Torch's optimiser classes import its compiler, which takes a second. Their function does not.
        self._adam = [(p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device)) for p in rest]
        self._adam_decay = 0.0 if muon else weight_decay
        self._decay, self._kind = weight_decay, torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Applies the gradients, then clears them."""
        if moved := [(p, p.grad, *state) for p, *state in self._adam if p.grad is not None]:
            weights, gradients, means, squares, steps = map(list, zip(*moved, strict=True))
            adamw(weights, gradients, means, squares, [], steps, lr=rate, weight_decay=self._adam_decay, **ADAM)
            for weight in weights:
                weight.grad = None
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            if matrix.grad is None:
                continue
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            update = _orthogonal(_as_matrix(momentum.lerp(matrix.grad, 1 - MOMENTUM)).to(self._kind))
            # Scaled to the size of Adam's steps, so that one learning rate serves both.
            _as_matrix(matrix).mul_(1 - rate * self._decay).add_(update, alpha=-rate * 0.2 * max(update.shape) ** 0.5)
            matrix.grad = None
