"""Stacks of convolutions, in the layout and the precision that run fastest."""

from typing import Any

import torch as th
from torch import nn

from sb3_horizon.networks.precision import Rounding
from sb3_horizon.networks.shortcuts import Layers

PLAIN_LAYERS = {nn.Conv2d, nn.ReLU, nn.MaxPool2d, nn.AvgPool2d}
MIN_LARGE_PIXELS = 50_000  # in a batch. Below this, another type or layout costs what it saves.
MAX_STACKED_CHANNELS = 8


def is_stack(images: th.Tensor) -> bool:
    """Whether this is a batch of images with few enough channels to gain by having them last in memory."""
    return images.dim() == 4 and images.shape[1] <= MAX_STACKED_CHANNELS


class Convolutions(Layers):
    """Layers that end in ``Flatten``, so that no one else sees their layout or their type."""

    rounding: Rounding | None = None

    def rounds(self, images: th.Tensor) -> bool:
        return self.rounding is not None and self.rounding.on and images.numel() >= MIN_LARGE_PIXELS

    def forward(self, images: th.Tensor) -> th.Tensor:
        if self.rounds(images):
            with th.autocast(images.device.type, th.bfloat16):
                return super().forward(images).float()
        if th.is_grad_enabled() and is_stack(images) and images.stride(1) != 1:
            # The first layer's gradient takes a quarter of the time with the channels last.
            images = th.stack(images.unbind(1), dim=-1).permute(0, 3, 1, 2)
        return super().forward(images)


def convert_convolutions(module: nn.Module) -> None:
    """Change the class of each plain stack of convolutions in a module, such as that of SB3's ``NatureCNN``."""
    stacks: list[Any] = [stack for stack in module.modules() if type(stack) is nn.Sequential and len(stack) > 1]
    for stack in stacks:
        first, *others, last = map(type, stack)
        if first is nn.Conv2d and last is nn.Flatten and PLAIN_LAYERS.issuperset(others):
            stack.__class__ = Convolutions
