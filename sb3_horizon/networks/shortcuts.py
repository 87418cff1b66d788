"""Ways past ``nn.Module``'s bookkeeping, which for a small network costs as much as its arithmetic."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn


def call(module: nn.Module, inputs: Any) -> Any:
    """``module(inputs)``, going straight to ``forward`` unless the module has hooks."""
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks:
        return module(inputs)
    return module.forward(inputs)


def without_gradients() -> AbstractContextManager:
    """``th.inference_mode()`` without its Python layers. The compiler needs ``th.no_grad()`` instead."""
    return th.no_grad() if th.compiler.is_dynamo_compiling() else th._C._InferenceMode(True)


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


def preprocessor(space: spaces.Space, normalize_images: bool) -> Callable[[Any], Any]:
    """SB3's ``preprocess_obs`` for one space. A ``Box`` is looked at only once."""
    if not isinstance(space, spaces.Box):
        return partial(preprocess_obs, observation_space=space, normalize_images=normalize_images)
    return _scale_image if normalize_images and is_image_space(space) else _as_float


def _as_float(observations: th.Tensor) -> th.Tensor:
    return observations if observations.dtype is th.float32 else observations.float()


def _scale_image(images: th.Tensor) -> th.Tensor:
    return images.to(th.float32, copy=True).div_(255)
