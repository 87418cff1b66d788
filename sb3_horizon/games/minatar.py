"""MinAtar's games, and a policy for them. Give the zoo ``--gym-packages sb3_horizon.games.minatar``."""

import math
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch as th
from gymnasium import spaces
from minatar.gym import BaseEnv, register_envs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn
from torch.nn import functional as F

from sb3_horizon.q_learning.policies import QPolicy

KERNEL = 3
CELL_PIXELS = 32


class MinAtarEnv(BaseEnv):
    """MinAtar draws a pixel for each cell, with colours from 0 to 1, which a video takes for black."""

    metadata: ClassVar[dict[str, Any]] = BaseEnv.metadata | {"render_fps": 10}

    def render(self) -> Any:
        picture = super().render()
        if self.render_mode != "rgb_array":
            return picture
        return (255 * picture).astype(np.uint8).repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)


register_envs()  # MinAtar leaves this to a hook that Gymnasium 1.0 removed
for spec in gym.registry.values():
    if spec.namespace == "MinAtar":
        spec.entry_point = f"{__name__}:MinAtarEnv"


class MinAtarExtractor(BaseFeaturesExtractor):
    """For a small grid whose channels come last. A dense layer sees where things are, and filters what is near what.

    Each filter gives only its best match anywhere, so what it learns in one place holds in all.
    """

    def __init__(self, observation_space: spaces.Box, n_filters: int = 32, n_units: int = 64) -> None:
        super().__init__(observation_space, n_filters + n_units)
        self.filters = nn.Conv2d(observation_space.shape[-1], n_filters, KERNEL)
        self.dense = nn.Linear(math.prod(observation_space.shape), n_units)
        self.norm = nn.LayerNorm(self.features_dim)

    def forward(self, grids: th.Tensor) -> th.Tensor:
        matches = F.adaptive_max_pool2d(self.filters(grids.permute(0, 3, 1, 2)), 1).flatten(1)
        return self.norm(th.cat((matches, self.dense(grids.flatten(1))), dim=1)).relu()


class MinAtarPolicy(QPolicy):
    """For the Q-learners: those features, then a layer of 128."""

    extractor_class = MinAtarExtractor
    default_net_arch: ClassVar[list[int]] = [128]
