"""A linear layer's product, through oneDNN or in bfloat16 where it is large enough to gain by that.

torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which torch also
ships, takes half the time there.
"""

from typing import Any

import torch as th
from torch.nn import functional as F

from sb3_horizon.backends.precision import is_mixed_precision

HAS_ONEDNN = th.backends.mkldnn.is_available() and th.backends.cpu.get_cpu_capability() == "AVX512"
# Below these numbers of multiplications, each route's overheads outweigh its speed.
MIN_ONEDNN_MULTIPLICATIONS = 1_000_000
MIN_BFLOAT16_MULTIPLICATIONS = 2_000_000
MIN_BFLOAT16_ROWS = 32  # with fewer, converting the weight takes longer than it saves
# The second factor is repacked at each call. So a weight goes first if it has this many times the batch's rows.
MIN_ROWS_RATIO_TO_SWAP = 8


def linear(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None = None, is_exact: bool = True) -> th.Tensor:
    """What ``F.linear`` gives, up to rounding.

    :param is_exact: whether the product stays in float32 under mixed precision
    """
    size = inputs.numel() * weight.shape[0]  # no plain integer in an export for batches of any size
    if (type(size) is not int or size < MIN_ONEDNN_MULTIPLICATIONS) and weight.dtype is inputs.dtype:
        return F.linear(inputs, weight, bias)
    if not is_exact and (weight.dtype is th.bfloat16 or takes_bfloat16(size // weight.numel(), weight)):
        product = _bfloat16_product
    elif HAS_ONEDNN and suits_kernels(inputs) and weight.dtype is inputs.dtype:
        product = OneDNNProduct.apply if th.is_grad_enabled() else _onednn_product
    else:
        return F.linear(inputs, weight, bias)
    if inputs.dim() == 2:
        return product(inputs, weight, bias)
    return product(inputs.reshape(-1, weight.shape[1]), weight, bias).view(*inputs.shape[:-1], -1)


def takes_bfloat16(n_rows: int, weight: th.Tensor) -> bool:
    is_large = n_rows >= MIN_BFLOAT16_ROWS and n_rows * weight.numel() >= MIN_BFLOAT16_MULTIPLICATIONS
    return is_mixed_precision() and is_large


def suits_kernels(tensor: th.Tensor, dtype: th.dtype = th.float32) -> bool:
    """Whether a CPU kernel for this type may take the tensor. Exports and transforms follow only torch's usual ones."""
    is_rewritten = th.compiler.is_compiling() or th.jit.is_tracing() or th._C._are_functorch_transforms_active()
    return not is_rewritten and tensor.is_cpu and tensor.dtype is dtype and not th.is_autocast_enabled("cpu")


def _weight_goes_first(inputs: th.Tensor, weight: th.Tensor) -> bool:
    return weight.is_cpu and weight.is_contiguous() and weight.shape[0] >= MIN_ROWS_RATIO_TO_SWAP * inputs.shape[0]


def _bfloat16_product(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
    rounded, weight = inputs.bfloat16(), weight.bfloat16()
    product = (weight @ rounded.T).T if _weight_goes_first(inputs, weight) else rounded @ weight.T
    outputs = product.to(inputs.dtype, memory_format=th.contiguous_format)
    return outputs if bias is None else outputs.add_(bias)


def _onednn_product(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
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
        return _onednn_product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            linear(gradient, weight.T) if for_inputs else None,
            linear(gradient.T, inputs.T) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )
