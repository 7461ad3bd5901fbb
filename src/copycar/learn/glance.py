"""The net that Q-learning starts from scratch."""

from __future__ import annotations

from torch import Tensor, nn

from copycar.learn.nets import Net

NAME = "glance"


class Glance(Net):
    """Too small and short-sighted to learn a few hundred frames by heart, so it has to learn where the road is."""

    size = (12, 24)
    samples = 240_000
    fastest_rate = 1e-2

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 8, 2, 2), nn.ReLU(True), nn.Flatten()),
            *(nn.Linear(8 * 6 * 12, 64), nn.LayerNorm(64), nn.ReLU(True)),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(nn.functional.layer_norm(image, (3, *self.size), eps=1.0))
