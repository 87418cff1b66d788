"""Turning observations into a network's input."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from numba import njit
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs

from sb3_horizon.networks.convolutions import MAX_STACKED_CHANNELS, MIN_LARGE_PIXELS, Convolutions
from sb3_horizon.networks.precision import bits_of, pack
from sb3_horizon.networks.shortcuts import is_eager

BRIGHTEST = 255


def preprocessor(
    space: spaces.Space, normalize_images: bool, convolutions: Convolutions | None = None
) -> Callable[[Any], Any]:
    """SB3's ``preprocess_obs`` for one space. A ``Box`` is looked at only once.

    :param convolutions: those that the result goes straight to, if any. It then has the layout and type that suit them.
    """
    if not isinstance(space, spaces.Box):
        return partial(preprocess_obs, observation_space=space, normalize_images=normalize_images)
    if not (normalize_images and is_image_space(space)):
        return _as_float
    return partial(_scale_for, convolutions) if convolutions and space.shape[0] <= MAX_STACKED_CHANNELS else _scale


def _as_float(observations: th.Tensor) -> th.Tensor:
    return observations if observations.dtype is th.float32 else observations.float()


def _scale(images: th.Tensor) -> th.Tensor:
    return images.to(th.float32, copy=True).div_(BRIGHTEST)


def _scale_for(convolutions: Convolutions, images: th.Tensor) -> th.Tensor:
    """One pass scales bytes, rounds them if the convolutions would, and puts the channels last in memory."""
    is_plain = is_eager() and images.is_cpu and images.dtype is th.uint8 and images.dim() == 4
    if not is_plain or images.numel() < MIN_LARGE_PIXELS:
        return _scale(images)
    n_images, n_channels, height, width = images.shape
    dtype = th.bfloat16 if convolutions.rounds(images) else th.float32
    scaled = th.empty(n_images, height, width, n_channels, dtype=dtype, device=images.device)
    _interleave(images.contiguous().flatten(2).numpy(), (0,) * n_channels, bits_of(scaled.flatten(1)))
    return scaled.permute(0, 3, 1, 2)


@njit(cache=True)
def _interleave(images: np.ndarray, channels: tuple[int, ...], bits: np.ndarray) -> None:
    # A tuple's length is known to the compiler, which can then use vector instructions. torch takes ten times as long.
    for i in range(len(images)):
        planes, pixels = images[i], bits[i]
        for pixel in range(planes.shape[1]):
            for channel in range(len(channels)):
                scaled = np.float32(planes[channel, pixel]) / np.float32(BRIGHTEST)
                pixels[pixel * len(channels) + channel] = pack(scaled, bits)
