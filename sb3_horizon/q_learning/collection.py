"""SB3's off-policy loop, with our replay, recurrent states and budgets in episodes."""

import math
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import (
    MaybeCallback,
    PyTorchObs,
    RolloutReturn,
    TrainFreq,
    TrainFrequencyUnit,
)
from stable_baselines3.common.vec_env import VecEnv

from sb3_horizon.checks import check_budget, check_finite, check_number
from sb3_horizon.devices import to_device
from sb3_horizon.envs.vec_envs import LOST_STEP
from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.shortcuts import without_gradients
from sb3_horizon.q_learning.budget import StopAtEpisode, count_episodes_in_bars
from sb3_horizon.q_learning.capacity import TRANSITIONS_TO_MEASURE, check_capacity
from sb3_horizon.q_learning.exploration import hold_random_actions, spread_epsilon
from sb3_horizon.q_learning.storage import ReplayOwner
from sb3_horizon.replay.observations import get_rows, map_parts, set_rows
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.rnd.novelty import Novelty

SelfCollector = TypeVar("SelfCollector", bound="Collector")
NO_STEP_LIMIT = 2**62
# What SB3's collect_rollouts calls the arguments of _store_transition.
STEP_LOCALS = ("replay_buffer", "buffer_actions", "new_obs", "rewards", "dones", "infos")


