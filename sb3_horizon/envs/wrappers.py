"""Environment wrappers that put observations into a form that the algorithms take."""

from typing import Any

import gymnasium as gym
from gymnasium import spaces

from sb3_horizon.envs.masks import MASK_METHOD, as_mask, has_mask, mask_size, masked_space
from sb3_horizon.envs.spaces import Unnesting, is_flat, parts_of, plain_space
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
        if not mask_size(env.action_space):
            raise ValueError(f"Masks need Discrete, MultiDiscrete or MultiBinary actions, not {env.action_space}")
        if not has_mask(env.observation_space) and not env.has_wrapper_attr(MASK_METHOD):
            raise ValueError(f"{env} has neither an action_masks() method nor an {MASK_KEY!r} in its observations.")
        self.observation_space = masked_space(env.observation_space, env.action_space)

    def observation(self, observation: Any) -> dict[str, Any]:
        parts = parts_of(observation)
        mask = parts[MASK_KEY] if MASK_KEY in parts else self.env.get_wrapper_attr(MASK_METHOD)()
        return {**parts, MASK_KEY: as_mask(mask, self.action_space)}


class UnnestObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Turns tuples and nested dicts into a flat ``Dict``. Parts that are not arrays are left out with a warning.

    :param from_zero: whether counts are also made to start at 0 and lie in a row, as SB3's own policies need
    """

    state_attributes = ()

    def __init__(self, env: gym.Env, from_zero: bool = True) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, from_zero=from_zero)
        gym.ObservationWrapper.__init__(self, env)
        self._unnest = Unnesting(env.observation_space)
        parts = self._unnest.space.spaces
        self._counts: dict[str, Any] = {key: part for key, part in parts.items() if from_zero and _is_odd_count(part)}
        self.observation_space = spaces.Dict(parts | {key: plain_space(part) for key, part in self._counts.items()})

    def observation(self, observation: Any) -> dict[str, Any]:
        flat = self._unnest(observation)
        for key, space in self._counts.items():
            flat[key] = (flat[key] - space.start).reshape(-1 if isinstance(space, spaces.MultiDiscrete) else ())
        return flat


def unnest_observations(env: gym.Env) -> gym.Env:
    """Flatten what a ``VecEnv`` could not hold. Our algorithms see to all else themselves."""
    return env if is_flat(env.observation_space) else UnnestObservation(env, from_zero=False)


def box_masks(env: gym.Env) -> gym.Env:
    """Turn an observation's mask into a ``Box`` if it is ``MultiBinary``, which SB3 would not normalise or stack."""
    mask = parts_of(env.observation_space).get(MASK_KEY)
    return ActionMaskObservation(env) if isinstance(mask, spaces.MultiBinary) and mask_size(env.action_space) else env


def adapt_observations(env: gym.Env) -> gym.Env:
    """Apply whichever of the two wrappers an environment needs, for algorithms that adapt to nothing themselves."""
    space = env.observation_space
    if not is_flat(space) or any(map(_is_odd_count, parts_of(space).values())):
        env = UnnestObservation(env)
    if mask_size(env.action_space) and (has_mask(space) or env.has_wrapper_attr(MASK_METHOD)):
        env = ActionMaskObservation(env)
    return env


def _is_odd_count(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and plain_space(space) is not space
