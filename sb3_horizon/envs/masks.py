"""Legal-action masks in observations. Their shape is sb3-contrib's."""

import math

import torch as th
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper

from sb3_horizon.functional.masking import MASK_KEY, read_mask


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


def observed_mask(observations: PyTorchObs, size: int) -> th.Tensor | None:
    """(batch, size), true where legal, or None if the observations or the actions have no mask."""
    if size and isinstance(observations, dict) and MASK_KEY in observations:
        return read_mask(observations[MASK_KEY], size)
    return None


def check_some_legal(legal: th.Tensor | None) -> None:
    """:param legal: (batch, choices), in states where an action has to be chosen"""
    if legal is not None and not (th.compiler.is_compiling() or th.jit.is_tracing()) and not legal.any(1).all():
        raise ValueError(
            f"The observation in row {int(legal.any(1).byte().argmin())} has no legal action, though its episode goes "
            f"on. End the episode there, or keep an action such as 'pass' legal in its {MASK_KEY!r}."
        )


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
