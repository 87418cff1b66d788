"""Linear layers whose large products go through oneDNN.

torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which torch also
ships, takes half the time there.
"""

from typing import Any, TypeVar

import torch as th
from torch import nn
from torch.nn import functional as F

Layer = TypeVar("Layer", bound=nn.Linear)
HAS_ONEDNN = th.backends.mkldnn.is_available() and th.backends.cpu.get_cpu_capability() == "AVX512"
MIN_ONEDNN_MULTIPLICATIONS = 3_000_000  # below this, its overhead outweighs its speed


def linear(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None = None) -> th.Tensor:
    """What ``F.linear`` gives, up to rounding."""
    if inputs.numel() * weight.shape[0] < MIN_ONEDNN_MULTIPLICATIONS or not _suits_onednn(inputs, weight):
        return F.linear(inputs, weight, bias)
    product = OneDNNProduct.apply if th.is_grad_enabled() else _product
    if inputs.dim() == 2:
        return product(inputs, weight, bias)
    return product(inputs.reshape(-1, weight.shape[1]), weight, bias).view(*inputs.shape[:-1], -1)


def _suits_onednn(inputs: th.Tensor, weight: th.Tensor) -> bool:
    is_plain = inputs.is_cpu and inputs.dtype == weight.dtype == th.float32
    is_rewritten = th.is_autocast_enabled("cpu") or th.jit.is_tracing() or th.compiler.is_compiling()
    return HAS_ONEDNN and is_plain and not (is_rewritten or th._C._are_functorch_transforms_active())


def _product(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
    bias = bias if bias is None else bias.contiguous()  # oneDNN ignores its strides
    return th.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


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

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        return linear(inputs, self.weight, self.bias)


def convert_linear_layers(module: nn.Module, layer_class: type[Layer]) -> list[Layer]:
    """Change the class of each plain, trainable linear layer in a module. Its hooks and attributes stay."""
    layers: list[Any] = [layer for layer in module.modules() if type(layer) is nn.Linear]
    layers = [layer for layer in layers if isinstance(layer.weight, nn.Parameter) and layer.weight.requires_grad]
    for layer in layers:
        layer.__class__ = layer_class
    return layers
