"""A noisy layer's weight in bfloat16, for the CPU. One pass over memory does what takes torch four, and so does one
for the gradient. Layers too large for the caches spend most of their time on those passes.
"""

from typing import Any

import numpy as np
import torch as th
from numba import njit

DROPPED_BITS = 16  # a bfloat16 is the upper half of a float32
HALF_OF_LAST_PLACE = 1 << (DROPPED_BITS - 1)


class RoundedNoisyWeight(th.autograd.Function):
    """``(mean + sigma * outer(noise_out, noise_in)).bfloat16()``."""

    @staticmethod
    def forward(ctx: Any, mean: th.Tensor, sigma: th.Tensor, noise_in: th.Tensor, noise_out: th.Tensor) -> th.Tensor:
        ctx.noise = noise_in.numpy(), noise_out.numpy()
        weight = th.empty_like(mean, dtype=th.bfloat16)
        _combine(mean.detach().numpy(), sigma.detach().numpy(), *ctx.noise, weight.view(th.uint16).numpy())
        return weight

    @staticmethod
    @th.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        for_mean, for_sigma = th.empty(gradient.shape), th.empty(gradient.shape)
        _share_out(gradient.contiguous().view(th.uint16).numpy(), *ctx.noise, for_mean.numpy(), for_sigma.numpy())
        return for_mean, for_sigma, None, None


@njit(cache=True)
def _combine(
    mean: np.ndarray, sigma: np.ndarray, noise_in: np.ndarray, noise_out: np.ndarray, bits: np.ndarray
) -> None:
    for i, row_noise in enumerate(noise_out):
        for j in range(len(noise_in)):
            weight = np.float32(mean[i, j] + sigma[i, j] * row_noise * noise_in[j])
            bits[i, j] = (weight.view(np.uint32) + HALF_OF_LAST_PLACE) >> DROPPED_BITS


@njit(cache=True)
def _share_out(
    bits: np.ndarray, noise_in: np.ndarray, noise_out: np.ndarray, for_mean: np.ndarray, for_sigma: np.ndarray
) -> None:
    for i, row_noise in enumerate(noise_out):
        for j in range(len(noise_in)):
            gradient = np.uint32(bits[i, j] << DROPPED_BITS).view(np.float32)
            for_mean[i, j], for_sigma[i, j] = gradient, gradient * row_noise * noise_in[j]
