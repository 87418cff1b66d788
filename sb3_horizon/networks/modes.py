"""Switching dropout and batch normalisation on for the trained steps alone."""

import torch as th
from torch import nn

from sb3_horizon.networks.convolutions import PLAIN_LAYERS, Convolutions
from sb3_horizon.networks.linear import Linear
from sb3_horizon.networks.noisy import NoisyLinear
from sb3_horizon.networks.shortcuts import Flattener, InPlaceReLU, Layers
from sb3_horizon.networks.streams import Streams

# Modules that do the same in both modes. Switching a small network costs as much as running it.
MODELESS = {Linear, NoisyLinear, InPlaceReLU, nn.Flatten, Flattener, Layers, Convolutions, nn.ModuleList, Streams}


class TrainingMode:
    """Puts modules in training mode for a ``with`` block, if gradients are on. Targets are built with both off."""

    def __init__(self, *modules: nn.Module) -> None:
        modeless = MODELESS | PLAIN_LAYERS
        self.modules = [module for module in modules if not modeless.issuperset(map(type, module.modules()))]

    def __enter__(self) -> None:
        for module in self.modules:
            module.train(th.is_grad_enabled())

    def __exit__(self, *_: object) -> None:
        for module in self.modules:
            module.eval()
