"""Turning observations into a network's input."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs

from sb3_horizon.backends.jit import jit
from sb3_horizon.networks.convolutions import MIN_LARGE_PIXELS, Convolutions, is_stack
from sb3_horizon.networks.precision import bits_of, pack
from sb3_horizon.networks.shortcuts import suits_kernels

BRIGHTEST = 255


def preprocessor(space: spaces.Space, normalize_images: bool) -> Callable[[Any], Any]:
    """SB3's ``preprocess_obs`` for one space. A ``Box`` is looked at only once."""
    if not isinstance(space, spaces.Box):
        return partial(preprocess_obs, observation_space=space, normalize_images=normalize_images)
    return _scale if normalize_images and is_image_space(space) else _as_float


def _as_float(observations: th.Tensor) -> th.Tensor:
    return observations if observations.dtype is th.float32 else observations.float()


def _scale(images: th.Tensor) -> th.Tensor:
    return images.to(th.float32, copy=True).div_(BRIGHTEST)


def is_large_stack(images: th.Tensor) -> bool:
    """Whether :func:`scale_for` can take these images, and gains by it."""
    return suits_kernels(images, th.uint8) and is_stack(images) and images.numel() >= MIN_LARGE_PIXELS


def scale_for(convolutions: Convolutions, images: th.Tensor) -> th.Tensor:
    """In one pass, scale bytes, round them if the convolutions would, and put the channels last in memory."""
    n_images, n_channels, height, width = images.shape
    dtype = th.bfloat16 if convolutions.rounds(images) else th.float32
    scaled = th.empty(n_images, height, width, n_channels, dtype=dtype, device=images.device)
    _interleave(images.contiguous().flatten(2).numpy(), (0,) * n_channels, bits_of(scaled.flatten(1)))
    return scaled.permute(0, 3, 1, 2)


@jit()
def _interleave(images: np.ndarray, channels: tuple[int, ...], bits: np.ndarray) -> None:
    # A tuple's length is known to the compiler, which can then use vector instructions. torch takes ten times as long.
    for i in range(len(images)):
        planes, pixels = images[i], bits[i]
        for pixel in range(planes.shape[1]):
            for channel in range(len(channels)):
                scaled = np.float32(planes[channel, pixel]) / np.float32(BRIGHTEST)
                pixels[pixel * len(channels) + channel] = pack(scaled, bits)
