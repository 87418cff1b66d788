"""Factorised Gaussian noise on linear layers (Fortunato et al., 2018)."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch as th
from torch import nn
from torch.nn import functional as F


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
        self.drawn_parameters: tuple[th.Tensor, th.Tensor] | None = None
        self.row_noise: tuple[th.Tensor, th.Tensor] | None = None

    def draw_parameters(self, noise_in: th.Tensor, noise_out: th.Tensor) -> None:
        """Build one noisy weight and bias, for all rows and for any number of calls."""
        weight = th.addcmul(self.weight, self.weight_sigma * noise_in, noise_out.unsqueeze(1))
        bias = self.bias_sigma * noise_out
        self.drawn_parameters = weight, bias if self.bias is None else bias + self.bias

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        outputs = F.linear(inputs, *current_parameters(self))
        if self.row_noise is None:
            return outputs
        noise_in, noise_out = self.row_noise  # (rows, 1, in), (rows, 1, out)
        scaled = inputs.reshape(len(noise_in), -1, self.in_features) * noise_in
        return outputs + (F.linear(scaled, self.weight_sigma, self.bias_sigma) * noise_out).view_as(outputs)


def current_parameters(layer: nn.Linear) -> tuple[th.Tensor, th.Tensor]:
    """The weight and bias that a plain or noisy layer applies to every row right now."""
    return getattr(layer, "drawn_parameters", None) or (layer.weight, layer.bias)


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
        """One draw for the whole batch, as learning uses."""
        try:
            for layer, noise_in, noise_out in self._draw():
                layer.draw_parameters(noise_in, noise_out)
            yield
        finally:
            for layer in self.layers:
                layer.drawn_parameters = None

    @contextmanager
    def per_row(self, n_rows: int) -> Iterator[None]:
        """One draw for each row, so that environments explore independently."""
        try:
            for layer, noise_in, noise_out in self._draw(n_rows, 1):
                layer.row_noise = noise_in, noise_out
            yield
        finally:
            for layer in self.layers:
                layer.row_noise = None

    def _draw(self, *shape: int) -> Iterator[tuple[NoisyLinear, th.Tensor, th.Tensor]]:
        if self.layers:
            normal = th.randn(*shape, sum(self.sizes), device=self.layers[0].weight.device)
            factors = normal.abs().sqrt_().copysign_(normal).split_with_sizes(self.sizes, dim=-1)
            yield from zip(self.layers, factors[::2], factors[1::2], strict=True)
