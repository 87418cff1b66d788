"""Stacks of linear layers."""

import itertools

from torch import nn

from sb3_horizon.networks.norms import normalized


def mlp(
    n_inputs: int,
    hidden_sizes: list[int],
    activation_fn: type[nn.Module],
    n_outputs: int = 0,
    norm: str | None = None,
    dropout: float = 0.0,
) -> nn.Sequential:
    """Hidden layers, each with its norm, activation and dropout, then a linear layer if there are ``n_outputs``."""
    sizes, layers = [n_inputs, *hidden_sizes], []
    for size, next_size in itertools.pairwise(sizes):
        # Dropout shares the activation's place, so that saved weights have the same names with it and without.
        activation = nn.Sequential(activation_fn(), nn.Dropout(dropout)) if dropout else activation_fn()
        layers += [*normalized(nn.Linear(size, next_size), norm), activation]
    if n_outputs:
        layers.append(nn.Linear(sizes[-1], n_outputs))
    return nn.Sequential(*layers)
