"""What goes around a config's wrappers. The zoo puts those outside ``Monitor``, which never sees them end episodes."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.monitor import Monitor

from sb3_horizon.envs.wrappers import unnest_observations

PLAIN_STEPS = [kind.step for kind in (gym.Wrapper, gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper)]


class CountEveryEpisode(gym.Wrapper):
    """Goes outside all other wrappers, and has ``Monitor`` log each episode that one of them ends.

    After a lost life the game goes on, and only the reset shows that. So where one is possible, the reset that a
    ``VecEnv`` is about to ask for is done within the step.
    """

    state_attributes = ()

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._monitor: Any = unwrap_wrapper(env, Monitor)
        self._next_start: tuple[Any, dict[str, Any]] | None = None

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        monitor = self._monitor
        rewards, n_logged = monitor.rewards, len(monitor.episode_returns)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if (terminated or truncated) and "episode" not in info:
            info = dict(info)  # the environment may reuse its own
            # A truncation has to keep its last state, whose action mask may yet be read.
            if terminated or self.env.has_wrapper_attr("was_real_done"):  # SB3's EpisodicLifeEnv
                self._next_start = self.env.reset()
            if self._next_start is None or monitor.rewards is not rewards:  # a reset gives Monitor a new list
                seconds = time.time() - monitor.t_start
                episode = {"r": round(sum(rewards), 6), "l": len(rewards), "t": round(seconds, 6)}
                info["episode"] = episode | {key: info.get(key) for key in monitor.info_keywords}
                if monitor.results_writer and len(monitor.episode_returns) == n_logged:
                    monitor.results_writer.write_row(info["episode"])
        return observation, reward, terminated, truncated, info

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        start, self._next_start = self._next_start, None
        return start if start and seed is None and not options else self.env.reset(seed=seed, options=options)


def complete_wrappers(config_wrappers: Callable[[gym.Env], gym.Env] | None, is_ours: bool, env: gym.Env) -> gym.Env:
    """:param is_ours: whether to unnest. The zoo builds its ``VecEnv`` before any model could see to that."""
    env = config_wrappers(env) if config_wrappers else env
    return _count_every_episode(unnest_observations(env) if is_ours else env)


def _count_every_episode(env: gym.Env) -> gym.Env:
    """Add :class:`CountEveryEpisode` if any wrapper outside ``Monitor`` could end an episode."""
    layer, may_end = env, False
    while isinstance(layer, gym.Wrapper) and not isinstance(layer, Monitor):
        layer, may_end = layer.env, may_end or type(layer).step not in PLAIN_STEPS
    return CountEveryEpisode(env) if may_end and isinstance(layer, Monitor) else env
