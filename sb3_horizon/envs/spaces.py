"""Bringing any observation space into a form that SB3's buffers and extractors take."""

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces

from sb3_horizon.functional.masking import MASK_KEY

OBSERVATION_KEY = "observation"  # that of a plain observation, once it shares a Dict with its mask
ARRAYS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def parts_of(whole: Any) -> dict[str, Any]:
    """A flat space or observation as a dict, whether it is one or not."""
    if isinstance(whole, spaces.Dict):
        return whole.spaces
    return whole if isinstance(whole, dict) else {OBSERVATION_KEY: whole}


def is_flat(space: spaces.Space) -> bool:
    """Whether a space is one array or a ``Dict`` of arrays, which is all that SB3 takes."""
    return all(isinstance(part, ARRAYS) for part in parts_of(space).values())


class Unnesting:
    """Turns tuples and nested dicts into a flat dict, whose keys are the paths joined by underscores.

    Parts that are not arrays, such as text, are left out with a warning.
    """

    def __init__(self, space: spaces.Space) -> None:
        self.paths: dict[str, tuple] = {}
        parts: dict[str, spaces.Space] = {}
        for path, part in _leaves(space):
            key = "_".join(map(str, path)) or OBSERVATION_KEY
            if key in parts:
                raise ValueError(f"Two parts of the observation would both be named {key!r}.")
            if isinstance(part, ARRAYS):
                self.paths[key], parts[key] = path, part
            else:
                warnings.warn(f"The agent will not see {key!r}, since {type(part).__name__} is no array.", stacklevel=3)
        if not parts:
            raise ValueError(f"No part of {space} is an array that a network could take.")
        self.space = spaces.Dict(parts)

    def __call__(self, observation: Any) -> dict[str, Any]:
        """:param observation: one, or a batch"""
        return {key: _at(observation, path) for key, path in self.paths.items()}


def _leaves(space: spaces.Space, path: tuple = ()) -> Iterator[tuple[tuple, spaces.Space]]:
    if path == (MASK_KEY,) and isinstance(space, spaces.Tuple):  # a mask for each part of an action
        yield path, spaces.Box(0, 1, (spaces.flatdim(space),))
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _at(observation: Any, path: tuple) -> Any:
    part = reduce(getitem, path, observation)
    is_split = path == (MASK_KEY,) and isinstance(part, tuple)
    return np.concatenate(part, axis=-1, dtype=np.float32) if is_split else np.asarray(part)


def find_part(observation: Any, key: str) -> Any:
    """What :class:`Unnesting` would put under a key, or None. A model that plays no longer has the nested space."""
    if not isinstance(observation, dict | tuple | list):
        return None
    for name, part in observation.items() if isinstance(observation, dict) else enumerate(observation):
        if key == str(name):
            return _at(observation, (name,))
        if key.startswith(f"{name}_") and (found := find_part(part, key.removeprefix(f"{name}_"))) is not None:
            return found
    return None


def storable(space: spaces.Space) -> spaces.Space:
    """The same arrays, for SB3: it mistakes the shape of a two-dimensional ``MultiDiscrete``, and rounds to a type."""
    if isinstance(space, spaces.Dict):
        parts = {key: storable(part) for key, part in space.spaces.items()}
        if isinstance(mask := parts.get(MASK_KEY), spaces.Box):  # which may have been normalised
            parts[MASK_KEY] = spaces.Box(-np.inf, np.inf, mask.shape)
        return spaces.Dict(list(parts.items()))
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) != 1:
        return spaces.Box(space.start, space.start + space.nvec - 1, space.shape, space.dtype)
    return space


def merged_stack(space: spaces.Space) -> spaces.Box | None:
    """For frames on an axis of their own, as Gymnasium stacks them: one channel-first image that holds them all."""
    if not isinstance(space, spaces.Box) or len(space.shape) != 4:
        return None
    low, high = (_merge_frames(th.tensor(bound[None]))[0].numpy() for bound in (space.low, space.high))
    return spaces.Box(low, high, dtype=space.dtype)


def _merge_frames(stacks: th.Tensor) -> th.Tensor:
    """(batch, frames, height, width, channels), or with the channels third, to (batch, channels, height, width)."""
    is_channel_last = stacks.shape[4] < stacks.shape[2]
    return (stacks.movedim(4, 2) if is_channel_last else stacks).flatten(1, 2)


def plain_space(space: spaces.Space) -> spaces.Space:
    """The form of an array's space that extractors take: counts start at 0 and lie in a row, and a scalar is a row."""
    if isinstance(space, spaces.Discrete) and space.start:
        return spaces.Discrete(int(space.n))
    if isinstance(space, spaces.MultiDiscrete) and (space.start.any() or len(space.shape) != 1):
        return spaces.MultiDiscrete(space.nvec.ravel(), dtype=space.dtype)
    if isinstance(space, spaces.Box) and not space.shape:
        return spaces.Box(space.low[None], space.high[None], dtype=space.dtype)
    return space


class Reshape(th.nn.Module):
    """Takes a batch from an array's own space to ``space``: its :func:`plain_space`, or its :func:`merged_stack`."""

    start: th.Tensor | None

    def __init__(self, own: spaces.Space, space: spaces.Space) -> None:
        super().__init__()
        self.is_stack = len(own.shape or ()) == 4 and isinstance(own, spaces.Box)
        self.shape = space.shape or ()
        start = th.tensor(own.start).flatten() if isinstance(own, spaces.Discrete | spaces.MultiDiscrete) else None
        self.register_buffer("start", start, persistent=False)

    def forward(self, batch: th.Tensor) -> th.Tensor:
        if self.is_stack:
            return _merge_frames(batch)
        batch = batch.reshape(-1, *self.shape)
        return batch if self.start is None else batch - self.start


class Inputs(th.nn.Module):
    """Takes a batch of stored observations to what an extractor that was built for ``space`` takes.

    A mask that the learner put beside an observation is left out, so the same weights serve with and without one.

    :param own_space: the environment's, which is flat
    :param only: the key of the one part to take out of a ``Dict``
    :param images: stacks of frames that become one image, by key
    """

    def __init__(
        self, own_space: spaces.Space, only: str | None = None, images: dict[str, spaces.Box] | None = None
    ) -> None:
        super().__init__()
        own = parts_of(own_space)
        self.keys = list(own) if only is None else [only]
        self.as_dict = only is None and isinstance(own_space, spaces.Dict)
        parts = {key: (images or {}).get(key) or plain_space(own[key]) for key in self.keys}
        self.space = spaces.Dict(list(parts.items())) if self.as_dict else parts[self.keys[0]]
        self.reshaped = [key for key in self.keys if parts[key] is not own[key]]
        self.reshapes = th.nn.ModuleList(Reshape(own[key], parts[key]) for key in self.reshaped)

    def forward(self, observations: Any) -> Any:
        if not (self.as_dict or self.reshaped or isinstance(observations, dict)):
            return observations
        given = parts_of(observations)
        parts = {key: given[key] for key in self.keys}
        for i, key in enumerate(self.reshaped):
            parts[key] = self.reshapes[i](parts[key])
        return parts if self.as_dict else parts[self.keys[0]]
