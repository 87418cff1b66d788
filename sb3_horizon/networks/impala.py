"""The residual network of IMPALA (Espeholt et al., 2018)."""

import itertools
import math

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_horizon.checks import check_number
from sb3_horizon.networks.convolutions import Convolutions
from sb3_horizon.networks.norms import SpectralNorm

CHANNELS = (16, 32, 32)  # of the three stages, each of which halves the image
POOLED_SIDE = 6


class ResidualBlock(nn.Module):
    def __init__(self, n_channels: int, spectral_norm: bool) -> None:
        super().__init__()
        layers = (nn.Conv2d(n_channels, n_channels, 3, padding=1) for _ in range(2))
        self.first, self.second = (SpectralNorm(layer) if spectral_norm else layer for layer in layers)

    def forward(self, images: th.Tensor) -> th.Tensor:
        return images + self.second(self.first(images.relu()).relu())


class ImpalaCNN(BaseFeaturesExtractor):
    """Three stages of a convolution, pooling and two residual blocks. The result is pooled to at most 6 x 6.

    :param width: a factor on the channels
    :param spectral_norm: whether the residual blocks have it
    :param normalized_image: whether the images are already scaled, as for SB3's ``NatureCNN``
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        width: int = 1,
        spectral_norm: bool = False,
        normalized_image: bool = False,
    ) -> None:
        if not is_image_space(observation_space, normalized_image=normalized_image):
            raise ValueError(f"ImpalaCNN takes images of bytes, not {observation_space}. Try AutoPolicy.")
        width = check_number("width", width, 1, math.inf, is_count=True)
        n_channels, *sides = observation_space.shape or ()
        pooled = [min(math.ceil(side / 2 ** len(CHANNELS)), POOLED_SIDE) for side in sides]
        super().__init__(observation_space, width * CHANNELS[-1] * math.prod(pooled))
        layers: list[nn.Module] = []
        for before, after in itertools.pairwise([n_channels, *(width * count for count in CHANNELS)]):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)]
            layers += [ResidualBlock(after, spectral_norm) for _ in range(2)]
        self.cnn = Convolutions(*layers, nn.ReLU(), nn.AdaptiveMaxPool2d((pooled[0], pooled[1])), nn.Flatten())

    def forward(self, images: th.Tensor) -> th.Tensor:
        return self.cnn(images)
