"""Small policies for ``MarioTiles-v0``."""

import math
from typing import ClassVar

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.rnd.policies import MaskedActorCriticPolicy


class TilesExtractor(BaseFeaturesExtractor):
    """One normalised layer over the grid and the state. Mario is always in one column, so no convolution is needed.

    Each part has a layer of its own, so that the few numbers of the state weigh as much as the many of the grid.
    """

    def __init__(self, observation_space: spaces.Space, features_dim: int = 128) -> None:
        if not isinstance(observation_space, spaces.Dict) or set(observation_space) != {"grid", "state"}:
            raise ValueError(f"Tiles policies take the observations of MarioTiles-v0, not {observation_space}")
        super().__init__(observation_space, features_dim)
        sizes = {key: math.prod(space.shape or ()) for key, space in observation_space.items()}
        self.grid, self.state = nn.Linear(sizes["grid"], features_dim), nn.Linear(sizes["state"], features_dim)
        self.norm = nn.LayerNorm(features_dim)

    def forward(self, observations: dict[str, th.Tensor]) -> th.Tensor:
        return self.norm(self.grid(observations["grid"].flatten(1)) + self.state(observations["state"])).relu()


class TilesPolicy(QPolicy):
    """For the Q-learners: that layer, then one of 256."""

    extractor_class = TilesExtractor
    default_net_arch: ClassVar[list[int]] = [256]


class TilesActorCriticPolicy(MaskedActorCriticPolicy):
    """For ``RNDPPO`` and ``PPO``: that layer, shared, then PPO's usual ones."""

    extractor_class = TilesExtractor
