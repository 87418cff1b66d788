"""A noisy layer's weight, for the CPU. One pass over memory does what takes torch up to four, and so does one
for the gradient. Layers too large for the caches spend most of their time on those passes.
"""

from collections.abc import Container
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch as th

from sb3_horizon.backends.jit import jit
from sb3_horizon.networks.precision import bits_of, pack, unpack
from sb3_horizon.networks.shortcuts import backward

MIN_LARGE_WEIGHTS = 250_000  # fewer stay in the caches


class NoisyGradient(NamedTuple):
    """The gradients of a layer's mean and sigma, kept as that of its noisy weight."""

    parameters: tuple[th.Tensor, th.Tensor]  # the mean and the sigma
    factors: tuple[np.ndarray, ...]  # the bits of the weight's gradient, noise_in and noise_out

    def share_out(self) -> tuple[th.Tensor, th.Tensor]:
        for_mean, for_sigma = (th.empty(part.shape) for part in self.parameters)
        _share_out(*self.factors, for_mean.numpy(), for_sigma.numpy())
        return for_mean, for_sigma

    def norm(self) -> float:
        return _sum_of_squares(*self.factors) ** 0.5


# The parameters whose gradients may be held, and the gradients held so far.
_holding: ContextVar[tuple[Container[th.Tensor], list[NoisyGradient]]] = ContextVar("holding")


def backward_holding(loss: th.Tensor, parameters: Container[th.Tensor]) -> list[NoisyGradient]:
    """``loss.backward()``, but large noisy layers among these parameters get no ``grad``. Theirs are returned."""
    held: list[NoisyGradient] = []
    token = _holding.set((parameters, held))
    try:
        backward(loss)
    finally:
        _holding.reset(token)
    alone = []
    for gradient in held:
        if all(part.grad is None for part in gradient.parameters):
            alone.append(gradient)
        else:  # it has another use too, as in a spectral norm or in a tied layer
            th.autograd.backward(gradient.parameters, gradient.share_out())
    return alone


class NoisyWeight(th.autograd.Function):
    """``(mean + sigma * outer(noise_out, noise_in)).to(dtype)``, in float32 or bfloat16."""

    @staticmethod
    def forward(
        ctx: Any, mean: th.Tensor, sigma: th.Tensor, noise_in: th.Tensor, noise_out: th.Tensor, dtype: th.dtype
    ) -> th.Tensor:
        ctx.parameters, ctx.noise = (mean, sigma), (noise_in.numpy(), noise_out.numpy())
        weight = th.empty_like(mean, dtype=dtype)
        _combine(mean.detach().numpy(), sigma.detach().numpy(), *ctx.noise, bits_of(weight))
        return weight

    @staticmethod
    @th.autograd.function.once_differentiable
    def backward(ctx: Any, for_weight: th.Tensor) -> tuple[th.Tensor | None, ...]:
        gradient = NoisyGradient(ctx.parameters, (bits_of(for_weight.contiguous()), *ctx.noise))
        wanted, held = _holding.get(((), []))
        if for_weight.numel() >= MIN_LARGE_WEIGHTS and all(_can_hold(part, wanted, held) for part in ctx.parameters):
            held.append(gradient)
            return None, None, None, None, None
        return *gradient.share_out(), None, None, None


def _can_hold(parameter: th.Tensor, wanted: Container[th.Tensor], held: list[NoisyGradient]) -> bool:
    is_watched = parameter._backward_hooks or parameter._post_accumulate_grad_hooks
    is_held = any(parameter is part for gradient in held for part in gradient.parameters)
    return parameter in wanted and parameter.requires_grad and not (is_watched or is_held)


@jit()
def _combine(
    mean: np.ndarray, sigma: np.ndarray, noise_in: np.ndarray, noise_out: np.ndarray, bits: np.ndarray
) -> None:
    for i, row_noise in enumerate(noise_out):
        for j in range(len(noise_in)):
            bits[i, j] = pack(mean[i, j] + sigma[i, j] * row_noise * noise_in[j], bits)


@jit()
def shares(gradient: np.float32, noise_in: np.float32, noise_out: np.float32) -> tuple[np.float32, np.float32]:
    """One weight's gradients for its mean and for its sigma."""
    return gradient, gradient * noise_out * noise_in


@jit()
def _share_out(
    bits: np.ndarray, noise_in: np.ndarray, noise_out: np.ndarray, for_mean: np.ndarray, for_sigma: np.ndarray
) -> None:
    for i, row_noise in enumerate(noise_out):
        for j in range(len(noise_in)):
            for_mean[i, j], for_sigma[i, j] = shares(unpack(bits[i, j], bits), noise_in[j], row_noise)


@jit(fastmath={"reassoc"})
def _sum_of_squares(bits: np.ndarray, noise_in: np.ndarray, noise_out: np.ndarray) -> float:
    total = 0.0
    for i, row_noise in enumerate(noise_out):
        in_row = np.float32(0)
        for j in range(len(noise_in)):
            for_mean, for_sigma = shares(unpack(bits[i, j], bits), noise_in[j], row_noise)
            in_row += for_mean * for_mean + for_sigma * for_sigma
        total += float(in_row)
    return total
