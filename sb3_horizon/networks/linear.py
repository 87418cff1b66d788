"""The linear layer."""

from typing import Any

import torch as th
from torch import nn

from sb3_horizon.backends.products import linear


class Linear(nn.Linear):
    """``nn.Linear``, multiplying by the back end's fastest route."""

    is_exact = True  # whether it stays in float32 under mixed precision

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        return linear(inputs, self.weight, self.bias, self.is_exact)


def convert_linear_layers[Layer: nn.Linear](module: nn.Module, layer_class: type[Layer]) -> list[Layer]:
    """Change the class of each plain, trainable linear layer in a module. Its hooks and attributes stay."""
    layers: list[Any] = [layer for layer in module.modules() if type(layer) is nn.Linear]
    layers = [layer for layer in layers if isinstance(layer.weight, nn.Parameter) and layer.weight.requires_grad]
    for layer in layers:
        layer.__class__ = layer_class
    return layers
