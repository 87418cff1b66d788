"""Working with any ``VecEnv``, even one that only resets and steps, as SB3's PPO allows and SuperSuit's does."""

import gymnasium as gym
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecMonitor, is_vecenv_wrapped
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_horizon.envs.spaces import Unnesting

LOST_STEP = "lost_step"  # true in the info of a truncation that stands for a step whose outcome is not known
RESET_STEP = "reset_step"  # true in the info of a step that only reset its environment, and so is no transition
UNSUPPORTED = (AttributeError, NotImplementedError)  # what a method raises that a VecEnv has left out


def innermost(env: VecEnv) -> VecEnv:
    """As ``unwrapped``, but it stops at a wrapper of something that is no ``VecEnv``."""
    while isinstance(env, VecEnvWrapper) and isinstance(env.venv, VecEnv):
        env = env.venv
    return env


def has_attr(env: VecEnv, name: str) -> bool:
    try:
        return env.has_attr(name)
    except UNSUPPORTED:
        return False


def is_monitored(env: VecEnv) -> bool:
    """Whether infos hold the return of each episode that ends."""
    try:
        return is_vecenv_wrapped(env, VecMonitor) or all(env.env_is_wrapped(Monitor))
    except UNSUPPORTED:
        return False


class CountEpisodes(BaseCallback):
    """Does ``Monitor``'s job where that is left undone. A wrapper would have to go inside ``VecNormalize``."""

    def __init__(self, n_envs: int) -> None:
        super().__init__()
        self.returns, self.lengths = np.zeros(n_envs), np.zeros(n_envs, int)

    def _on_step(self) -> bool:
        normalizer, goes_on = self.model.get_vec_normalize_env(), ~np.asarray(self.model._last_episode_starts, bool)
        rewards = self.locals["rewards"] if normalizer is None else normalizer.get_original_reward()
        self.returns, self.lengths = self.returns * goes_on + rewards, self.lengths * goes_on + 1
        for env in np.flatnonzero(self.locals["dones"]):
            self.locals["infos"][env].setdefault("episode", {"r": self.returns[env], "l": self.lengths[env]})
        return True


def seed_environments(env: VecEnv, seed: int) -> None:
    """Seed the coming episodes, if there is any way to."""
    try:
        env.seed(seed)
    except UNSUPPORTED:
        if isinstance(vector_env := vars(innermost(env)).get("venv"), gym.vector.VectorEnv):
            vector_env.reset(seed=seed)


class VecUnnest(VecEnvWrapper):
    """Turns tuples and nested dicts into the flat ``Dict`` that SB3 needs."""

    state_attributes = ()

    def __init__(self, venv: VecEnv) -> None:
        self._unnest = Unnesting(venv.observation_space)
        super().__init__(venv, self._unnest.space)

    def reset(self) -> VecEnvObs:
        return self._unnest(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        for info in infos:
            if (final := info.get("terminal_observation")) is not None:
                info["terminal_observation"] = self._unnest(final)
        return self._unnest(observations), rewards, dones, infos
