"""Factorised Gaussian noise on linear layers (Fortunato et al., 2018)."""

from dataclasses import dataclass
from typing import Self

import torch as th
from torch import nn

from sb3_horizon.backends.products import linear, takes_bfloat16
from sb3_horizon.networks.linear import Linear, convert_linear_layers

# For a batch with fewer rows than a layer's narrower side over this, a second product costs less than a noisy matrix.
MIN_WIDTH_PER_ROW = 8
Factors = tuple[th.Tensor, th.Tensor]  # (in,) and (out,), or (rows, in) and (rows, out)


@dataclass
class Draw:
    """A layer's noise while it is on."""

    factors: Factors | None = None
    parameters: tuple[th.Tensor, th.Tensor] | None = None  # or else the noisy weight and bias, worked out


class NoisyLinear(Linear):
    """Made by :func:`add_noise`. ``weight`` and ``bias`` are means, and noise is on only in a :class:`Noise` block."""

    weight_sigma: nn.Parameter
    bias_sigma: nn.Parameter
    draw: Draw

    def share(self, factors: Factors, n_rows: int) -> None:
        """Switch one draw on for all rows, and for any number of calls."""
        if not self.is_exact and takes_bfloat16(n_rows, self.weight):
            self.draw.parameters = self.noisy_parameters(*factors, th.bfloat16)
        elif n_rows * MIN_WIDTH_PER_ROW <= min(self.in_features, self.out_features):
            self.draw.factors = factors
        else:
            self.draw.parameters = self.noisy_parameters(*factors)

    def noisy_parameters(
        self, noise_in: th.Tensor, noise_out: th.Tensor, dtype: th.dtype | None = None
    ) -> tuple[th.Tensor, th.Tensor]:
        weight = th.addcmul(self.weight, self.weight_sigma, th.outer(noise_out, noise_in))
        bias = self.bias_sigma * noise_out if self.bias is None else th.addcmul(self.bias, self.bias_sigma, noise_out)
        return weight if dtype is None else weight.to(dtype), bias

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        if self.draw.factors is None:
            return linear(inputs, *self.draw.parameters or (self.weight, self.bias), self.is_exact)
        noise_in, noise_out = self.draw.factors
        fits = inputs.shape == noise_in.shape or noise_in.dim() == 1
        if not fits and inputs.numel() % noise_in.numel():  # the input is no batch, but such as a learnt table
            noise_in, noise_out = noise_in[0], noise_out[0]
        elif not fits:  # each row has become several on its way here
            repeats = inputs.numel() // noise_in.numel()
            noise_in = noise_in.repeat_interleave(repeats, dim=0).view(inputs.shape)
            noise_out = noise_out.repeat_interleave(repeats, dim=0).view(*inputs.shape[:-1], -1)
        spread = linear(inputs * noise_in, self.weight_sigma, self.bias_sigma, self.is_exact)
        return th.addcmul(linear(inputs, self.weight, self.bias, self.is_exact), spread, noise_out)


def current_parameters(layer: nn.Linear) -> tuple[th.Tensor, th.Tensor]:
    """The weight and bias that a plain or noisy layer applies to every row right now."""
    if not isinstance(layer, NoisyLinear):
        return layer.weight, layer.bias
    if layer.draw.factors is not None:
        return layer.noisy_parameters(*layer.draw.factors)
    return layer.draw.parameters or (layer.weight, layer.bias)


def add_noise(module: nn.Module, noise_std: float) -> None:
    """Make every plain, trainable linear layer in a module noisy.

    :param noise_std: the starting scale of the noise, before division by the root of the fan-in
    """
    for layer in convert_linear_layers(module, NoisyLinear):
        sigma = noise_std / layer.in_features**0.5
        layer.weight_sigma = nn.Parameter(th.full_like(layer.weight, sigma))
        layer.bias_sigma = nn.Parameter(layer.weight.new_full((layer.out_features,), sigma))
        layer.draw = Draw()


class Noise:
    """Switches on fresh noise in all the noisy layers of a network, until the end of a ``with`` block."""

    def __init__(self, network: nn.Module) -> None:
        self.layers = [module for module in network.modules() if isinstance(module, NoisyLinear)]
        self.sizes = [size for layer in self.layers for size in (layer.in_features, layer.out_features)]

    def shared(self, n_rows: int) -> Self:
        """One draw for the whole batch, as learning uses. ``n_rows`` only affects speed."""
        for layer, factors in zip(self.layers, self._draw(), strict=True):
            layer.share(factors, n_rows)
        return self

    def per_row(self, n_rows: int) -> Self:
        """One draw for each row, so that environments explore independently."""
        for layer, factors in zip(self.layers, self._draw(n_rows), strict=True):
            layer.draw.factors = factors
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        for layer in self.layers:
            layer.draw.factors = layer.draw.parameters = None

    def _draw(self, *rows: int) -> list[Factors]:
        if not self.layers:
            return []
        normal = th.randn(*rows, sum(self.sizes), device=self.layers[0].bias_sigma.device)
        sides = normal.abs().sqrt_().copysign_(normal).split_with_sizes(self.sizes, dim=-1)
        return list(zip(sides[::2], sides[1::2], strict=True))
