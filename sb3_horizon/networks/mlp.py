"""Stacks of linear layers."""

from collections.abc import Iterable

from stable_baselines3.common.torch_layers import create_mlp
from torch import nn


def in_place(layers: Iterable[nn.Module]) -> list[nn.Module]:
    """Let each ReLU overwrite the output of the linear or convolutional layer before it, which saves an allocation."""
    return [nn.ReLU(inplace=True) if type(layer) is nn.ReLU else layer for layer in layers]


def mlp(n_inputs: int, hidden_sizes: list[int], activation_fn: type[nn.Module], n_outputs: int = 0) -> nn.Sequential:
    """Hidden layers with their activations, then a linear layer if there are ``n_outputs``."""
    return nn.Sequential(*in_place(create_mlp(n_inputs, n_outputs, hidden_sizes, activation_fn)))
