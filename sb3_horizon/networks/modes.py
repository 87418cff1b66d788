"""Switching dropout and batch normalisation on for the trained steps alone."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch as th
from stable_baselines3.common.torch_layers import FlattenExtractor, NatureCNN
from torch import nn

from sb3_horizon.networks.convolutions import PLAIN_LAYERS, Convolutions
from sb3_horizon.networks.linear import Linear
from sb3_horizon.networks.noisy import NoisyLinear
from sb3_horizon.networks.streams import Streams
from sb3_horizon.networks.torsos import NatureConvolutions

# Modules that do the same in both modes. Switching a small network costs as much as running it.
MODELESS = {Linear, NoisyLinear, nn.LayerNorm, nn.Flatten, FlattenExtractor, Convolutions, nn.ModuleList, Streams}
MODELESS |= {nn.Sequential, NatureCNN, NatureConvolutions}


def with_modes(*modules: nn.Module) -> list[nn.Module]:
    """Those that may act otherwise in training mode."""
    return [module for module in modules if not set(map(type, module.modules())) <= MODELESS | PLAIN_LAYERS]


def training_mode(modules: list[nn.Module]) -> AbstractContextManager:
    """Training mode for a ``with`` block, if gradients are on. So targets are built without it."""
    return _training_mode(modules) if modules and th.is_grad_enabled() else nullcontext()


@contextmanager
def _training_mode(modules: list[nn.Module]) -> Iterator[None]:
    try:
        for module in modules:
            module.train()
        yield
    finally:
        for module in modules:
            module.eval()
