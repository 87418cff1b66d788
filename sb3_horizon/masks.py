"""Legal-action masks in observations. Their shape is sb3-contrib's."""

import math

import torch as th
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3_horizon.functional.masking import MASK_KEY, read_mask


def mask_size(action_space: spaces.Space) -> int:
    """One entry for each choice in each part of an action, or 0 for a space that has no masks."""
    if isinstance(action_space, spaces.Discrete):
        return int(action_space.n)
    if isinstance(action_space, spaces.MultiDiscrete):
        return int(action_space.nvec.sum())
    return 2 * math.prod(action_space.shape) if isinstance(action_space, spaces.MultiBinary) else 0


def has_mask(observation_space: spaces.Space) -> bool:
    return isinstance(observation_space, spaces.Dict) and MASK_KEY in observation_space.spaces


def observed_mask(observations: PyTorchObs, size: int) -> th.Tensor | None:
    """(batch, size), true where legal, or None if the observations or the actions have no mask."""
    if size and isinstance(observations, dict) and MASK_KEY in observations:
        return read_mask(observations[MASK_KEY], size)
    return None


def check_mask_space(observation_space: spaces.Space, action_space: spaces.Space) -> None:
    size = mask_size(action_space)
    if size and has_mask(observation_space):
        shape = observation_space[MASK_KEY].shape  # type: ignore[index]
        if not shape or shape[-1] % size:
            raise ValueError(
                f"The observation's {MASK_KEY!r} has shape {shape}, but needs one entry for each of the {size} actions."
            )
