"""The last layers of a Q-network, which turn features into outputs for each action."""

import torch as th
from torch import nn

from sb3_horizon.functional.masking import take_actions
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
    :param norm: that of the hidden layers
    :param dropout: theirs too
    """

    baseline: th.Tensor

    def __init__(
        self,
        features_dim: int,
        n_actions: int,
        n_outputs: int,
        hidden_sizes: list[int],
        activation_fn: type[nn.Module],
        dueling: bool,
        per_action: bool = False,
        norm: str | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.n_actions = n_actions
        self.n_outputs = n_outputs
        self.dueling = dueling
        self.per_action = per_action
        widths = [n_outputs * (1 if per_action else n_actions)] + [n_outputs] * dueling
        if not hidden_sizes:
            widths = [sum(widths)]  # two linear streams are one wider layer
        self.streams = nn.ModuleList(
            mlp(features_dim, hidden_sizes, activation_fn, width, norm, dropout) for width in widths
        )
        # The streams give rows of outputs. A dueling action's are those of its own row, plus this weighted sum of all.
        advantage, value = -1 / n_actions, 1 / n_actions if per_action else 1
        weights = [advantage, value] * n_actions if per_action else [advantage] * n_actions + [value]
        self.register_buffer("baseline", th.tensor(weights).unsqueeze(1), persistent=False)

    def forward(self, features: th.Tensor, actions: th.Tensor | None = None) -> th.Tensor:
        """All actions' outputs, or (batch, n_outputs) for one given action in each row."""
        parts = [stream(features) for stream in self.streams]
        results = parts[0] if len(parts) == 1 else th.cat(parts, dim=-1)
        rows = results.view(results.size(0), -1, self.n_outputs)
        if not self.dueling:
            return rows if actions is None else take_actions(rows, actions)
        if actions is None or actions.dim() == 2:
            advantages = rows[:, ::2] if self.per_action else rows.narrow(1, 0, self.n_actions)
            outputs = advantages + (self.baseline * rows).sum(1, True)
            return outputs if actions is None else take_actions(outputs, actions)
        own_rows = (2 * actions if self.per_action else actions).view(-1, 1, 1)
        weights = self.baseline.expand(own_rows.size(0), -1, 1).scatter(1, own_rows, 1 - 1 / self.n_actions)
        return (weights * rows).sum(1)

    @property
    def last_layers(self) -> list[nn.Linear]:
        return [[layer for layer in stream.children() if isinstance(layer, nn.Linear)][-1] for stream in self.streams]

    @th.no_grad()
    def map_outputs(self, matrix: th.Tensor, offset: th.Tensor) -> None:
        """Change the weights so that each action's outputs become ``F.linear(outputs, matrix, offset)``."""
        for last in self.last_layers:
            weight = last.weight.view(-1, self.n_outputs, last.in_features)
            weight.copy_(matrix @ weight)
            # Centring removes the offset from advantages, so it counts once.
            bias = last.bias.view(-1, self.n_outputs)
            bias.copy_(bias @ matrix.T + offset)
