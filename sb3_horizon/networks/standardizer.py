"""Bringing observations of any scale to about 1."""

from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor
from torch import nn

from sb3_horizon.envs.spaces import OBSERVATION_KEY, parts_of
from sb3_horizon.functional.masking import MASK_KEY
from sb3_horizon.networks.torsos import AutoCombinedExtractor

LIMIT = 5.0
RESOLUTION = 1e-5  # a spread below this share of the mean is rounding
MIN_SPREAD = 1e-12
FLATTENING_EXTRACTORS = (FlattenExtractor, CombinedExtractor, AutoCombinedExtractor)


class Standardize(nn.Module):
    """Centres each number on its mean so far, and divides it by its deviation.

    A rare value, such as the 1 of a one-hot code, lies many deviations out. So the divisor is also large enough to
    bring all that was seen within ``LIMIT``, and clipping there only touches what is new.
    """

    count: th.Tensor
    mean: th.Tensor
    variance: th.Tensor
    reach: th.Tensor
    scale: th.Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("count", th.tensor(0))
        for name in ("mean", "variance", "reach"):
            self.register_buffer(name, th.zeros(shape))
        self.register_buffer("scale", th.ones(shape))

    def forward(self, rows: th.Tensor) -> th.Tensor:
        return ((rows - self.mean) * self.scale).clamp(-LIMIT, LIMIT)

    def update(self, rows: th.Tensor) -> None:
        self.count += len(rows)
        share, mean = len(rows) / self.count, rows.mean(dim=0)
        self.variance.lerp_((rows - mean).square().mean(dim=0) + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)
        self.reach.clamp_(min=(rows - self.mean).abs().amax(dim=0))
        spread = self.variance.sqrt().maximum(self.reach / LIMIT).maximum(RESOLUTION * self.mean.abs())
        self.scale.copy_(spread.clamp(min=MIN_SPREAD).reciprocal())


class Standardizer(nn.Module):
    """Standardises some parts of a preprocessed observation.

    :param shapes: those parts', by key
    """

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        super().__init__()
        self.keys = list(shapes)
        self.parts: Any = nn.ModuleList(map(Standardize, shapes.values()))

    def forward(self, inputs: Any) -> Any:
        if not isinstance(inputs, dict):
            return self.parts[0](inputs)
        return inputs | {key: part(inputs[key]) for key, part in zip(self.keys, self.parts, strict=True)}

    @th.no_grad()
    def update(self, inputs: Any) -> None:
        for key, part in zip(self.keys, self.parts, strict=True):
            part.update(parts_of(inputs)[key])


def make_standardizer(space: spaces.Space, extractor: BaseFeaturesExtractor) -> Standardizer | None:
    """One for each ``Box`` that one of ``FLATTENING_EXTRACTORS`` only flattens."""
    readers = getattr(extractor, "extractors", {OBSERVATION_KEY: extractor})
    if isinstance(extractor, AutoCombinedExtractor):
        readers = dict(zip(extractor.keys, readers, strict=True))
    shapes = {
        key: part.shape
        for key, part in parts_of(space).items()
        if isinstance(part, spaces.Box) and key != MASK_KEY and isinstance(readers[key], nn.Flatten | FlattenExtractor)
    }
    return Standardizer(shapes) if shapes else None
