"""Environment wrappers that put observations into a form that the algorithms take."""

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3_horizon.envs.masks import has_mask, mask_size
from sb3_horizon.functional.masking import MASK_KEY


class ActionMaskObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Lifts the ``action_masks()`` method that sb3-contrib uses into the observation, where ``predict`` finds it.

    A ``Dict`` observation gains the key ``action_mask``, and any other moves under the key ``observation``. The mask
    is a float ``Box``, which survives ``VecNormalize`` and ``VecFrameStack``. An observation that already has a mask
    of another kind has it converted.
    """

    state_attributes = ()

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        space = env.observation_space
        parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
        if not mask_size(env.action_space):
            raise ValueError(f"Masks need Discrete, MultiDiscrete or MultiBinary actions, not {env.action_space}")
        if MASK_KEY not in parts and not env.has_wrapper_attr("action_masks"):
            raise ValueError(f"{env} has neither an action_masks() method nor an {MASK_KEY!r} in its observations.")
        self._is_dict = isinstance(space, spaces.Dict)
        self._mask_shape = (mask_size(env.action_space),)
        self.observation_space = spaces.Dict({**parts, MASK_KEY: spaces.Box(0, 1, self._mask_shape, np.float32)})

    def observation(self, observation: Any) -> dict[str, Any]:
        parts = observation if self._is_dict else {"observation": observation}
        mask = np.asarray(parts[MASK_KEY] if MASK_KEY in parts else self.env.get_wrapper_attr("action_masks")(), bool)
        if mask.size != self._mask_shape[0]:
            raise ValueError(f"The action mask has shape {mask.shape}, but the actions need {self._mask_shape}.")
        return {**parts, MASK_KEY: mask.ravel().astype(np.float32)}


class UnnestObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Turns observations that SB3 refuses into a flat ``Dict``: tuples, nested dicts, and counts that start off 0.

    Parts that are not arrays, such as text, are left out with a warning.
    """

    state_attributes = ()

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        self._parts: dict[str, tuple[tuple, Any]] = {}
        flat_spaces = {}
        for path, space in _leaves(env.observation_space):
            key = "_".join(map(str, path)) or "observation"
            if key in flat_spaces:
                raise ValueError(f"Two parts of the observation would both be named {key!r}.")
            if (flat := _from_zero(space)) is None:
                warnings.warn(
                    f"The agent will not see {key!r}, since {type(space).__name__} is no array.", stacklevel=2
                )
            else:
                self._parts[key], flat_spaces[key] = (path, space), flat
        if not flat_spaces:
            raise ValueError(f"No part of {env.observation_space} is an array that a network could take.")
        self.observation_space = spaces.Dict(flat_spaces)

    def observation(self, observation: Any) -> dict[str, Any]:
        flat = {}
        for key, (path, space) in self._parts.items():
            part = reduce(getitem, path, observation)
            if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
                part = (part - space.start).ravel() if isinstance(space, spaces.MultiDiscrete) else part - space.start
            flat[key] = part
        return flat


def adapt_observations(env: gym.Env) -> gym.Env:
    """Apply whichever of the wrappers above an environment needs. The zoo does this for those that it does not list."""
    space = env.observation_space
    parts = space.spaces.values() if isinstance(space, spaces.Dict) else [space]
    if any(_from_zero(part) != part for part in parts):
        env = UnnestObservation(env)
    if mask_size(env.action_space) and (has_mask(space) or env.has_wrapper_attr("action_masks")):
        env = ActionMaskObservation(env)
    return env


def _leaves(space: spaces.Space, path: tuple = ()) -> Iterator[tuple[tuple, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _from_zero(space: spaces.Space) -> spaces.Space | None:
    """The form of an array's space that SB3 takes, or None for any other space."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(int(space.n))
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec.ravel(), dtype=space.dtype)
    return space if isinstance(space, spaces.Box | spaces.MultiBinary) else None
