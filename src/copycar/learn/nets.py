"""The nets. Each takes N x 3 x rows x columns of RGB from 0 to 255, and gives features for the policy's heads."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from copycar import user_code
from copycar.core import CopycarError


class Net(nn.Module):
    size: tuple[int, int]  # rows and columns that it expects
    samples: int  # that it needs to learn from by default
    fastest_rate = 1e-3  # the highest learning rate that it stands

    def load_pretrained(self, weights: Path | None) -> None:
        """For nets that do not start from random weights."""
        if weights is not None:
            raise CopycarError("--weights is for --net mobilenetv2. To go on from a copycar model, use --from.")


def _block(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


class Quick(Net):
    """Our default: wide for its depth and small at once, which is what a CPU does fastest."""

    size = (40, 80)
    samples = 240_000
    fastest_rate = 1e-2

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_block(3, 32, 4, 4, 0),
            *_block(32, 48, 3, 2, 1),
            *_block(48, 48, 3, 1, 1),
            *_block(48, 64, 3, 2, 1),
        )
        self.dense = nn.Sequential(
            nn.Flatten(), nn.Linear(64 * 3 * 5, 128), nn.ReLU(True), nn.Linear(128, 128), nn.ReLU(True)
        )

    def forward(self, image: Tensor) -> Tensor:
        # Each picture sets its own exposure, so the net cannot tell noon from dusk.
        pixels = image.permute(0, 2, 3, 1)
        standard = nn.functional.layer_norm(pixels, (*self.size, 3), eps=1.0).permute(0, 3, 1, 2)
        return self.dense(self.layers(standard))


class PilotNet(Net):
    """NVIDIA's, in YUV, with dropout after the convolutions and after the first dense layer."""

    size = (66, 200)
    samples = 120_000
    to_yuv: Tensor

    def __init__(self) -> None:
        super().__init__()
        yuv = torch.tensor([[0.299, 0.587, 0.114], [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]])
        self.register_buffer("to_yuv", yuv.T / 255, persistent=False)
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride in (
            (3, 24, 5, 2),
            (24, 36, 5, 2),
            (36, 48, 5, 2),
            (48, 64, 3, 1),
            (64, 64, 3, 1),
        ):
            layers += [nn.Conv2d(inputs, outputs, kernel, stride), nn.ELU(inplace=True)]
        layers += [nn.Flatten(), nn.Dropout(0.5), nn.Linear(1152, 100), nn.ELU(), nn.Dropout(0.5)]
        self.layers = nn.Sequential(*layers, nn.Linear(100, 50), nn.ELU(), nn.Linear(50, 10), nn.ELU())

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(((image.permute(0, 2, 3, 1) - 127.5) @ self.to_yuv).permute(0, 3, 1, 2))


class LeNet(Net):
    """As in Udacity's course, whose dense layers have no activation."""

    size = (65, 320)
    samples = 60_000

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 6, 5), nn.ReLU(True), nn.MaxPool2d(2)),
            *(nn.Conv2d(6, 6, 5), nn.ReLU(True), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(6 * 13 * 77, 120), nn.Linear(120, 84)),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(image / 255 - 0.5)


class Glance(Net):
    """For Q-learning: too small to learn a few hundred frames by heart, so it has to learn where the road is."""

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


class Custom(Net):
    """A user's module, which sees pixels from -0.5 to 0.5. A last layer with one output makes way for our heads."""

    def __init__(self, name: str) -> None:
        super().__init__()
        path, _, class_name = name.rpartition(":")
        remedy = (
            f"For --net, {path} must define a torch.nn.Module named {class_name} that needs no arguments and takes "
            "N x 3 x 66 x 200, or the rows and columns in its attribute `size`."
        )
        with user_code.running(path, remedy) as defined:
            self.module = defined[class_name]()
            rows, columns = getattr(self.module, "size", PilotNet.size)
            self.size, self.samples = (rows, columns), PilotNet.samples
            self.module.eval()(torch.zeros(2, 3, *self.size))
        linear = [(key, layer) for key, layer in self.module.named_modules() if key and isinstance(layer, nn.Linear)]
        if linear and linear[-1][1].out_features == 1:
            self.module.set_submodule(linear[-1][0], nn.Identity())

    def forward(self, image: Tensor) -> Tensor:
        # Contiguous, since people write `.view`, which fails on channels-last.
        return self.module((image / 255 - 0.5).contiguous()).reshape(image.shape[0], -1)


def build_net(name: str) -> Net:
    from copycar.learn.mobilenet import MobileNetV2

    nets = {"quick": Quick, "pilotnet": PilotNet, "lenet": LeNet, "mobilenetv2": MobileNetV2, "glance": Glance}
    if name.lower() in nets:
        return nets[name.lower()]()
    if user_code.names_code(name):
        return Custom(name)
    raise CopycarError(f"There is no net {name!r}. Choose from: {', '.join(nets)}, or your own as file.py:Class.")
