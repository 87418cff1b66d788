"""The last layers of a Q-network, which turn features into outputs for each action."""

import torch as th
from torch import nn

from sb3_horizon.networks.mlp import mlp


class Streams(nn.Module):
    """Maps features to (batch, actions, n_outputs), through one stream or through the two of a dueling network.

    :param features_dim: the size of the features
    :param n_actions: the number of actions
    :param n_outputs: how many numbers the value head needs for one action
    :param hidden_sizes: the hidden layers of each stream
    :param activation_fn: the activation after each of those
    :param dueling: whether to add a state value to advantages that are centred over the actions
    :param per_action: whether the features are (batch, actions, features). The same weights then score each action.
    """

    def __init__(
        self,
        features_dim: int,
        n_actions: int,
        n_outputs: int,
        hidden_sizes: list[int],
        activation_fn: type[nn.Module],
        dueling: bool,
        per_action: bool = False,
    ) -> None:
        super().__init__()
        self.n_outputs = n_outputs
        self.dueling = dueling
        self.per_action = per_action
        widths = [n_outputs * (1 if per_action else n_actions)] + [n_outputs] * dueling
        if not hidden_sizes:
            widths = [sum(widths)]  # two linear streams are one wider layer
        self.streams = nn.ModuleList(mlp(features_dim, hidden_sizes, activation_fn, width) for width in widths)

    def forward(self, features: th.Tensor) -> th.Tensor:
        parts = [stream(features) for stream in self.streams]
        outputs = (parts[0] if len(parts) == 1 else th.cat(parts, dim=-1)).view(features.shape[0], -1, self.n_outputs)
        if not self.dueling:
            return outputs
        if self.per_action:
            advantages, value = outputs[:, ::2], outputs[:, 1::2].mean(dim=1, keepdim=True)
        else:
            advantages, value = outputs.split_with_sizes([outputs.shape[1] - 1, 1], dim=1)
        return advantages + th.sub(value, advantages.sum(dim=1, keepdim=True), alpha=1 / advantages.shape[1])

    @th.no_grad()
    def map_outputs(self, matrix: th.Tensor, offset: th.Tensor) -> None:
        """Change the weights so that each action's outputs become ``F.linear(outputs, matrix, offset)``."""
        for stream in self.streams:
            last = [layer for layer in stream.children() if isinstance(layer, nn.Linear)][-1]
            weight = last.weight.view(-1, self.n_outputs, last.in_features)
            weight.copy_(matrix @ weight)
            # Centring removes the offset from advantages, so it counts once.
            bias = last.bias.view(-1, self.n_outputs)
            bias.copy_(bias @ matrix.T + offset)
