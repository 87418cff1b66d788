"""Finding the newest frame in a stacked observation."""

import torch as th
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper

from sb3_horizon.envs.vec_envs import has_attr
from sb3_horizon.functional.masking import MASK_KEY

# The stacks in one part of an observation, outermost first: the axis in a batch, and the number of frames.
Stacks = list[tuple[int, int]]
WHOLE = ""  # the key of an observation that is no Dict


def named_parts(space: spaces.Space) -> dict[str, spaces.Space]:
    return space.spaces if isinstance(space, spaces.Dict) else {WHOLE: space}


def find_stacks(env: VecEnv) -> dict[str, Stacks]:
    """The stacks in each part of the observation, other than the action mask.

    They come from ``VecFrameStack``, or from an environment whose ``stack_size`` counts the frames on the first axis,
    as that of Gymnasium's ``FrameStackObservation`` does.
    """
    parts = named_parts(env.observation_space)
    wrapper = unwrap_vec_wrapper(env, VecFrameStack)
    stack_size = env.get_attr("stack_size", 0)[0] if has_attr(env, "stack_size") else None
    found: dict[str, Stacks] = {key: [] for key in parts if key != MASK_KEY or len(parts) == 1}
    for key, stacks in found.items():
        shape = list(parts[key].shape or ())
        if isinstance(wrapper, VecFrameStack):
            stacker = getattr(wrapper.stacked_obs, "sub_stacked_observations", {}).get(key, wrapper.stacked_obs)
            stacked_shape = list(getattr(stacker, "stacked_shape", ()))
            # An image that was stacked on its last axis has since been transposed.
            if shape and sorted(shape) == sorted(stacked_shape):
                axis = 0 if stacker.channels_first or shape != stacked_shape else len(shape) - 1
                stacks.append((1 + axis, stacker.n_stack))
                shape[axis] //= stacker.n_stack
        if shape and isinstance(stack_size, int) and shape[0] == stack_size:
            stacks.append((1, stack_size))
    return found


def newest_frame(batch: th.Tensor, stacks: Stacks) -> th.Tensor:
    for axis, n_frames in stacks:
        batch = batch.chunk(n_frames, dim=axis)[-1]
    return batch
