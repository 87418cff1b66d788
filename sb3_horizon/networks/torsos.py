"""Features extractors that SB3 lacks."""

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor, NatureCNN
from torch import nn

from sb3_horizon.envs.spaces import merged_stack, parts_of
from sb3_horizon.networks.convolutions import Convolutions
from sb3_horizon.networks.impala import ImpalaCNN

NATURE_MIN_SIDE = 36  # the three convolutions leave nothing of a smaller image


def fits_nature_cnn(space: spaces.Space, normalized_image: bool = False) -> bool:
    """Whether a space is a channel-first image that is large enough for the Nature CNN."""
    shape = space.shape or ()
    return is_image_space(space, normalized_image=normalized_image) and min(shape[1:]) >= NATURE_MIN_SIDE


def find_image_stacks(space: spaces.Space, normalize_images: bool) -> dict[str, spaces.Box]:
    """The parts that are stacks of frames which the Nature CNN could take as one image, each as that image."""
    merged = {key: merged_stack(part) for key, part in parts_of(space).items()}
    return {key: image for key, image in merged.items() if image and fits_nature_cnn(image, not normalize_images)}


def choose_extractor(space: spaces.Space, normalize_images: bool) -> type[BaseFeaturesExtractor]:
    """The extractor of an ``AutoPolicy``."""
    if isinstance(space, spaces.Dict):
        return AutoCombinedExtractor
    return NatureCNN if fits_nature_cnn(space, not normalize_images) else FlattenExtractor


class NatureConvolutions(NatureCNN):
    """The Nature CNN without its linear layer, which Rainbow keeps in each stream of the head instead."""

    def __init__(self, observation_space: spaces.Space, normalized_image: bool = False) -> None:
        super().__init__(observation_space, features_dim=1, normalized_image=normalized_image)
        self._features_dim = next(layer for layer in self.linear if isinstance(layer, nn.Linear)).in_features
        self.linear = nn.Sequential()
        self.cnn = Convolutions(*self.cnn)


class DataEfficientCNN(BaseFeaturesExtractor):
    """The two convolutions of data-efficient Rainbow (van Hasselt et al., 2019), whose windows do not overlap."""

    def __init__(self, observation_space: spaces.Box) -> None:
        side = 5
        if not is_image_space(observation_space) or min(observation_space.shape[1:]) < side**2:
            raise ValueError(f"DataEfficientPolicy needs images of at least 25 x 25 bytes, not {observation_space}")
        n_channels, height, width = observation_space.shape
        super().__init__(observation_space, 64 * (height // side**2) * (width // side**2))
        first, second = nn.Conv2d(n_channels, 32, side, stride=side), nn.Conv2d(32, 64, side, stride=side)
        self.cnn = Convolutions(first, nn.ReLU(), second, nn.ReLU(), nn.Flatten())

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.cnn(observations)


SINGLE_ARRAY_EXTRACTORS = (FlattenExtractor, NatureCNN, NatureConvolutions, ImpalaCNN, DataEfficientCNN)


class AutoCombinedExtractor(BaseFeaturesExtractor):
    """As SB3's ``CombinedExtractor``, but images that are too small for the Nature CNN are flattened."""

    def __init__(
        self, observation_space: spaces.Dict, cnn_output_dim: int = 256, normalized_image: bool = False
    ) -> None:
        extractors = {
            key: NatureCNN(space, cnn_output_dim, normalized_image)
            if fits_nature_cnn(space, normalized_image)
            else FlattenExtractor(space)
            for key, space in observation_space.spaces.items()
        }
        super().__init__(observation_space, sum(extractor.features_dim for extractor in extractors.values()))
        self.keys = list(extractors)
        self.extractors = nn.ModuleList(extractors.values())  # a ModuleDict refuses keys such as "type" and "a.b"

    def forward(self, observations: dict[str, th.Tensor]) -> th.Tensor:
        return th.cat([net(observations[key]) for key, net in zip(self.keys, self.extractors, strict=True)], dim=1)
