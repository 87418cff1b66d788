"""Putting the channels of images last in memory, where convolutions run fastest."""

import numpy as np
import torch as th

from sb3_horizon.backends.jit import jit
from sb3_horizon.backends.products import suits_kernels

MOST_CHANNELS = 8  # with more, the other layout is as fast


def channels_last(images: th.Tensor) -> th.Tensor:
    """The same batch, (batch, channels, height, width), with other strides."""
    if images.dim() != 4 or images.shape[1] > MOST_CHANNELS or images.stride(1) == 1:
        return images
    if suits_kernels(images, th.uint8):
        return th.ops.sb3_horizon.interleave(images.contiguous()).permute(0, 3, 1, 2)
    return th.stack(images.unbind(1), dim=-1).permute(0, 3, 1, 2)


def _empty(images: th.Tensor) -> th.Tensor:
    return images.new_empty(images.movedim(1, 3).shape)


def _interleaved(images: th.Tensor) -> th.Tensor:
    pixels = _empty(images)
    _interleave(images.flatten(2).numpy(), (0,) * images.shape[1], pixels.flatten(1).numpy())
    return pixels


th.library.define("sb3_horizon::interleave", "(Tensor images) -> Tensor")
th.library.impl("sb3_horizon::interleave", "cpu", _interleaved)
th.library.impl("sb3_horizon::interleave", "meta", _empty)


@jit()
def _interleave(images: np.ndarray, channels: tuple[int, ...], interleaved: np.ndarray) -> None:
    # A tuple's length is known to the compiler, which can then use vector instructions. torch takes ten times as long.
    for i in range(len(images)):
        planes, pixels = images[i], interleaved[i]
        for pixel in range(planes.shape[1]):
            for channel in range(len(channels)):
                pixels[pixel * len(channels) + channel] = planes[channel, pixel]
