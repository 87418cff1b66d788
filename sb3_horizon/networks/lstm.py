"""The recurrent core."""

import torch as th
from torch import nn

from sb3_horizon.networks.noisy import current_parameters

MAX_FORGET_BIAS = 4.0  # units start out with memories of 2 to about 50 steps


class LSTMCore(nn.Module):
    """An LSTM whose gates are one linear layer, so that they can be made noisy like any other.

    A state is (batch, 2, hidden_size): the output, then the cell.

    :param features_dim: the size of the torso's features
    :param hidden_size: the number of units
    :param bypass: whether the torso's features are passed on beside the LSTM's output. With features per action,
        (batch, actions, features), they have to be: the LSTM sees their mean.
    """

    def __init__(self, features_dim: int, hidden_size: int, bypass: bool) -> None:
        super().__init__()
        self.features_dim = features_dim
        self.hidden_size = hidden_size
        self.bypass = bypass
        self.output_dim = hidden_size + features_dim * bypass
        self.gates = nn.Linear(features_dim + hidden_size, 4 * hidden_size)  # input, forget, cell, output
        # With torch's defaults a cue fades within a few steps, and learning to keep it takes several times as long.
        with th.no_grad():
            nn.init.kaiming_uniform_(self.gates.weight[:, :features_dim])
            self.gates.bias[hidden_size : 2 * hidden_size] = th.linspace(0, MAX_FORGET_BIAS, hidden_size)

    def initial_state(self, batch_size: int) -> th.Tensor:
        return self.gates.weight.new_zeros(batch_size, 2, self.hidden_size)

    def forward(self, features: th.Tensor, state: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """Take one step. Unlike :meth:`unroll`, this allows each row its own noise."""
        hidden, cell = state.unbind(1)
        gates = self.gates(th.cat((self.pool(features), hidden), dim=1)).view(-1, 4, self.hidden_size)
        input_gate, forget_gate, _, output_gate = gates.sigmoid().unbind(1)
        cell = th.addcmul(forget_gate * cell, input_gate, gates[:, 2].tanh())
        hidden = output_gate * cell.tanh()
        return self.join(hidden, features), th.stack((hidden, cell), dim=1)

    def fused_weights(self) -> list[th.Tensor]:
        """The gates' current weights, noise included, as torch's fused kernel takes them."""
        weight, bias = current_parameters(self.gates)
        halves = weight.split([self.features_dim, self.hidden_size], dim=1)
        return [*(half.contiguous() for half in halves), bias, th.zeros_like(bias)]

    def unroll(self, weights: list[th.Tensor], inputs: th.Tensor, state: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """Run pooled features, (time, batch, features), through torch's fused kernel.

        :param weights: from :meth:`fused_weights`
        :return: the outputs, (time, batch, hidden_size), and the last state
        """
        outputs, hidden, cell = th.lstm(
            inputs,
            state.transpose(0, 1).contiguous().chunk(2),
            weights,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=th.is_grad_enabled(),
            bidirectional=False,
            batch_first=False,
        )
        return outputs, th.stack((hidden[0], cell[0]), dim=1)

    @staticmethod
    def pool(features: th.Tensor) -> th.Tensor:
        return features.mean(dim=1) if features.dim() == 3 else features

    def join(self, outputs: th.Tensor, features: th.Tensor) -> th.Tensor:
        """What the head sees: the LSTM's outputs, with any features that bypass it."""
        if features.dim() == 3:
            outputs = outputs.unsqueeze(1).expand(-1, features.shape[1], -1)
        return th.cat((outputs, features), dim=-1) if self.bypass else outputs
