"""What lets all our algorithms take an environment as it is."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv, is_vecenv_wrapped

from sb3_horizon.envs.gym_vectors import GymVecEnv
from sb3_horizon.envs.masks import has_mask, keep_stacked_masks, mask_size
from sb3_horizon.envs.spaces import is_flat, merged_stack, parts_of
from sb3_horizon.envs.two_players import plays_both_sides
from sb3_horizon.envs.vec_envs import CountEpisodes, VecUnnest, is_monitored, seed_environments
from sb3_horizon.envs.vec_masks import VecActionMasks, declares_masks, gives_masks, probe_for_masks
from sb3_horizon.envs.wrappers import unnest_observations
from sb3_horizon.functional.masking import MASK_KEY


class AdaptiveAlgorithm(BaseAlgorithm):
    """Unnests observations, and keeps to the masks of the environment that it is first trained on.

    ``observation_space`` is the environment's own. With masks, ``env`` gives them beside each observation, which is
    how they reach the buffers and the update. Masks in infos only show at a reset, and an extra one would change the
    course of some environments, such as Atari's. So they are looked for at the first reset of ``learn``.
    """

    env: Any
    _needs_masks = False
    _has_probed = _awaits_masks = False
    _counter: CountEpisodes | None = None

    def __init__(self, policy: Any, env: GymEnv | str | None, *args: Any, **kwargs: Any) -> None:
        env = None if env is None else maybe_make_env(env, kwargs.get("verbose", 0))
        env = GymVecEnv(env) if isinstance(env, gym.vector.VectorEnv) else env
        space = getattr(env, "observation_space", None)
        if isinstance(policy, str) and space is not None and (has_mask(space) or not is_flat(space)):
            policy = self._get_policy_from_name(policy)  # SB3 refuses "MlpPolicy" for any Dict
        super().__init__(policy, env, *args, **kwargs)
        self._merges_stacks = True

    @property
    def _can_play_both_sides(self) -> bool:
        return False

    def adapt_env(self, env: GymEnv | str) -> VecEnv:
        """An environment as this model plays on it: a ``VecEnv``, with masks in its observations if it needs them."""
        env = self._wrap_env(maybe_make_env(env, self.verbose), self.verbose)
        return VecActionMasks(env) if self._needs_masks else env

    def get_env(self) -> VecEnv | None:
        """As in SB3. Before any training, the first call resets the environments, to see whether they give masks."""
        if self._may_take_masks() and not self._has_probed:
            self._has_probed = True
            if probe_for_masks(self.env):
                self._take_masks()
        return self.env

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self._has_probed = False
        self._connect_masks()

    def set_random_seed(self, seed: int | None = None) -> None:
        env, self.env = self.env, None  # SB3 would fail on a VecEnv that has no seed()
        try:
            super().set_random_seed(seed)
        finally:
            self.env = env
        if env is not None and seed is not None:
            seed_environments(env, seed)

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.vector.VectorEnv):
            env = GymVecEnv(env)
        if isinstance(env, VecActionMasks):  # it comes from a model, and this one decides anew
            env = env.venv
        if isinstance(env, VecEnv) and not is_flat(env.observation_space):
            env = VecUnnest(env)
        elif isinstance(env, gym.Env):
            env = unnest_observations(env)
        env = BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)
        keep_stacked_masks(env)
        return env

    def _policy_arguments(self) -> dict[str, Any]:
        """``policy_kwargs``, and whether to convolve stacks of frames, which a model saved without that must not."""
        has_stacks = any(merged_stack(part) for part in parts_of(self.observation_space).values())
        is_ours = self.policy_class in self.policy_aliases.values()
        merges = self._merges_stacks and has_stacks and is_ours and "features_extractor_class" not in self.policy_kwargs
        return ({"merge_stacks": True} if merges else {}) | self.policy_kwargs

    def _connect_masks(self) -> None:
        """Call this once the policy is built, and whenever ``env`` is replaced."""
        if self._needs_masks or (self._may_take_masks() and declares_masks(self.env)):
            self._take_masks()

    def _may_take_masks(self) -> bool:
        is_new = self.ep_info_buffer is None and self.num_timesteps == 0
        return is_new and self.env is not None and self._lacks_masks()

    def _lacks_masks(self) -> bool:
        reads_own = has_mask(self.observation_space) or getattr(self.policy, "derives_masks", False)
        return not (self._needs_masks or reads_own) and mask_size(self.action_space) > 0

    def _take_masks(self) -> None:
        """Subclasses add what holds observations, which now have the policy's ``stored_space``."""
        self._needs_masks = self.policy.needs_masks = True  # type: ignore[assignment]
        if self.env is not None:
            self.env = self.adapt_env(self.env)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self.env is not None and plays_both_sides(self.env) and not self._can_play_both_sides:
            raise ValueError(
                "Only a Q-learner without memory plays both sides: a policy gradient would help its opponent, and an "
                "LSTM would pass what one player saw to the other. Give TwoPlayerEnv an opponent."
            )
        self._awaits_masks = self._may_take_masks()
        return super()._setup_learn(*args, **kwargs)

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        # SB3 calls this right after its reset, and before any callback has seen the environment.
        if self._awaits_masks and gives_masks(self.env):
            self._take_masks()
            self._last_obs = self.env.after_reset(self._last_obs)
        if self._needs_masks or has_mask(self.observation_space) or is_vecenv_wrapped(self.env, VecUnnest):
            for evaluator in _evaluators(callback):
                evaluator.eval_env = self.adapt_env(evaluator.eval_env)
        for evaluator in _evaluators(callback):
            if plays_both_sides(evaluator.eval_env):  # whose returns would say nothing
                evaluator.eval_env.env_method("set_opponent", "random")
        callback = super()._init_callback(callback, progress_bar)
        if getattr(self, "exploration_decay", None) != "reward" or is_monitored(self.env):
            return callback
        self._counter = self._counter or CountEpisodes(self.n_envs)
        callbacks = CallbackList([self._counter, callback])
        callbacks.model = self._counter.model = self  # the user's are initialised already
        return callbacks

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: np.ndarray | None = None) -> None:
        super()._update_info_buffer(infos, dones)
        if self._awaits_masks and MASK_KEY in infos[0] and self._lacks_masks():
            raise ValueError(
                f"step() gives {MASK_KEY!r} in its info, but reset() does not, so an episode's first action could not "
                f"keep to it. Return it from reset() too, or give the environment an action_masks() method."
            )

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_awaits_masks", "_has_probed", "_counter"]


def _evaluators(callback: Any) -> Iterator[Any]:
    """The callbacks at any depth that play on an environment of their own, as ``EvalCallback`` does."""
    if isinstance(callback, list):
        for each in callback:
            yield from _evaluators(each)
    elif isinstance(callback, BaseCallback):
        if isinstance(getattr(callback, "eval_env", None), VecEnv):
            yield callback
        yield from _evaluators([getattr(callback, name, None) for name in ("callbacks", "callback")])
