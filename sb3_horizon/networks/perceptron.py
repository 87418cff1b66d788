"""Linear layers with ReLU between them, in NumPy and as one step of autograd.

A call to oneDNN costs as much as a product of some millions of multiplications. A call to NumPy costs next to nothing,
and unlike torch's default it uses AVX-512 on AMD processors.
"""

from typing import Any

import numpy as np
import torch as th
from numba import njit

from sb3_horizon.networks.blas import beats_torch
from sb3_horizon.networks.linear import Linear, rounds
from sb3_horizon.networks.noisy import NoisyLinear
from sb3_horizon.networks.precision import Rounding
from sb3_horizon.networks.shortcuts import InPlaceReLU, Layers, is_eager
from sb3_horizon.networks.streams import Streams


def plain_layers(hidden: Layers, streams: Streams) -> list[Linear] | None:
    """The linear layers, if they form one chain with nothing but ReLU between them."""
    chain: list[Any] = [*hidden, *streams.streams[0].children()]
    linears, activations = chain[::2], chain[1::2]
    is_plain = {*map(type, linears)} <= {Linear, NoisyLinear} and {*map(type, activations)} == {InPlaceReLU}
    return linears if is_plain and type(streams) is Streams and len(streams.streams) == 1 else None


def is_faster(layers: list[Linear], n_rows: int, rounding: Rounding) -> bool:
    """Whether :func:`perceptron` can run these layers right now, and gains by it."""
    weight = max([layer.weight for layer in layers], key=th.numel)
    is_usual = is_eager() and weight.is_cpu and weight.dtype is th.float32
    return is_usual and not rounds(n_rows, weight, rounding) and beats_torch(n_rows * weight.numel())


def perceptron(inputs: th.Tensor, parameters: list[th.Tensor]) -> th.Tensor:
    """Run the layers, given as each one's weight and bias, on (rows, features) that need no gradient."""
    if th.is_grad_enabled():
        return PerceptronStep.apply(inputs, *parameters)
    return th.from_numpy(_activations(inputs.numpy(), [parameter.numpy() for parameter in parameters])[-1])


class PerceptronStep(th.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: th.Tensor, *parameters: th.Tensor) -> th.Tensor:
        ctx.parameters = [parameter.numpy() for parameter in parameters]
        *ctx.inputs, outputs = _activations(inputs.numpy(), ctx.parameters)
        return th.from_numpy(outputs)

    @staticmethod
    @np.errstate(all="ignore")
    def backward(ctx: Any, for_outputs: th.Tensor) -> tuple[th.Tensor | None, ...]:
        gradient, gradients = for_outputs.contiguous().numpy(), []
        for depth, inputs in reversed(list(enumerate(ctx.inputs))):
            gradients += [_sum_rows(gradient), gradient.T.dot(inputs)]  # for the bias, and for the weight
            if depth > 0:
                gradient = gradient.dot(ctx.parameters[2 * depth])
                _back_through_relu(gradient, inputs)
        return None, *map(th.from_numpy, reversed(gradients))


@np.errstate(all="ignore")  # as in torch. The update checks its own results.
def _activations(inputs: np.ndarray, parameters: list[np.ndarray]) -> list[np.ndarray]:
    """The input of each layer, and then the last one's output."""
    activations = [inputs]
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        outputs, is_hidden = activations[-1].dot(weight.T), bias is not parameters[-1]
        _add_bias(outputs, bias, is_hidden)
        activations.append(outputs)
    return activations


@njit(cache=True)
def _add_bias(outputs: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    for i in range(len(outputs)):
        for j in range(len(bias)):
            value = outputs[i, j] + bias[j]
            outputs[i, j] = np.float32(0) if relu and value < 0 else value  # which keeps a NaN


@njit(cache=True)
def _back_through_relu(gradient: np.ndarray, outputs: np.ndarray) -> None:
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            gradient[i, j] *= outputs[i, j] > 0


@njit(cache=True)
def _sum_rows(rows: np.ndarray) -> np.ndarray:
    total = np.zeros(rows.shape[1], rows.dtype)
    for i in range(len(rows)):
        for j in range(len(total)):
            total[j] += rows[i, j]
    return total
