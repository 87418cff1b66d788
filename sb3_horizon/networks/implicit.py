"""Implicit quantile networks (Dabney et al., 2018), which take a quantile's level as an input."""

from typing import Any

import torch as th

from sb3_horizon.functional.masking import take_actions
from sb3_horizon.networks.linear import Linear
from sb3_horizon.networks.streams import Streams

N_COSINES = 64


class ImplicitStreams(Streams):
    """Gives (batch, actions, 2 * n): the quantiles at n levels, and then those levels.

    Trained steps draw their levels at random. Targets and play use evenly spaced ones, and so repeat exactly.
    """

    frequencies: th.Tensor

    def __init__(self, features_dim: int, n_actions: int, n_outputs: int, *args: Any, **kwargs: Any) -> None:
        super().__init__(features_dim, n_actions, 1, *args, **kwargs)
        self.n_levels = n_outputs // 2
        self.embedding = Linear(N_COSINES, features_dim)  # which, unlike nn.Linear, is never made noisy
        self.register_buffer("frequencies", th.pi * th.arange(N_COSINES), persistent=False)

    def forward(self, features: th.Tensor, actions: th.Tensor | None = None) -> th.Tensor:
        if self.training:
            levels = th.rand(features.size(0), self.n_levels, device=features.device)
        else:
            levels = (th.arange(self.n_levels, device=features.device).unsqueeze(0) + 0.5) / self.n_levels
        cosines = (levels.unsqueeze(2) * self.frequencies).cos()
        gains = self.embedding(cosines).relu()
        scaled = features.unsqueeze(1) * (gains.unsqueeze(2) if features.dim() == 3 else gains)
        quantiles = super().forward(scaled.flatten(0, 1)).view(features.size(0), self.n_levels, -1).transpose(1, 2)
        outputs = th.cat((quantiles, levels.unsqueeze(1).expand_as(quantiles)), dim=2)
        return outputs if actions is None else take_actions(outputs, actions)
