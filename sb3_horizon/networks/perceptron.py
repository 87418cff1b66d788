"""Linear layers with ReLU between them, in NumPy and as one step of autograd."""

from typing import Any

import numpy as np
import torch as th

from sb3_horizon.backends.jit import jit
from sb3_horizon.networks.blas import apply_layer, beats_torch
from sb3_horizon.networks.linear import Linear, rounds
from sb3_horizon.networks.noisy import NoisyLinear
from sb3_horizon.networks.precision import Rounding
from sb3_horizon.networks.shortcuts import InPlaceReLU, Layers, suits_kernels
from sb3_horizon.networks.streams import Streams


def plain_layers(hidden: Layers, streams: Streams) -> list[Linear] | None:
    """The linear layers, if they form one chain with nothing but ReLU between them."""
    chain: list[Any] = [*hidden, *streams.streams[0].children()]
    linears, activations = chain[::2], chain[1::2]
    is_plain = {*map(type, linears)} <= {Linear, NoisyLinear} and {*map(type, activations)} == {InPlaceReLU}
    return linears if is_plain and type(streams) is Streams and len(streams.streams) == 1 else None


def is_faster(layers: list[Linear], n_rows: int, rounding: Rounding) -> bool:
    """Whether :func:`perceptron` can run these layers right now, and gains by it."""
    if not suits_kernels(layers[0].weight):
        return False
    weight = max([layer.weight for layer in layers], key=th.numel)
    return not rounds(n_rows, weight, rounding) and beats_torch(n_rows * weight.numel())


def perceptron(inputs: th.Tensor, parameters: list[th.Tensor]) -> th.Tensor:
    """Run the layers, given as each one's weight and bias, on (rows, features) that need no gradient."""
    if th.is_grad_enabled():
        return PerceptronStep.apply(inputs, *parameters)
    return _forward(inputs.numpy(), [parameter.numpy() for parameter in parameters])[0]


class PerceptronStep(th.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: th.Tensor, *parameters: th.Tensor) -> th.Tensor:
        ctx.parameters = [parameter.numpy() for parameter in parameters]
        outputs, ctx.inputs = _forward(inputs.numpy(), ctx.parameters)
        return outputs

    @staticmethod
    @np.errstate(all="ignore")
    def backward(ctx: Any, for_outputs: th.Tensor) -> tuple[th.Tensor | None, ...]:
        gradient, gradients = for_outputs.contiguous().numpy().T, []
        ones = np.ones(gradient.shape[1], gradient.dtype)
        for depth, inputs in reversed(list(enumerate(ctx.inputs))):
            gradients += [gradient.dot(ones), gradient.dot(inputs.T)]  # for the bias, and for the weight
            if depth > 0:
                gradient = ctx.parameters[2 * depth].T.dot(gradient)
                _back_through_relu(gradient, inputs)
        return None, *map(th.from_numpy, reversed(gradients))


@np.errstate(all="ignore")  # as in torch. The update checks its own results.
def _forward(rows: np.ndarray, parameters: list[np.ndarray]) -> tuple[th.Tensor, list[np.ndarray]]:
    """The outputs, and each layer's input. Those are columns, as for :func:`apply_layer`."""
    *hidden, last_weight, last_bias = parameters
    inputs = [rows.T]
    for weight, bias in zip(hidden[::2], hidden[1::2], strict=True):
        inputs.append(weight.dot(inputs[-1]))
        _add_bias_and_relu(inputs[-1], bias)
    return apply_layer(inputs[-1], last_weight, last_bias), inputs


@jit()
def _add_bias_and_relu(outputs: np.ndarray, biases: np.ndarray) -> None:
    for i, bias in enumerate(biases):
        for j in range(outputs.shape[1]):
            value = outputs[i, j] + bias
            outputs[i, j] = np.float32(0) if value < 0 else value  # which keeps a NaN


@jit()
def _back_through_relu(gradient: np.ndarray, outputs: np.ndarray) -> None:
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            gradient[i, j] *= outputs[i, j] > 0
