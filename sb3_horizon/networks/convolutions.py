"""Stacks of convolutions, in the layout and the precision that run fastest."""

from typing import Any

import torch as th
from torch import nn

from sb3_horizon.backends.images import channels_last
from sb3_horizon.backends.precision import is_mixed_precision

PLAIN_LAYERS = {nn.Conv2d, nn.ReLU, nn.MaxPool2d, nn.AvgPool2d}
MIN_LARGE_PIXELS = 50_000  # in a batch. Below this, another type or layout costs what it saves.


class Convolutions(nn.Sequential):
    """Layers that end in ``Flatten``, so that no one else sees their layout or their type."""

    is_exact = True  # whether they stay in float32 under mixed precision

    def forward(self, images: th.Tensor) -> th.Tensor:
        if not self.is_exact and is_mixed_precision() and images.numel() >= MIN_LARGE_PIXELS:
            with th.autocast(images.device.type, th.bfloat16, cache_enabled=False):
                return super().forward(channels_last(images.bfloat16())).float()
        return super().forward(channels_last(images) if th.is_grad_enabled() else images)


def convert_convolutions(module: nn.Module) -> None:
    """Change the class of each plain stack of convolutions in a module, such as that of SB3's ``NatureCNN``."""
    stacks: list[Any] = [stack for stack in module.modules() if type(stack) is nn.Sequential and len(stack) > 1]
    for stack in stacks:
        first, *others, last = map(type, stack)
        if first is nn.Conv2d and last is nn.Flatten and PLAIN_LAYERS.issuperset(others):
            stack.__class__ = Convolutions
