"""Factorised Gaussian noise on linear layers (Fortunato et al., 2018)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch as th
from torch import nn
from torch.nn import functional as F


@dataclass
class Draw:
    """A layer's noise while it is on. It is no module, since setting a module's attributes is slow."""

    parameters: tuple[th.Tensor, th.Tensor] | None = None  # the noisy weight and bias, for all rows
    row_factors: tuple[th.Tensor, th.Tensor] | None = None  # or else (rows, in) and (rows, out)


def perturbed(mean: th.Tensor, sigma: th.Tensor, noise_in: th.Tensor, noise_out: th.Tensor) -> th.Tensor:
    """``mean + sigma * noise_in * noise_out``, from (out, in), (out, in), (in,) and (out, 1)."""
    weight = sigma * noise_in
    return th.addcmul(mean, weight, noise_out, out=weight)


class Perturb(th.autograd.Function):
    """:func:`perturbed` with a gradient. Large layers are bound by memory, and autograd would use twice as much."""

    @staticmethod
    def forward(ctx: Any, mean: th.Tensor, sigma: th.Tensor, noise_in: th.Tensor, noise_out: th.Tensor) -> th.Tensor:
        ctx.save_for_backward(noise_in, noise_out)
        return perturbed(mean, sigma, noise_in, noise_out)

    @staticmethod
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor, th.Tensor, None, None]:
        noise_in, noise_out = ctx.saved_tensors
        return gradient, (gradient * noise_in).mul_(noise_out), None, None


class NoisyLinear(nn.Linear):
    """A linear layer whose ``weight`` and ``bias`` are means. It adds noise only inside a :class:`Noise` block.

    :param layer: the layer whose parameters become the means
    :param noise_std: the starting scale of the noise, before division by the root of the fan-in
    """

    def __init__(self, layer: nn.Linear, noise_std: float) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        sigma = noise_std / layer.in_features**0.5
        self.weight_sigma = nn.Parameter(th.full_like(layer.weight, sigma))
        self.bias_sigma = nn.Parameter(layer.weight.new_full((layer.out_features,), sigma))
        self.draw = Draw()

    def noisy_parameters(self, noise_in: th.Tensor, noise_out: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        perturb = Perturb.apply if th.is_grad_enabled() else perturbed
        weight, bias = perturb(self.weight, self.weight_sigma, noise_in, noise_out.unsqueeze(1)), self.bias
        return weight, self.bias_sigma * noise_out if bias is None else th.addcmul(bias, self.bias_sigma, noise_out)

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        if self.draw.row_factors is None:
            return F.linear(inputs, *current_parameters(self))
        # Factorised noise needs no weight matrix for each row. A row may have become several on its way here.
        noise_in, noise_out = self.draw.row_factors
        if inputs.shape != noise_in.shape:
            repeats = inputs.numel() // noise_in.numel()
            noise_in = noise_in.repeat_interleave(repeats, dim=0).view(inputs.shape)
            noise_out = noise_out.repeat_interleave(repeats, dim=0).view(*inputs.shape[:-1], -1)
        spread = F.linear(inputs * noise_in, self.weight_sigma, self.bias_sigma)
        return th.addcmul(F.linear(inputs, self.weight, self.bias), spread, noise_out)


def current_parameters(layer: nn.Linear) -> tuple[th.Tensor, th.Tensor]:
    """The weight and bias that a plain or noisy layer applies to every row right now."""
    return (isinstance(layer, NoisyLinear) and layer.draw.parameters) or (layer.weight, layer.bias)


def add_noise(module: nn.Module, noise_std: float) -> None:
    """Make every plain, trainable linear layer inside a module noisy."""
    for name, child in module.named_children():
        if type(child) is nn.Linear and isinstance(child.weight, nn.Parameter) and child.weight.requires_grad:
            setattr(module, name, NoisyLinear(child, noise_std))
        else:
            add_noise(child, noise_std)


class Noise:
    """Switches on fresh noise in all the noisy layers of a network, with one call to the generator."""

    def __init__(self, network: nn.Module) -> None:
        self.layers = [module for module in network.modules() if isinstance(module, NoisyLinear)]
        self.sizes = [size for layer in self.layers for size in (layer.in_features, layer.out_features)]

    @contextmanager
    def shared(self) -> Iterator[None]:
        """One draw for the whole batch and for any number of calls, as learning uses."""
        try:
            for layer, noise_in, noise_out in self._draw():
                layer.draw.parameters = layer.noisy_parameters(noise_in, noise_out)
            yield
        finally:
            for layer in self.layers:
                layer.draw.parameters = None

    @contextmanager
    def per_row(self, n_rows: int) -> Iterator[None]:
        """One draw for each row, so that environments explore independently."""
        try:
            for layer, noise_in, noise_out in self._draw(n_rows):
                layer.draw.row_factors = noise_in, noise_out
            yield
        finally:
            for layer in self.layers:
                layer.draw.row_factors = None

    def _draw(self, *shape: int) -> Iterator[tuple[NoisyLinear, th.Tensor, th.Tensor]]:
        if self.layers:
            normal = th.randn((*shape, sum(self.sizes)), device=self.layers[0].weight.device)
            factors = normal.abs().sqrt_().copysign_(normal).split_with_sizes(self.sizes, dim=-1)
            yield from zip(self.layers, factors[::2], factors[1::2], strict=True)
