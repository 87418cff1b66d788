"""A Gymnasium ``VectorEnv`` as SB3's ``VecEnv``."""

import time
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sb3_horizon.envs.masks import MASK_METHOD
from sb3_horizon.envs.vec_envs import LOST_STEP, RESET_STEP
from sb3_horizon.functional.masking import MASK_KEY


class GymVecEnv(VecEnv):
    """It takes each of Gymnasium's reset modes, counts episodes as ``Monitor`` does, and hands masks on in infos.

    An environment that resets in the next step cannot be hurried. So its episode's end repeats the observation before,
    and the step that resets it is a truncation of its own, which its info marks as ``RESET_STEP``.
    """

    def __init__(self, env: VectorEnv) -> None:
        if getattr(env.unwrapped, "batch_size", env.num_envs) != env.num_envs:
            raise ValueError("The VectorEnv has to step all its environments at once: leave its batch_size out.")
        self.env = DictInfoToList(env)
        self.mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode")))
        self._has_mask_method = self._has(MASK_METHOD)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._began = time.time()

    def reset(self) -> VecEnvObs:
        observations, infos = self.env.reset(seed=self._seeds[0], options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._resets_next = np.zeros(self.num_envs, bool)
        self._observations, self._infos = deepcopy(observations), self._with_masks(infos)
        self.reset_infos = list(self._infos)
        return self._observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, infos = self.env.step(self._actions)
        observations, infos, ended = deepcopy(observations), self._with_masks(infos), terminated | truncated
        resetting, self._resets_next = self._resets_next, ended & (self.mode == AutoresetMode.NEXT_STEP)
        self._returns += rewards * ~resetting
        self._lengths += ~resetting
        for row in np.flatnonzero(resetting):
            self.reset_infos[row] = infos[row]
            infos[row] = {RESET_STEP: True, "terminal_observation": _row(observations, row)}
        if ended.any():
            observations = self._end_episodes(observations, infos, ended)
            for row in np.flatnonzero(ended):
                is_cut = infos[row]["TimeLimit.truncated"] = bool(truncated[row] and not terminated[row])
                if is_cut and self._has_mask_method and MASK_KEY not in infos[row]:
                    infos[row][LOST_STEP] = True  # an illegal action might win its target
        dones = ended | resetting
        self._observations = observations
        self._infos = [self.reset_infos[row] if dones[row] else info for row, info in enumerate(infos)]
        return observations, np.asarray(rewards, np.float32), dones, infos

    def _end_episodes(self, observations: Any, infos: list[dict[str, Any]], ended: np.ndarray) -> Any:
        """Give the observations to go on from, and put the last ones into the infos."""
        following, first_infos = self._observations, self._infos
        if self.mode == AutoresetMode.SAME_STEP:
            following, first_infos = observations, list(infos)
        elif self.mode == AutoresetMode.DISABLED:
            following, first_infos = self.env.reset(options={"reset_mask": ended})
            first_infos = self._with_masks(first_infos)
        for row in np.flatnonzero(ended):
            final = infos[row].pop("final_obs") if self.mode == AutoresetMode.SAME_STEP else _row(observations, row)
            episode = {"r": self._returns[row], "l": self._lengths[row], "t": time.time() - self._began}
            self.reset_infos[row] = first_infos[row]
            infos[row] = infos[row].pop("final_info", infos[row]) | {"terminal_observation": final, "episode": episode}
        self._returns[ended] = self._lengths[ended] = 0
        for own, new in zip(_arrays(observations), _arrays(following), strict=True):
            own[ended] = new[ended]
        return observations

    def _with_masks(self, infos: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for info, mask in zip(infos, self._call(MASK_METHOD) if self._has_mask_method else (), strict=False):
            info[MASK_KEY] = deepcopy(mask)
        return infos

    def _has(self, name: str) -> bool:
        return (
            isinstance(self.env.unwrapped, SyncVectorEnv | AsyncVectorEnv) and self._call("has_wrapper_attr", name)[0]
        )

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        return self.env.unwrapped.call(name, *args, **kwargs)  # type: ignore[attr-defined]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name != MASK_METHOD and self._has(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = self._call(attr_name) if self._has(attr_name) else [getattr(self.env, attr_name)] * self.env.num_envs
        return [values[index] for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if indices is not None or not self._has(method_name):
            raise NotImplementedError(f"The VectorEnv cannot call {method_name!r}, or not on some environments alone.")
        return list(self._call(method_name, *args, **kwargs))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


def _row(batch: Any, row: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _row(part, row) for key, part in batch.items()}
    return tuple(_row(part, row) for part in batch) if isinstance(batch, tuple) else batch[row].copy()


def _arrays(batch: Any) -> list[np.ndarray]:
    if isinstance(batch, dict | tuple):
        return [array for part in (batch.values() if isinstance(batch, dict) else batch) for array in _arrays(part)]
    return [batch]