class Collector(ReplayOwner):
    """The half of the Q-learner that acts and fills replay."""

    action_space: spaces.Discrete
    # Set by the learner.
    n_episodes: int | None
    exploration_rate: float
    exploration_spread: float
    exploration_hold: int
    intrinsic_coef: float
    novelty: Novelty | None
    _rng: np.random.Generator

    _total_episodes: int | None = None
    _step_unfinished = False  # an action has been chosen, and its outcome is not in replay
    # The recurrent states, (n_envs, views, ...), before and after the step under way.
    _last_states: np.ndarray | None = None
    _next_states: np.ndarray | None = None
    _holds: np.ndarray | None = None  # the random actions that are being held
    _collected = (0, 0)  # the steps and episodes of a rollout that a callback stopped
    _episode_attributes = (*ReplayOwner._episode_attributes, "_last_states", "_holds")
    _next_capacity_check = math.inf  # a size of replay

    def learn(
        self: SelfCollector,
        total_timesteps: int | None = None,
        callback: MaybeCallback = None,
        log_interval: int = 4,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        total_episodes: int | None = None,
    ) -> SelfCollector:
        """Train until either budget is spent. Schedules follow the one that is further along.

        :param total_timesteps: the budget in transitions
        :param total_episodes: the budget in episodes, over all environments. It defaults to ``n_episodes``.

        The other arguments are SB3's.
        """
        budget = self.n_episodes if total_episodes is None else total_episodes
        if total_timesteps is None and budget is None:
            raise ValueError("learn() needs a budget: pass total_timesteps or total_episodes.")
        if budget is not None:
            budget = check_number("total_episodes", budget, 1, math.inf, is_count=True)
        self._total_episodes = budget and budget + (0 if reset_num_timesteps else self._episode_num)
        steps = NO_STEP_LIMIT if total_timesteps is None else check_budget(total_timesteps)
        name = tb_log_name or type(self).__name__
        with ExitStack() as self._during_learn:
            super().learn(steps, callback, log_interval, name, reset_num_timesteps, progress_bar)
        return self

    def _run_state(self) -> dict[str, Any]:
        run = super()._run_state() | {"collected": self._collected}
        return run | {"environments": None} if self._step_unfinished else run

    def _set_run_state(self, run: dict[str, Any]) -> None:
        super()._set_run_state(run)
        self._collected = run["collected"]

    def _budget_left(self) -> dict[str, Any]:
        episodes = self._total_episodes and self._total_episodes - self._episode_num
        return super()._budget_left() | {"total_episodes": episodes}

    def _excluded_save_params(self) -> list[str]:
        under_way = ["_last_states", "_next_states", "_holds", "_collected", "_next_capacity_check"]
        return [*super()._excluded_save_params(), *under_way]

    def _sampling(self) -> Sampling:
        novelty = self.novelty
        bonus = None if novelty is None else lambda arrivals: self.intrinsic_coef * novelty(arrivals)
        return Sampling(self.gamma, self.n_steps, self._views, self._normalization, self._rng, self.device, bonus)

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        reset_num_timesteps: bool = True,
        tb_log_name: str = "run",
        progress_bar: bool = False,
    ) -> tuple[int, BaseCallback]:
        if self.replay_buffer is None:  # made only now, so that playing a model costs no memory
            check_capacity(self._make_replay(capacity=1), self.buffer_size, total_timesteps)
            self.replay_buffer = self._make_replay(self.buffer_size)
        self._next_capacity_check = TRANSITIONS_TO_MEASURE
        if reset_num_timesteps:
            self._collected = (0, 0)
        if self._step_unfinished:  # an exception left the environments somewhere unknown
            self._last_obs = None
        resets = reset_num_timesteps or self._last_obs is None
        # OffPolicyAlgorithm's own version only adds repairs to SB3's buffers.
        total_timesteps, callback = super(OffPolicyAlgorithm, self)._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        if resets:
            self._last_original_obs = self._normalization.raw_observations(self._last_obs)
            self._last_states = self._holds = None
            check_finite("an observation", self._last_obs, self.num_timesteps)
        if total_timesteps > 0:
            self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
        return total_timesteps, callback

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        callback = super()._init_callback(callback, progress_bar)
        if self._total_episodes is None:
            return callback
        callbacks = CallbackList([callback, StopAtEpisode(self._total_episodes)])
        count_episodes_in_bars(callbacks, self._total_episodes - self._episode_num)
        callbacks.init_callback(self)
        return callbacks

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        episode_progress = self._episode_num / self._total_episodes if self._total_episodes else 0
        self._current_progress_remaining = max(1.0 - max(num_timesteps / total_timesteps, episode_progress), 0.0)

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, train_freq: TrainFreq, *args: Any, **kwargs: Any
    ) -> RolloutReturn:
        (steps, episodes), self._collected = self._collected, (0, 0)
        if steps:  # complete that rollout, so that updates come when they would have
            done = steps if train_freq.unit == TrainFrequencyUnit.STEP else episodes
            if done >= train_freq.frequency:
                return RolloutReturn(steps * env.num_envs, episodes, continue_training=True)
            train_freq = train_freq._replace(frequency=train_freq.frequency - done)
        rollout = super().collect_rollouts(env, callback, train_freq, *args, **kwargs)
        if steps:
            rollout = RolloutReturn(rollout[0] + steps * env.num_envs, rollout[1] + episodes, rollout[2])
        if not rollout.continue_training:
            # SB3 drops the step on which a callback stops it, and a later learn() would act on a stale observation.
            step = callback.locals
            self._update_info_buffer(step["infos"], step["dones"])
            self._store_transition(*(step[name] for name in STEP_LOCALS))
            n_ended = int(step["dones"].sum())
            self._episode_num += n_ended
            self._collected = rollout.episode_timesteps // env.num_envs, rollout.n_episodes + n_ended
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            self._on_step()
        return rollout

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        self._step_unfinished = True
        rate = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        epsilon = spread_epsilon(rate, self.exploration_spread, n_envs) if self.exploration_spread else rate
        core, holding = self.policy.q_net.core, self.exploration_hold > 1
        for_one_step = 0.0 if holding else epsilon
        with without_gradients(), self.policy.rounding:
            observations = map_parts(self._tensor, self._last_obs)
            if core is None:
                indices, _ = self.policy.act(observations, None, True, for_one_step)
            else:
                indices = self._act_and_remember(core, observations, for_one_step)
        actions = indices.cpu().numpy()
        if holding:
            actions = self._hold_some(actions, observations, epsilon)
        start = self.action_space.start
        return actions + start if start else actions, actions

    def _hold_some(self, actions: np.ndarray, observations: PyTorchObs, epsilon: float | list[float]) -> np.ndarray:
        if self._holds is None:
            self._holds = np.zeros((2, self.n_envs), np.int64)
        self._holds[:, self._last_episode_starts] = 0
        mask = self.policy.legal_actions(observations)
        legal = np.ones((self.n_envs, self.policy.n_actions), bool) if mask is None else mask.numpy(force=True)
        held = hold_random_actions(self._holds, legal, epsilon, self.exploration_hold, self._rng)
        return np.where(held < 0, actions, held)

    def _act_and_remember(self, core: LSTMCore, observations: PyTorchObs, epsilon: float | list[float]) -> th.Tensor:
        n_envs, n_views = self.n_envs, len(self._views)
        if self._last_states is None:
            self._last_states = core.initial_state(n_envs * n_views).unflatten(0, (n_envs, -1)).numpy(force=True)
        indices, states = self.policy.act(observations, self._tensor(self._last_states[:, 0]), True, epsilon)
        self._next_states = states.numpy(force=True)[:, None]  # type: ignore[union-attr]
        if n_views > 1:
            # A sequence that replay shows in another view needs the memory of having lived through that view.
            envs, views = np.indices((n_envs, n_views - 1)).reshape(2, -1)
            images = self._sampling().observe(get_rows(self._last_original_obs, envs), views + 1)
            _, others = core(self.policy.q_net.torso(images), self._tensor(self._last_states[:, 1:]).flatten(0, 1))
            others = others.unflatten(0, (n_envs, -1)).numpy(force=True)
            self._next_states = np.concatenate((self._next_states, others), axis=1)
        return indices

    def _tensor(self, array: np.ndarray) -> th.Tensor:
        return to_device(np.ascontiguousarray(array), self.device)

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: np.ndarray,
        new_obs: np.ndarray | dict[str, np.ndarray],
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        normalization = self._normalization
        rewards = normalization.raw_rewards(reward)
        check_finite("a reward", rewards, self.num_timesteps)
        check_finite("an observation", new_obs, self.num_timesteps)
        next_observations = raw_observations = normalization.raw_observations(new_obs)
        terminated, ended = dones, dones.nonzero()[0].tolist()
        if ended:
            terminated, next_observations = np.array(dones, bool), map_parts(np.copy, raw_observations)
        for env in ended:
            final = infos[env].get("terminal_observation")
            if final is not None:  # without one there is nothing to bootstrap from
                batch = map_parts(lambda _, part: np.asarray(part)[None], new_obs, final)
                set_rows(next_observations, [env], normalization.raw_observations(batch, latest=False))
                check_finite("an observation", next_observations, self.num_timesteps)
                if self.replay_buffer_kwargs.get("handle_timeout_termination", True):
                    terminated[env] = not infos[env].get("TimeLimit.truncated", False)
        if any(infos[env].get(LOST_STEP) for env in ended):
            replay_buffer.timeline.cut(self.n_envs)  # replay takes a step of all environments, or of none
        else:
            replay_buffer.add(
                self._last_original_obs,
                buffer_action,
                rewards,
                next_observations,
                terminated,
                self._last_episode_starts,
                self._last_states,
            )
        if replay_buffer.timeline.n_added >= self._next_capacity_check:
            self._next_capacity_check = 2 * replay_buffer.timeline.n_added
            to_come = self._total_timesteps - self.num_timesteps
            check_capacity(replay_buffer, replay_buffer.timeline.capacity, replay_buffer.size() + to_come)
        if self.novelty is not None:
            arrivals = map_parts(self._tensor, normalization.observations(next_observations))
            self.logger.record_mean("rnd/bonus_mean", float(self.novelty.observe(arrivals, self.n_envs).mean()))
        self._last_obs, self._last_original_obs = new_obs, raw_observations
        self._last_episode_starts = np.asarray(dones, bool)
        if self._next_states is not None:
            self._last_states = self._next_states
            if ended:
                self._last_states[ended] = 0
        self._step_unfinished = False
