"""Ways past ``nn.Module``'s bookkeeping, which for a small network costs as much as its arithmetic."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain
from typing import Any

import torch as th
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

ONE = th.tensor(1.0, dtype=th.float32, device="cpu")


def call(module: nn.Module, inputs: Any) -> Any:
    """``module(inputs)``, going straight to ``forward`` unless the module has hooks."""
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks:
        return module(inputs)
    return module.forward(inputs)


class Snapshot:
    """Tells quickly whether some modules, with all that is in them, are still the same and still without hooks."""

    def __init__(self, *roots: nn.Module) -> None:
        self.roots, self.modules = roots, [module for root in roots for module in root.modules()]
        self.tables = [module._modules for module in self.modules]
        self.layout = self._layout()
        names = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
        self.hooks = [getattr(module, name) for module in self.modules for name in names]

    def shows(self, *roots: nn.Module) -> bool:
        return roots == self.roots and self._layout() == self.layout and not any(self.hooks)

    def _layout(self) -> list[Any]:
        return [*map(type, self.modules), *chain.from_iterable(map(dict.values, self.tables))]


def without_gradients() -> AbstractContextManager:
    """``th.inference_mode()`` without its Python layers. The compiler needs ``th.no_grad()`` instead."""
    return th.no_grad() if th.compiler.is_dynamo_compiling() else th._C._InferenceMode(True)


def backward(loss: th.Tensor) -> None:
    """``loss.backward()`` on the CPU, without its Python layers."""
    th.autograd.Variable._execution_engine.run_backward(
        (loss,), (ONE,), False, False, (), allow_unreachable=True, accumulate_grad=True
    )


def suits_kernels(tensor: th.Tensor, dtype: th.dtype = th.float32) -> bool:
    """Whether a CPU kernel for this type may take the tensor. Tracers and transforms follow only torch's usual ones."""
    is_rewritten = th.compiler.is_compiling() or th.jit.is_tracing() or th._C._are_functorch_transforms_active()
    return not is_rewritten and tensor.is_cpu and tensor.dtype is dtype


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return th.compile(function)


class Registered:
    """Finds a module's parameter, buffer or child at once. ``nn.Module`` waits for a normal lookup to fail."""

    def __init__(self, table: str) -> None:
        self.table = table

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, module: nn.Module | None, owner: type) -> Any:
        try:
            return module.__dict__[self.table][self.name]
        except KeyError:
            raise AttributeError(self.name) from None


def parameter() -> Any:
    return Registered("_parameters")


def buffer() -> Any:
    return Registered("_buffers")


def child() -> Any:
    return Registered("_modules")


class Layers(nn.Sequential):
    """``nn.Sequential``, running its layers with :func:`call`."""

    def forward(self, inputs: Any) -> Any:
        for layer in self._modules.values():
            inputs = call(layer, inputs)
        return inputs


class InPlaceReLU(nn.ReLU):
    """Overwrites the output of the linear or convolutional layer before it, which saves an allocation."""

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        return inputs.relu_()


class Flattener(FlattenExtractor):
    def forward(self, observations: th.Tensor) -> th.Tensor:
        return observations if observations.dim() == 2 else observations.flatten(1)


def streamline(network: nn.Module) -> None:
    for module in network.modules():
        if type(module) is FlattenExtractor:
            module.__class__ = Flattener
