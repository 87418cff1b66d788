"""Stacks of linear layers."""

from collections.abc import Iterable

from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

from sb3_horizon.networks.shortcuts import InPlaceReLU, Layers


def in_place(layers: Iterable[nn.Module]) -> list[nn.Module]:
    return [InPlaceReLU(inplace=True) if type(layer) is nn.ReLU else layer for layer in layers]


def mlp(n_inputs: int, hidden_sizes: list[int], activation_fn: type[nn.Module], n_outputs: int = 0) -> Layers:
    """Hidden layers with their activations, then a linear layer if there are ``n_outputs``."""
    return Layers(*in_place(create_mlp(n_inputs, n_outputs, hidden_sizes, activation_fn)))
