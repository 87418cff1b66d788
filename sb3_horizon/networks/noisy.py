"""Factorised Gaussian noise on linear layers (Fortunato et al., 2018)."""

import math
from dataclasses import dataclass

import numpy as np
import torch as th
from torch import nn

from sb3_horizon.networks.linear import Linear, convert_linear_layers, linear, rounds
from sb3_horizon.networks.noisy_kernel import MIN_LARGE_WEIGHTS, NoisyWeight
from sb3_horizon.networks.shortcuts import parameter, suits_kernels

# For a batch with fewer rows than a layer's narrower side over this, a second product costs less than a noisy matrix.
MIN_WIDTH_PER_ROW = 8
STOCKED_NUMBERS = 16_384
Factors = tuple[th.Tensor, th.Tensor]  # (in,) and (out,), or (rows, in) and (rows, out)


@dataclass
class Draw:
    """A layer's noise while it is on. It is no module, since setting a module's attributes is slow."""

    factors: Factors | None = None
    parameters: tuple[th.Tensor, th.Tensor] | None = None  # or else the noisy weight and bias, worked out


class NoisyLinear(Linear):
    """Made by :func:`add_noise`. ``weight`` and ``bias`` are means, and noise is on only in a :class:`Noise` block."""

    weight_sigma: nn.Parameter = parameter()
    bias_sigma: nn.Parameter = parameter()
    draw: Draw

    def share(self, factors: Factors, n_rows: int) -> None:
        """Switch one draw on for all rows, by the fastest route for that many."""
        if rounds(n_rows, self.weight, self.rounding) and self.weight.is_cpu:
            weight = NoisyWeight.apply(self.weight, self.weight_sigma, *factors, th.bfloat16)
            self.draw.parameters = weight, self._noisy_bias(factors[1])
        elif n_rows * MIN_WIDTH_PER_ROW <= min(self.in_features, self.out_features):
            self.draw.factors = factors
        else:
            self.draw.parameters = self.noisy_parameters(*factors)

    def noisy_parameters(self, noise_in: th.Tensor, noise_out: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        mean, sigma = self.weight, self.weight_sigma
        if mean.numel() >= MIN_LARGE_WEIGHTS and suits_kernels(mean):
            return NoisyWeight.apply(mean, sigma, noise_in, noise_out, th.float32), self._noisy_bias(noise_out)
        return th.addcmul(mean, sigma, th.outer(noise_out, noise_in)), self._noisy_bias(noise_out)

    def _noisy_bias(self, noise_out: th.Tensor) -> th.Tensor:
        return self.bias_sigma * noise_out if self.bias is None else th.addcmul(self.bias, self.bias_sigma, noise_out)

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        factors, rounding = self.draw.factors, self.rounding
        if factors is None:
            return linear(inputs, *current_parameters(self), rounding)
        noise_in, noise_out = factors
        fits = inputs.shape == noise_in.shape or noise_in.dim() == 1
        if not fits and inputs.numel() % noise_in.numel():  # the input is no batch, but such as a learnt table
            noise_in, noise_out = noise_in[0], noise_out[0]
        elif not fits:  # each row has become several on its way here
            repeats = inputs.numel() // noise_in.numel()
            noise_in = noise_in.repeat_interleave(repeats, dim=0).view(inputs.shape)
            noise_out = noise_out.repeat_interleave(repeats, dim=0).view(*inputs.shape[:-1], -1)
        spread = linear(inputs * noise_in, self.weight_sigma, self.bias_sigma, rounding)
        return th.addcmul(linear(inputs, self.weight, self.bias, rounding), spread, noise_out)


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
    """Switches on fresh noise in all the noisy layers of a network, until the end of a ``with`` block.

    ``stock`` holds draws that have been made ahead and not used yet, since many cost little more than one.
    """

    def __init__(self, network: nn.Module) -> None:
        self.layers = [module for module in network.modules() if isinstance(module, NoisyLinear)]
        self.sizes = [size for layer in self.layers for size in (layer.in_features, layer.out_features)]
        self.stock: dict[tuple[int, ...], list[list[Factors]]] = {}

    def shared(self, n_rows: int) -> "Noise":
        """One draw for the whole batch and for any number of calls, as learning uses. ``n_rows`` only affects speed."""
        for layer, factors in zip(self.layers, self._draw(()), strict=True):
            layer.share(factors, n_rows)
        return self

    def per_row(self, n_rows: int) -> "Noise":
        """One draw for each row, so that environments explore independently."""
        for layer, factors in zip(self.layers, self._draw((n_rows,)), strict=True):
            layer.draw.factors = factors
        return self

    def get_state(self) -> list[np.ndarray]:
        """The stock, as an array of (draws, ..., numbers) for each shape."""
        joined = ([th.cat(sum(draw, ()), dim=-1) for draw in draws] for draws in self.stock.values())
        return [th.stack(draws).cpu().numpy() for draws in joined]

    def set_state(self, stock: list[np.ndarray]) -> None:
        self.stock = {
            numbers.shape[1:-1]: self._split(th.tensor(numbers, device=self.layers[0].weight.device))
            for numbers in stock
            if numbers.shape[-1] == sum(self.sizes)
        }

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        for layer in self.layers:
            layer.draw.factors = layer.draw.parameters = None

    def _draw(self, shape: tuple[int, ...]) -> list[Factors]:
        if not self.layers:
            return []
        draws = self.stock.pop(shape, None) or self._draw_ahead(shape)
        if len(draws) > 1:
            self.stock[shape] = draws
        return draws.pop()

    @th.inference_mode(False)
    def _draw_ahead(self, shape: tuple[int, ...]) -> list[list[Factors]]:
        width = sum(self.sizes)
        count = max(STOCKED_NUMBERS // (math.prod(shape) * width), 1)
        normal = th.randn((count, *shape, width), device=self.layers[0].weight.device)
        return self._split(normal.abs().sqrt_().copysign_(normal))

    def _split(self, numbers: th.Tensor) -> list[list[Factors]]:
        sides = [side.unbind() for side in numbers.split_with_sizes(self.sizes, dim=-1)]
        return [list(zip(draw[::2], draw[1::2], strict=True)) for draw in zip(*sides, strict=True)]
