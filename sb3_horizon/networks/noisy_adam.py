"""Adam for a large noisy layer on the CPU. Its gradients are worked out on the way, and never reach memory."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch as th

from sb3_horizon.backends.jit import jit
from sb3_horizon.networks.noisy_kernel import NoisyGradient, shares
from sb3_horizon.networks.precision import unpack


class Stepped(NamedTuple):
    """A parameter with its two moments, and the numbers that hold for all of its weights."""

    weights: np.ndarray
    averages: np.ndarray
    squares: np.ndarray
    scale: np.float32  # of the gradient
    average_rate: np.float32
    square_rate: np.float32
    step_size: np.float32  # this and eps include the corrections for bias
    eps: np.float32


def step_noisy_layer(optimizer: th.optim.Optimizer, gradient: NoisyGradient, excess: float) -> None:
    """Step the mean and the sigma as the optimiser would, with their gradients divided by ``excess``."""
    group = optimizer.param_groups[0]
    _step(*gradient.factors, *(_begin(part, optimizer.state[part], group, excess) for part in gradient.parameters))


def _begin(parameter: th.Tensor, state: dict[str, Any], group: dict[str, Any], excess: float) -> Stepped:
    n_steps, (beta1, beta2) = float(state["step"].add_(1)), group["betas"]
    correction = math.sqrt(1 - beta2**n_steps)
    return Stepped(
        weights=parameter.detach().numpy(),
        averages=state["exp_avg"].numpy(),
        squares=state["exp_avg_sq"].numpy(),
        scale=np.float32(1 / excess),
        average_rate=np.float32(1 - beta1),
        square_rate=np.float32(1 - beta2),
        step_size=np.float32(group["lr"] * correction / (1 - beta1**n_steps)),
        eps=np.float32(group["eps"] * correction),
    )


@jit(error_model="numpy")
def _step(bits: np.ndarray, noise_in: np.ndarray, noise_out: np.ndarray, mean: Stepped, sigma: Stepped) -> None:
    for i, row_noise in enumerate(noise_out):
        for j in range(len(noise_in)):
            for_mean, for_sigma = shares(unpack(bits[i, j], bits), noise_in[j], row_noise)
            _step_weight(mean, i, j, for_mean)
            _step_weight(sigma, i, j, for_sigma)


@jit(inline="always")
def _step_weight(stepped: Stepped, i: int, j: int, gradient: np.float32) -> None:
    weights, averages, squares, scale, average_rate, square_rate, step_size, eps = stepped
    gradient *= scale
    average = averages[i, j] + average_rate * (gradient - averages[i, j])
    square = squares[i, j] + square_rate * (gradient * gradient - squares[i, j])
    averages[i, j], squares[i, j] = average, square
    weights[i, j] -= step_size * average / (np.sqrt(square) + eps)
