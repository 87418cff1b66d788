"""Factorised Gaussian noise on linear layers (Fortunato et al., 2018)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch as th
from torch import nn

from sb3_horizon.networks.linear import Linear, convert_linear_layers, linear

# For a batch with fewer rows than a layer's narrower side over this, a second product costs less than a noisy matrix.
MIN_WIDTH_PER_ROW = 8


@dataclass
class Draw:
    """A layer's noise while it is on. It is no module, since setting a module's attributes is slow."""

    factors: tuple[th.Tensor, th.Tensor] | None = None  # (in,) and (out,), or (rows, in) and (rows, out)
    parameters: tuple[th.Tensor, th.Tensor] | None = None  # or else the noisy weight and bias, worked out


class NoisyLinear(Linear):
    """Made by :func:`add_noise`. ``weight`` and ``bias`` are means, and noise is on only in a :class:`Noise` block."""

    weight_sigma: nn.Parameter
    bias_sigma: nn.Parameter
    draw: Draw

    def noisy_parameters(self, noise_in: th.Tensor, noise_out: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        weight, bias = th.addcmul(self.weight, self.weight_sigma, th.outer(noise_out, noise_in)), self.bias
        return weight, self.bias_sigma * noise_out if bias is None else th.addcmul(bias, self.bias_sigma, noise_out)

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        if self.draw.factors is None:
            return linear(inputs, *current_parameters(self))
        noise_in, noise_out = self.draw.factors
        if noise_in.dim() > 1 and inputs.shape != noise_in.shape:  # each row has become several on its way here
            repeats = inputs.numel() // noise_in.numel()
            noise_in = noise_in.repeat_interleave(repeats, dim=0).view(inputs.shape)
            noise_out = noise_out.repeat_interleave(repeats, dim=0).view(*inputs.shape[:-1], -1)
        spread = linear(inputs * noise_in, self.weight_sigma, self.bias_sigma)
        return th.addcmul(linear(inputs, self.weight, self.bias), spread, noise_out)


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
    """Switches on fresh noise in all the noisy layers of a network, with one call to the generator."""

    def __init__(self, network: nn.Module) -> None:
        self.layers = [module for module in network.modules() if isinstance(module, NoisyLinear)]
        self.sizes = [size for layer in self.layers for size in (layer.in_features, layer.out_features)]

    @contextmanager
    def shared(self, n_rows: int) -> Iterator[None]:
        """One draw for the whole batch and for any number of calls, as learning uses. ``n_rows`` only affects speed."""
        try:
            for layer, noise_in, noise_out in self._draw():
                if n_rows * MIN_WIDTH_PER_ROW <= min(layer.in_features, layer.out_features):
                    layer.draw.factors = noise_in, noise_out
                else:
                    layer.draw.parameters = layer.noisy_parameters(noise_in, noise_out)
            yield
        finally:
            self._switch_off()

    @contextmanager
    def per_row(self, n_rows: int) -> Iterator[None]:
        """One draw for each row, so that environments explore independently."""
        try:
            for layer, noise_in, noise_out in self._draw(n_rows):
                layer.draw.factors = noise_in, noise_out
            yield
        finally:
            self._switch_off()

    def _switch_off(self) -> None:
        for layer in self.layers:
            layer.draw.factors = layer.draw.parameters = None

    def _draw(self, *shape: int) -> Iterator[tuple[NoisyLinear, th.Tensor, th.Tensor]]:
        if self.layers:
            normal = th.randn((*shape, sum(self.sizes)), device=self.layers[0].weight.device)
            factors = normal.abs().sqrt_().copysign_(normal).split_with_sizes(self.sizes, dim=-1)
            yield from zip(self.layers, factors[::2], factors[1::2], strict=True)
