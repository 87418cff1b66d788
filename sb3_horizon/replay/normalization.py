"""Keeping ``VecNormalize``'s statistics out of what is stored."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from sb3_horizon.envs.spaces import parts_of
from sb3_horizon.functional.masking import MASK_KEY
from sb3_horizon.replay.observations import Observations, map_parts


class Normalization:
    """Converts between what the agent sees and the raw values that replay stores.

    Unlike ``VecNormalize``'s own methods, this also works when frames are stacked outside it, as the zoo does, and
    it keeps an action mask as zeros and ones.

    :param env: the environment's ``VecNormalize``. With None, values pass unchanged.
    """

    def __init__(self, env: VecNormalize | None = None) -> None:
        self.env = env

    @property
    def changes_observations(self) -> bool:
        return self.env is not None and self.env.norm_obs

    def storage_dtypes(self, space: spaces.Space) -> Any:
        """The type to store each part of an observation as. Networks take float32, so nothing wider is kept."""

        def dtype(part: spaces.Space, statistics: RunningMeanStd | None) -> Any:
            return np.float32 if statistics is not None or np.issubdtype(part.dtype, np.floating) else part.dtype

        parts = space.spaces if isinstance(space, spaces.Dict) else space
        return map_parts(dtype, parts, self._statistics(parts))

    def raw_rewards(self, seen: np.ndarray) -> np.ndarray:
        """The rewards of the environment's latest step."""
        return seen if self.env is None else self.env.get_original_reward()

    def rewards(self, raw: np.ndarray) -> np.ndarray:
        return raw if self.env is None else self.env.normalize_reward(raw)

    def raw_observations(self, seen: Any, latest: bool = True) -> Observations:
        """Undo normalisation.

        :param latest: whether these come from the environment's latest step, which still has the exact originals
        """
        env = self.env
        if env is None or not env.norm_obs:
            return seen

        def restore(part: np.ndarray, statistics: RunningMeanStd | None, original: np.ndarray) -> np.ndarray:
            if statistics is None:
                return part
            if latest and original.shape == part.shape:
                return original.astype(np.float32)
            mean, deviation = _moments(statistics, env.epsilon, part.shape[1:])
            return (part * deviation + mean).astype(np.float32)

        originals: Any = (
            {key: parts_of(env.old_obs).get(key) for key in seen} if isinstance(seen, dict) else env.old_obs
        )
        raw = map_parts(restore, seen, self._statistics(seen), originals)
        if isinstance(raw, dict) and MASK_KEY in raw:
            raw[MASK_KEY] = raw[MASK_KEY] > 0
        return raw

    def observations(self, raw: Observations) -> Observations:
        """Normalise with the statistics as they are now."""
        env = self.env
        if env is None or not env.norm_obs:
            return raw

        def normalize(part: np.ndarray, statistics: RunningMeanStd | None) -> np.ndarray:
            if statistics is None:
                return part
            mean, deviation = _moments(statistics, env.epsilon, part.shape[1:])
            return np.clip((part - mean) / deviation, -env.clip_obs, env.clip_obs).astype(np.float32)

        return map_parts(normalize, raw, self._statistics(raw))

    def _statistics(self, parts: Any) -> Any:
        """The running statistics of each part, or None for a part that is stored as it is seen."""
        if self.env is None or not self.env.norm_obs:
            return map_parts(lambda _: None, parts)
        if isinstance(parts, dict):
            return {key: None if key == MASK_KEY else parts_of(self.env.obs_rms).get(key) for key in parts}
        return self.env.obs_rms


def _moments(statistics: RunningMeanStd, epsilon: float, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of one frame, repeated to the shape of a stack."""
    frame = statistics.mean.shape
    if len(shape) != len(frame) or np.any(np.remainder(shape, frame)):
        raise ValueError(
            f"A wrapper outside VecNormalize turns observations of shape {frame} into {shape}, so replay cannot "
            "normalise them anew. Put VecNormalize outside that wrapper."
        )
    repeats = [size // frame_size for size, frame_size in zip(shape, frame, strict=True)]
    return np.tile(statistics.mean, repeats), np.tile(np.sqrt(statistics.var + epsilon), repeats)
