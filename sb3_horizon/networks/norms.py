"""Normalising layers."""

import torch as th
from torch import nn
from torch.nn import functional as F

NORMS = (None, "layer", "batch", "spectral")
FIRST_ITERATIONS = 15


class BatchNorm(nn.BatchNorm1d):
    """Over the last axis, so that features for each action count as so many more rows."""

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        return super().forward(inputs.flatten(0, -2)).view_as(inputs)


class SpectralNorm(nn.Module):
    """Divides a layer's output by its weight's largest singular value, which one power iteration an update tracks.

    torch's own version replaces the weight, after which a layer can neither be made noisy nor pickled.
    """

    direction: th.Tensor

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self.layer = layer
        self.register_buffer("direction", th.randn(layer.weight[0].numel()))
        for _ in range(FIRST_ITERATIONS):
            self._iterate()

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        if self.training:
            self._iterate()
        return self.layer(inputs) / self.layer.weight.flatten(1).mv(self.direction.clone()).norm()

    @th.no_grad()
    def _iterate(self) -> None:
        weight = self.layer.weight.flatten(1)
        self.direction.copy_(F.normalize(weight.T.mv(weight.mv(self.direction)), dim=0))


def normalized(layer: nn.Linear, norm: str | None) -> list[nn.Module]:
    """A layer, with one of ``NORMS``."""
    if norm == "spectral":
        return [SpectralNorm(layer)]
    return [layer] if norm is None else [layer, {"layer": nn.LayerNorm, "batch": BatchNorm}[norm](layer.out_features)]
