"""Linear layers whose large products go through NumPy or oneDNN, in bfloat16 where that is switched on.

torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which torch also
ships, takes half the time there.
"""

from typing import Any, TypeVar

import numpy as np
import torch as th
from torch import nn
from torch.nn import functional as F

from sb3_horizon.networks.blas import OneBlasThread, apply_layer, beats_torch
from sb3_horizon.networks.precision import Rounding
from sb3_horizon.networks.shortcuts import parameter, suits_kernels

Layer = TypeVar("Layer", bound=nn.Linear)
HAS_ONEDNN = th.backends.mkldnn.is_available() and th.backends.cpu.get_cpu_capability() == "AVX512"
# Below these numbers of multiplications, each route's overheads outweigh its speed.
MIN_NUMPY_MULTIPLICATIONS = 1_500_000
MIN_ONEDNN_MULTIPLICATIONS = 3_000_000
MIN_ROUNDED_MULTIPLICATIONS = 8_000_000
MIN_ROUNDED_ROWS = 32  # with fewer, rounding the weight takes longer than it saves
# The second factor is repacked at each call. So a weight goes first if it has this many times the batch's rows.
MIN_ROWS_RATIO_TO_SWAP = 8


def linear(
    inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None = None, rounding: Rounding | None = None
) -> th.Tensor:
    """What ``F.linear`` gives, up to rounding."""
    size = inputs.numel() * weight.shape[0]  # no plain integer in an export for batches of any size
    if (type(size) is not int or size < MIN_NUMPY_MULTIPLICATIONS) and weight.dtype is inputs.dtype:
        return F.linear(inputs, weight, bias)
    if rounds(inputs.numel() // weight.size(1), weight, rounding):
        product = _rounded_product
    elif not _is_plain(inputs, weight):
        return F.linear(inputs, weight, bias)
    elif size < MIN_ROUNDED_MULTIPLICATIONS and bias is not None and not th.is_grad_enabled() and beats_torch(size):
        product = _numpy_product
    elif HAS_ONEDNN and size >= MIN_ONEDNN_MULTIPLICATIONS:
        product = OneDNNProduct.apply if th.is_grad_enabled() else _product
    else:
        return F.linear(inputs, weight, bias)
    if inputs.dim() == 2:
        return product(inputs, weight, bias)
    return product(inputs.reshape(-1, weight.shape[1]), weight, bias).view(*inputs.shape[:-1], -1)


def rounds(n_rows: int, weight: th.Tensor, rounding: Rounding | None) -> bool:
    """Whether a product of so many rows with this weight is done in bfloat16."""
    if rounding is None or not rounding.on:
        return False
    is_large = n_rows >= MIN_ROUNDED_ROWS and n_rows * weight.numel() >= MIN_ROUNDED_MULTIPLICATIONS
    return is_large or weight.dtype is th.bfloat16


def _rounded_product(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
    rounded, weight = inputs.bfloat16(), weight.bfloat16()
    product = (weight @ rounded.T).T if _weight_goes_first(inputs, weight) else rounded @ weight.T
    outputs = product.to(inputs.dtype, memory_format=th.contiguous_format)
    return outputs if bias is None else outputs.add_(bias)


def _weight_goes_first(inputs: th.Tensor, weight: th.Tensor) -> bool:
    return weight.is_contiguous() and weight.shape[0] >= MIN_ROWS_RATIO_TO_SWAP * inputs.shape[0]


def _is_plain(inputs: th.Tensor, weight: th.Tensor) -> bool:
    return suits_kernels(inputs) and weight.dtype is inputs.dtype and not th.is_autocast_enabled("cpu")


def _numpy_product(inputs: th.Tensor, weight: th.Tensor, bias: Any) -> th.Tensor:
    with OneBlasThread(), np.errstate(all="ignore"):
        return apply_layer(inputs.numpy().T, weight.numpy(), bias.numpy())


def _product(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
    multiply = th.ops.mkldnn._linear_pointwise.default
    if _weight_goes_first(inputs, weight):
        outputs = multiply(weight, inputs, None, "none", [], "").T.clone(memory_format=th.contiguous_format)
        return outputs if bias is None else outputs.add_(bias)
    bias = bias if bias is None else bias.contiguous()  # oneDNN ignores its strides
    return multiply(inputs, weight, bias, "none", [], "")


class OneDNNProduct(th.autograd.Function):
    """oneDNN's linear layer on (rows, features), with a gradient, which torch does not give it."""

    @staticmethod
    def forward(ctx: Any, inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            linear(gradient, weight.T) if for_inputs else None,
            linear(gradient.T, inputs.T) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )


class Linear(nn.Linear):
    """``nn.Linear``, multiplying with :func:`linear`."""

    weight = parameter()
    bias = parameter()
    rounding: Rounding | None = None

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        return linear(inputs, self.weight, self.bias, self.rounding)


def convert_linear_layers[Layer: nn.Linear](module: nn.Module, layer_class: type[Layer]) -> list[Layer]:
    """Change the class of each plain, trainable linear layer in a module. Its hooks and attributes stay."""
    layers: list[Any] = [layer for layer in module.modules() if type(layer) is nn.Linear]
    layers = [layer for layer in layers if isinstance(layer.weight, nn.Parameter) and layer.weight.requires_grad]
    for layer in layers:
        layer.__class__ = layer_class
    return layers
