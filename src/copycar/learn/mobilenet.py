"""MobileNetV2, laid out so that timm's ImageNet weights load into it without timm, which needs torchvision."""

from __future__ import annotations

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from copycar.core import CopycarError
from copycar.learn.nets import Net

HUB_NAME = "timm/mobilenetv2_100.ra_in1k"
STAGES = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)  # width, blocks, stride
FROZEN_STAGES = 4  # edges and textures carry over from ImageNet as they are, and cost the most to train


class Depthwise(nn.Conv2d):
    def __init__(self, channels: int, stride: int) -> None:
        super().__init__(channels, channels, 3, stride, 1, groups=channels, bias=False)

    def forward(self, given: Tensor) -> Tensor:
        if self.stride == (1, 1) or not given.requires_grad:
            return super().forward(given)
        # On a CPU, this one layer's gradient in bfloat16 would take as long as all the others' together.
        with torch.autocast(given.device.type, enabled=False):
            return super().forward(given.float()).to(given.dtype)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, first: bool) -> None:
        super().__init__()
        wide = inputs if first else 6 * inputs
        self.adds = stride == 1 and inputs == outputs
        convolutions = {
            "conv_pw": nn.Conv2d(inputs, wide, 1, bias=False),
            "conv_dw": Depthwise(wide, stride),
            "conv_pwl": nn.Conv2d(wide, outputs, 1, bias=False),
        }
        if first:
            convolutions = {"conv_dw": convolutions["conv_dw"], "conv_pw": convolutions["conv_pwl"]}
        for number, (name, convolution) in enumerate(convolutions.items(), 1):
            self.add_module(name, convolution)
            self.add_module(f"bn{number}", nn.BatchNorm2d(convolution.out_channels))
            if number < len(convolutions):
                self.add_module(f"act{number}", nn.ReLU6(True))

    def forward(self, given: Tensor) -> Tensor:
        result = given
        for layer in self.children():
            result = layer(result)
        return result + given if self.adds else result


class MobileNetV2(Net):
    size = (96, 128)
    samples = 40_000
    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = nn.Conv2d(3, 32, 3, 2, 1, bias=False), nn.BatchNorm2d(32)
        self.blocks, inputs = nn.Sequential(), 32
        for stage, (width, count, stride) in enumerate(STAGES):
            blocks = [
                Block(inputs, width, stride, stage == 0),
                *(Block(width, width, 1, False) for _ in range(count - 1)),
            ]
            self.blocks.append(nn.Sequential(*blocks))
            inputs = width
        # In place of ImageNet's pooling, which forgets where things are.
        self.top = nn.Sequential(
            nn.Conv2d(320, 64, 1), nn.ReLU(True), nn.Flatten(), nn.Linear(64 * 3 * 4, 128), nn.ReLU()
        )
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)
        for layer in self._frozen():
            layer.requires_grad_(False)

    def _frozen(self) -> list[nn.Module]:
        return [self.conv_stem, self.bn1, *list(self.blocks)[:FROZEN_STAGES]]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._frozen():
            layer.eval()
        return self

    def forward(self, image: Tensor) -> Tensor:
        stem = nn.functional.relu6(self.bn1(self.conv_stem((image - self.mean) / self.spread)), inplace=True)
        return self.top(self.blocks(stem))

    def load_pretrained(self, weights: Path | None) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            given = load_file(weights or hf_hub_download(HUB_NAME, "model.safetensors"))
            own = {key: value if key.startswith("top.") else given[key] for key, value in self.state_dict().items()}
            self.load_state_dict(own)
        except Exception as error:  # the network, the hub and the file each fail in their own way
            raise CopycarError(
                f"Could not get MobileNetV2's ImageNet weights from {weights or 'the Hugging Face hub'} "
                f"({type(error).__name__}). Download model.safetensors from https://huggingface.co/{HUB_NAME} "
                "and name it with --weights."
            ) from error
