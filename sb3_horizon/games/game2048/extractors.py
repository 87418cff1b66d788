"""What networks read from one-hot boards: features, and the legal moves."""

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_horizon.games.game2048.afterstates import Slides
from sb3_horizon.games.game2048.engine import (
    LINES,
    MAX_EXPONENT,
    N_CELLS,
    N_EXPONENTS,
    N_MOVES,
    OBSERVATION_SHAPE,
    SIDE,
)
from sb3_horizon.games.game2048.patches import PatchFilters
from sb3_horizon.networks.mlp import mlp

# For each move, the 12 cells that a tile can leave, and the neighbours that it would enter.
SOURCES, DESTINATIONS = LINES[:, :, 1:].ravel(), LINES[:, :, :-1].ravel()


def exponents(observations: th.Tensor) -> th.Tensor:
    """(batch, 4, 4, 16) gives (batch, 16). The hot entry is still the only positive one after ``VecNormalize``."""
    ranks = th.arange(N_EXPONENTS, dtype=th.float32, device=observations.device)
    return ((observations > 0).float().reshape(-1, N_EXPONENTS) @ ranks).view(-1, N_CELLS)


class LegalMoves(nn.Module):
    """(batch, 4, 4, 16) gives (batch, 4): whether any tile can slide or merge in each direction."""

    sources: th.Tensor
    destinations: th.Tensor

    def __init__(self, observation_space: spaces.Space) -> None:
        super().__init__()
        if observation_space.shape != OBSERVATION_SHAPE:
            raise ValueError(
                f"Board policies take one-hot boards of shape {OBSERVATION_SHAPE}, not {observation_space}"
            )
        self.register_buffer("sources", th.tensor(SOURCES), persistent=False)
        self.register_buffer("destinations", th.tensor(DESTINATIONS), persistent=False)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        tiles = exponents(observations).T.contiguous()  # (cells, batch), so that whole rows are picked
        source, destination = tiles.index_select(0, self.sources), tiles.index_select(0, self.destinations)
        moves = (source > 0) & ((destination == 0) | ((destination == source) & (source < MAX_EXPONENT)))
        return moves.unflatten(0, (N_MOVES, -1)).any(dim=1).T


class Log2Extractor(BaseFeaturesExtractor):
    """The 16 exponents, scaled to [0, 1]."""

    def __init__(self, observation_space: spaces.Space) -> None:
        super().__init__(observation_space, N_CELLS)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return exponents(observations) / MAX_EXPONENT


class ConvExtractor(BaseFeaturesExtractor):
    """Filters over the 8 rows and columns and over the 9 squares of 2 x 2, then one normalised layer.

    :param n_filters: the filters of each of the two kinds
    :param features_dim: the size of that layer
    """

    def __init__(self, observation_space: spaces.Space, n_filters: int = 32, features_dim: int = 128) -> None:
        super().__init__(observation_space, features_dim)
        filters = PatchFilters(n_filters)
        self.layers = nn.Sequential(
            filters, nn.Linear(filters.output_dim, features_dim), nn.LayerNorm(features_dim), nn.ReLU()
        )

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.layers(exponents(observations))


class SlidBoardExtractor(ConvExtractor):
    """The same filters and layer over the slid board of each move. It uses the game's rules."""

    per_action = True

    def __init__(self, observation_space: spaces.Space, n_filters: int = 32, features_dim: int = 128) -> None:
        super().__init__(observation_space, n_filters, features_dim)
        self.slides = Slides()

    def forward(self, observations: th.Tensor) -> th.Tensor:
        afterstates = self.slides.afterstates(exponents(observations))
        return self.layers(afterstates.flatten(0, 1)).unflatten(0, (-1, N_MOVES))

    def at(self, observations: th.Tensor, actions: th.Tensor) -> th.Tensor:
        return self.layers(self.slides.afterstates(exponents(observations), actions).flatten(0, 1))


class AfterstateExtractor(SlidBoardExtractor):
    """It also knows each move's points, which the slid board does not show."""

    def known_rewards(self, observations: th.Tensor) -> th.Tensor:
        return self.slides.points(exponents(observations))


class MlpExtractor(BaseFeaturesExtractor):
    """Two layers of ``features_dim`` units over the one-hot board."""

    def __init__(self, observation_space: spaces.Space, features_dim: int = 256) -> None:
        super().__init__(observation_space, features_dim)
        self.layers = mlp(N_CELLS * N_EXPONENTS, [features_dim] * 2, nn.ReLU)

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.layers(observations.flatten(1))


class TwoConvExtractor(BaseFeaturesExtractor):
    """Two convolutions of 2 x 2, with ``n_filters`` and then twice as many, over the 16 channels of the board."""

    def __init__(self, observation_space: spaces.Space, n_filters: int = 64) -> None:
        super().__init__(observation_space, 2 * n_filters * (SIDE - 2) ** 2)
        first, second = nn.Conv2d(N_EXPONENTS, n_filters, 2), nn.Conv2d(n_filters, 2 * n_filters, 2)
        self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Flatten())

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.layers(observations.permute(0, 3, 1, 2))
