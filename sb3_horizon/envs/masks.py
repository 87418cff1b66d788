"""Legal-action masks in observations. Their shape is sb3-contrib's."""

import math
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_normalize, unwrap_vec_wrapper

from sb3_horizon.envs.spaces import parts_of
from sb3_horizon.functional.masking import MASK_KEY, read_mask

MASK_METHOD = "action_masks"


def choice_counts(action_space: spaces.Space) -> list[int]:
    """The choices in each part of an action, for a space that can have masks."""
    if isinstance(action_space, spaces.Discrete):
        return [int(action_space.n)]
    if isinstance(action_space, spaces.MultiDiscrete):
        return action_space.nvec.ravel().tolist()
    return [2] * math.prod(action_space.shape) if isinstance(action_space, spaces.MultiBinary) else []


def mask_size(action_space: spaces.Space) -> int:
    """One entry for each of those choices."""
    return sum(choice_counts(action_space))


def has_mask(observation_space: spaces.Space) -> bool:
    return isinstance(observation_space, spaces.Dict) and MASK_KEY in observation_space.spaces


def masked_space(observation_space: spaces.Space, action_space: spaces.Space) -> spaces.Dict:
    """Observations with a mask. It is a float ``Box``, which survives ``VecNormalize`` and ``VecFrameStack``."""
    mask = spaces.Box(0, 1, (mask_size(action_space),), np.float32)
    return spaces.Dict({**parts_of(observation_space), MASK_KEY: mask})


def as_masks(masks: Any, action_space: spaces.Space) -> np.ndarray:
    """One mask or a batch of them, in sb3-contrib's layout or Gymnasium's, as (batch, mask size) zeros and ones."""
    flat, size = _join(masks), mask_size(action_space)
    if isinstance(action_space, spaces.MultiBinary) and flat.dtype == np.int8 and 2 * flat.size == size:
        flat = np.stack((flat != 1, flat != 0), axis=1)  # Gymnasium's: a switch must be 0, must be 1, or is free at 2
    if not size or not flat.size or flat.size % size:
        raise ValueError(f"The action mask has shape {flat.shape}, but the actions need {(size,)}.")
    return flat.astype(bool).reshape(-1, size).astype(np.float32)


def as_mask(mask: Any, action_space: spaces.Space) -> np.ndarray:
    masks = as_masks(mask, action_space)
    if len(masks) > 1:
        raise ValueError(f"The action mask has shape {(masks.size,)}, but the actions need {masks.shape[1:]}.")
    return masks[0]


def _join(masks: Any) -> np.ndarray:
    """The parts of an action may have masks of different lengths."""
    is_split = isinstance(masks, tuple | list) and masks and isinstance(masks[0], tuple | list | np.ndarray)
    return np.concatenate([_join(part) for part in masks]) if is_split else np.ravel(masks)


def observed_mask(observations: PyTorchObs, size: int) -> th.Tensor | None:
    """(batch, size), true where legal, or None if the observations or the actions have no mask."""
    if size and isinstance(observations, dict) and MASK_KEY in observations:
        return read_mask(observations[MASK_KEY], size)
    return None


def check_some_legal(legal: th.Tensor | np.ndarray | None, n_decisions: int = 1) -> None:
    """:param legal: (batch * n_decisions, choices), in states where an action has to be chosen"""
    if legal is not None and not (th.compiler.is_compiling() or th.jit.is_tracing()) and not legal.any(1).all():
        row = legal.any(1).tolist().index(False) // n_decisions
        raise ValueError(
            f"The observation in row {row} has no legal action, though its episode goes on. "
            f"End the episode there, or keep an action such as 'pass' legal in its {MASK_KEY!r}."
        )


def keep_stacked_masks(env: VecEnv) -> None:
    """``VecFrameStack`` holds frames in their space's type, which would round a normalised mask of integers away."""
    stack = unwrap_vec_wrapper(env, VecFrameStack)
    if stack is not None and has_mask(stack.observation_space) and unwrap_vec_normalize(stack.venv):
        frames = stack.stacked_obs.sub_stacked_observations[MASK_KEY]
        frames.stacked_obs = frames.stacked_obs.astype(np.float32)


def check_mask_stacking(env: VecEnv, action_space: spaces.Space) -> None:
    """A mask may only be a multiple of the actions where ``VecFrameStack`` has made it so."""
    if mask_size(action_space) and has_mask(env.observation_space):
        stack = unwrap_vec_wrapper(env, VecFrameStack)
        unstacked = (env if stack is None else stack.venv).observation_space
        shape = unstacked[MASK_KEY].shape if has_mask(unstacked) else None  # type: ignore[index]
        if shape and shape[-1] != mask_size(action_space):
            raise ValueError(_wrong_shape(shape, mask_size(action_space)))


def check_mask_space(observation_space: spaces.Space, action_space: spaces.Space) -> None:
    size = mask_size(action_space)
    if size and has_mask(observation_space):
        shape = observation_space[MASK_KEY].shape  # type: ignore[index]
        if not shape or shape[-1] % size:
            raise ValueError(_wrong_shape(shape, size))


def _wrong_shape(shape: tuple[int, ...] | None, size: int) -> str:
    return f"The observation's {MASK_KEY!r} has shape {shape}, but needs one entry for each of the {size} actions."
