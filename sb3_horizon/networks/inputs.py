"""Turning observations into a network's input."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs

from sb3_horizon.backends.images import channels_last
from sb3_horizon.backends.products import suits_kernels

BRIGHTEST = 255


def preprocessor(space: spaces.Space, normalize_images: bool, for_convolutions: bool = False) -> Callable[[Any], Any]:
    """SB3's ``preprocess_obs`` for one space. A ``Box`` is looked at only once."""
    if not isinstance(space, spaces.Box):
        return partial(preprocess_obs, observation_space=space, normalize_images=normalize_images)
    return partial(_scale, for_convolutions) if normalize_images and is_image_space(space) else _as_float


def _as_float(observations: th.Tensor) -> th.Tensor:
    return observations if observations.dtype is th.float32 else observations.float()


def _scale(for_convolutions: bool, images: th.Tensor) -> th.Tensor:
    if for_convolutions and suits_kernels(images, th.uint8):
        images = channels_last(images)  # while they are still small
    return images.to(th.float32, copy=True).div_(BRIGHTEST)
