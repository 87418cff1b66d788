"""Stepping environments in threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn


class ThreadVecEnv(DummyVecEnv):
    """A ``DummyVecEnv`` that uses every core, for environments that release the GIL while they step, as emulators do.

    Unlike ``SubprocVecEnv``, it starts no interpreter for each one.
    """

    state_attributes = ()

    def __init__(self, env_fns: list[Callable[[], gym.Env]]) -> None:
        super().__init__(env_fns)
        self._pool = ThreadPoolExecutor(os.cpu_count())

    def step_wait(self) -> VecEnvStepReturn:
        if self.num_envs == 1 or self.render_mode == "human":  # windows belong to the main thread
            return super().step_wait()
        list(self._pool.map(self._step, range(self.num_envs)))
        return self._obs_from_buf(), self.buf_rews.copy(), self.buf_dones.copy(), deepcopy(self.buf_infos)

    def close(self) -> None:
        self._pool.shutdown()  # waits for any step that an interrupt left under way
        super().close()

    def _step(self, i: int) -> None:
        observation, reward, terminated, truncated, info = self.envs[i].step(self.actions[i])
        self.buf_rews[i], self.buf_dones[i], self.buf_infos[i] = float(reward), terminated or truncated, info
        info["TimeLimit.truncated"] = truncated and not terminated
        if terminated or truncated:
            info["terminal_observation"] = observation
            observation, self.reset_infos[i] = self.envs[i].reset()
        self._save_obs(i, observation)
