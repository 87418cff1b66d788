"""PPO with random network distillation."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.policies import (
    ActorCriticCnnPolicy,
    ActorCriticPolicy,
    BasePolicy,
    MultiInputActorCriticPolicy,
)
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from sb3_horizon.checks import check_budget, check_finite
from sb3_horizon.envs.learners import AdaptiveAlgorithm
from sb3_horizon.envs.spaces import storable
from sb3_horizon.replay.observations import Observations, count_rows, map_parts, set_rows
from sb3_horizon.rnd.checks import check_arguments, check_keeps_to_masks, undone_on_failure
from sb3_horizon.rnd.episodic import count_finds, faded_weight, first_visits
from sb3_horizon.rnd.novelty import make_novelty
from sb3_horizon.rnd.policies import AutoPolicy, CnnPolicy, MaskedActorCriticPolicy, MlpPolicy, MultiInputPolicy
from sb3_horizon.rnd.rollouts import Rollout, contents
from sb3_horizon.rnd.stacking import Stacks
from sb3_horizon.rnd.update import train_epochs
from sb3_horizon.saving.models import Resumable

INTRINSIC = 1  # the column of the intrinsic values, beside the extrinsic ones
ADAM_ROUTES = {"foreach", "fused", "differentiable"}
MASKED_TWINS: dict[type[BasePolicy], type[BasePolicy]] = {
    ActorCriticPolicy: MlpPolicy,
    ActorCriticCnnPolicy: CnnPolicy,
    MultiInputActorCriticPolicy: MultiInputPolicy,
}


class RNDPPO(AdaptiveAlgorithm, Resumable, PPO):
    """SB3's PPO, with a bonus for novel observations and a second value head for it (Burda et al., 2018).

    It takes all of PPO's arguments, of which ``gamma`` discounts the environment's rewards, and these:

    :param intrinsic_coef: the weight of the bonus's advantage. With 0, this is PPO. With ``"auto"`` it starts at 1
        and fades as rewards are found, and an observation earns the bonus only once in an episode.
    :param extrinsic_coef: the weight of the reward's advantage. The policy follows the weighted mean of the two.
    :param intrinsic_gamma: the discount of the bonus, whose returns run on across the ends of episodes
    :param rnd_learning_rate: the predictor's learning rate
    :param rnd_batch_share: the share of each minibatch that the predictor trains on
    :param rnd_warm_up: the transitions, rounded up to whole rollouts, that only fit the bonus's statistics
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": MlpPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
        "AutoPolicy": AutoPolicy,
    }
    family = "RNDPPO"
    _implied_arguments: ClassVar[dict[str, Any]] = {"_merges_stacks": False}
    _stacks: dict[str, Stacks] | None = None
    _episode_attributes = (*Resumable._episode_attributes, "_visited")
    _visited: Sequence[Sequence[int]] = ()  # as for first_visits
    _n_finds = 0  # of rewards that stood out
    _run_before_rollout: dict[str, Any] | None = None

    def __init__(
        self,
        policy: str | type[ActorCriticPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 3e-4,
        n_steps: int = 2048,
        batch_size: int = 64,
        n_epochs: int = 10,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule = 0.2,
        clip_range_vf: float | Schedule | None = None,
        normalize_advantage: bool = True,
        ent_coef: float = 0.0,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        rollout_buffer_class: type[RolloutBuffer] | None = None,
        rollout_buffer_kwargs: dict[str, Any] | None = None,
        target_kl: float | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        intrinsic_coef: float | Literal["auto"] = "auto",
        extrinsic_coef: float = 2.0,
        intrinsic_gamma: float = 0.99,
        rnd_learning_rate: float = 1e-4,
        rnd_batch_share: float = 0.25,
        rnd_warm_up: int = 2048,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            n_steps=n_steps,
            batch_size=batch_size,
            n_epochs=n_epochs,
            gamma=gamma,
            gae_lambda=gae_lambda,
            clip_range=clip_range,
            clip_range_vf=clip_range_vf,
            normalize_advantage=normalize_advantage,
            ent_coef=ent_coef,
            vf_coef=vf_coef,
            max_grad_norm=max_grad_norm,
            use_sde=use_sde,
            sde_sample_freq=sde_sample_freq,
            rollout_buffer_class=rollout_buffer_class,
            rollout_buffer_kwargs=rollout_buffer_kwargs,
            target_kl=target_kl,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=policy_kwargs,
            verbose=verbose,
            seed=seed,
            device=device,
            _init_setup_model=False,
        )
        self.intrinsic_coef = intrinsic_coef
        self.extrinsic_coef = extrinsic_coef
        self.intrinsic_gamma = intrinsic_gamma
        self.rnd_learning_rate = rnd_learning_rate
        self.rnd_batch_share = rnd_batch_share
        self.rnd_warm_up = rnd_warm_up
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        self.policy_class = MASKED_TWINS.get(self.policy_class, self.policy_class)
        check_arguments(self)
        policy_kwargs, self.policy_kwargs = self.policy_kwargs, self._policy_arguments()
        try:
            super()._setup_model()
        finally:
            self.policy_kwargs = policy_kwargs
        self._make_rollout_buffer(self.observation_space)
        self.novelty = make_novelty(self)
        with th.random.fork_rng(devices=[]):
            self.intrinsic_value_net = nn.Linear(self.policy.mlp_extractor.latent_dim_vf, 1).to(self.device)
        self.policy.optimizer.add_param_group({"params": list(self.intrinsic_value_net.parameters())})
        if self.intrinsic_coef:
            self._give_up_exact_match()
        self._rollout = Rollout()
        self._connect_masks()

    def _give_up_exact_match(self) -> None:
        """Take faster routes that round otherwise than PPO's."""
        optimizer = self.policy.optimizer
        if type(optimizer) is th.optim.Adam and not self.policy.optimizer_kwargs.keys() & ADAM_ROUTES:
            for group in optimizer.param_groups:
                group["fused"] = True
        if isinstance(self.policy, MaskedActorCriticPolicy):
            self.policy.rounds_as_sb3 = False

    def _take_masks(self) -> None:
        check_keeps_to_masks(self.policy_class)
        super()._take_masks()
        if not self._rollout.is_open:
            self._make_rollout_buffer(self.policy.stored_space)  # type: ignore[arg-type]

    def _make_rollout_buffer(self, space: spaces.Space) -> None:
        kind: Any = self.rollout_buffer_class
        if isinstance(space, spaces.Dict) and not issubclass(kind, DictRolloutBuffer):
            if kind is not RolloutBuffer:
                raise ValueError(f"With action masks, {kind.__name__} has to derive from DictRolloutBuffer.")
            kind = DictRolloutBuffer
        settings = {"device": self.device, "gamma": self.gamma, "gae_lambda": self.gae_lambda, "n_envs": self.n_envs}
        self.rollout_buffer = kind(
            self.n_steps, storable(space), self.action_space, **settings, **self.rollout_buffer_kwargs
        )

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "RNDPPO",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        budget = check_budget(total_timesteps)
        with self._rollout.interrupts, ExitStack() as self._during_learn:
            super().learn(budget, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar)
        return self

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """As in SB3, and ``action_masks`` are as for sb3-contrib's ``MaskablePPO``."""
        if action_masks is not None:
            check_keeps_to_masks(self.policy_class)
            observation = self.policy.with_masks(observation, action_masks)  # type: ignore[operator]
        return super().predict(observation, state, episode_start, deterministic)

    def train(self) -> None:
        rollout, collected = self._rollout, contents(self.rollout_buffer)
        rollout.interrupts.deliver()
        try:
            with undone_on_failure(self, rollout.interrupts):
                self._train()
            rollout.is_open = False
        except ValueError:  # another try would fail in the same way
            rollout.is_open = False
            raise
        finally:
            if rollout.is_open:  # the next learn makes this update again
                vars(self.rollout_buffer).update(collected)
        rollout.interrupts.deliver()

    def _train(self) -> None:
        rewards, terminated, resets = np.stack([*self._rollout.outcomes.values()], axis=1)
        is_real = resets == 0
        _leave_out(self.rollout_buffer, is_real)
        if self.intrinsic_coef == 0:
            return super().train()
        arrivals, warming_up = self._arrivals(), not self.novelty.is_warm
        bonuses = self.novelty.observe(arrivals, self.n_envs).cpu().numpy()
        if warming_up:
            return super().train()
        weight, found = self.intrinsic_coef, (self._visited, self._n_finds)
        if weight == "auto":
            is_first, visited = first_visits(arrivals, self.rollout_buffer.episode_starts, self._visited)
            found = visited, self._n_finds + count_finds(rewards[is_real], terminated[is_real])
            bonuses, weight = bonuses * is_first, faded_weight(found[1])

        extrinsic, intrinsic = self.rollout_buffer, self._intrinsic_rollout(bonuses * is_real)
        _leave_out(intrinsic, is_real)
        fits = [explained_variance(side.values.ravel(), side.returns.ravel()) for side in (extrinsic, intrinsic)]
        share = weight / (weight + self.extrinsic_coef) if self.extrinsic_coef else 1
        extrinsic.advantages = (1 - share) * extrinsic.advantages + share * intrinsic.advantages
        extrinsic.values = np.stack((extrinsic.values, intrinsic.values), axis=-1)
        extrinsic.returns = np.stack((extrinsic.returns, intrinsic.returns), axis=-1)
        self._update_learning_rate(self.policy.optimizer)
        with self._both_value_heads():
            for name, value in train_epochs(self).items():
                self.logger.record(f"train/{name}", value)

        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/explained_variance", fits[0])
        self.logger.record("rnd/explained_variance", fits[INTRINSIC])
        self.logger.record("rnd/bonus_mean", float(bonuses.mean()))
        self.logger.record("rnd/bonus_max", float(bonuses.max()))
        self.logger.record("rnd/loss", self._train_predictor(arrivals))
        self.logger.record("rnd/weight", weight)
        self._visited, self._n_finds = found
        return None

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        if force_reset:
            self._end_episodes()
        super().set_env(env, force_reset)

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        reset_num_timesteps: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[int, BaseCallback]:
        self._rollout.is_open &= not reset_num_timesteps
        if self._rollout.is_mid_step:
            self._end_episodes()
        return super()._setup_learn(total_timesteps, callback, reset_num_timesteps, *args, **kwargs)

    def _end_episodes(self) -> None:
        """Have the next ``learn`` reset the environments."""
        if self._rollout.is_open and self._last_obs is not None:
            self._rollout.cut()
        self._last_obs, self._rollout.is_mid_step = None, False

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        check_finite("an observation", self._last_obs, self.num_timesteps)
        if not self._rollout.is_open:  # a checkpoint from within a rollout goes back to its start
            self._run_before_rollout = None if self._checkpoints is None else super()._run_state()
        if n_steps := self._rollout.steps_left(rollout_buffer):
            with self._rollout.collecting():
                return super().collect_rollouts(env, callback, rollout_buffer, n_steps)
        return True

    def _run_state(self) -> dict[str, Any]:
        return (self._rollout.is_open and self._run_before_rollout) or super()._run_state()

    def _set_run_state(self, run: dict[str, Any]) -> None:
        self._rollout.is_open = self._rollout.is_mid_step = False
        super()._set_run_state(run)

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        callbacks = CallbackList([super()._init_callback(callback, progress_bar), self._rollout])
        callbacks.model = self._rollout.model = self  # the user's are initialised already
        return callbacks

    def _rollout_observations(self) -> Observations:
        """A view of them as (steps * n_envs, ...)."""
        stored = self.rollout_buffer.observations
        return map_parts(lambda part, last: part.reshape(-1, *last.shape[1:]), stored, self._last_obs)

    def _arrivals(self) -> Observations:
        """The observation that each step led to. At an episode's end that is its last, and not the next one's first."""
        arrivals = map_parts(
            lambda part, last: np.concatenate((part[self.n_envs :], last)), self._rollout_observations(), self._last_obs
        )
        for row, final in self._rollout.final_observations.items():
            set_rows(arrivals, row, final)
        return arrivals

    def _intrinsic_rollout(self, bonuses: np.ndarray) -> RolloutBuffer:
        """The bonus's values, returns and advantages, from a buffer in which no episode ever ends."""
        last_obs = map_parts(np.ascontiguousarray, self._last_obs)
        with th.no_grad(), self._both_value_heads():
            chunks = chain(self.novelty.tensors(self._rollout_observations()), self.novelty.tensors(last_obs))
            values = th.cat([self.policy.predict_values(chunk)[:, INTRINSIC] for chunk in chunks])
        values = values.view(-1, self.n_envs)
        nothing: spaces.Space = spaces.Discrete(1)
        rollout = RolloutBuffer(
            self.n_steps, nothing, nothing, self.device, self.gae_lambda, self.intrinsic_gamma, self.n_envs
        )
        rollout.rewards, rollout.values = bonuses, values[:-1].cpu().numpy()
        rollout.compute_returns_and_advantage(values[-1], dones=np.zeros(self.n_envs))
        return rollout

    @contextmanager
    def _both_value_heads(self) -> Iterator[None]:
        """Make any policy give values of (batch, 2)."""

        def add_intrinsic(_: nn.Module, inputs: tuple[th.Tensor], extrinsic: th.Tensor) -> th.Tensor:
            return th.cat((extrinsic, self.intrinsic_value_net(*inputs)), dim=1)

        with self.policy.value_net.register_forward_hook(add_intrinsic):
            yield

    def _train_predictor(self, arrivals: Observations) -> float:
        n_rows = count_rows(arrivals)
        epochs = (np.random.permutation(n_rows) for _ in range(self.n_epochs))
        batches = [rows for order in epochs for rows in np.array_split(order, math.ceil(n_rows / self.batch_size))]
        return float(self.novelty.learn(arrivals, batches))

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_rollout", "_run_before_rollout", "_visited"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        state_dicts, variables = super()._get_torch_save_params()
        return [*state_dicts, "intrinsic_value_net", "novelty", "novelty.optimizer"], variables


def _leave_out(buffer: RolloutBuffer, is_real: np.ndarray) -> None:
    """Give the other steps no advantage and no error."""
    if not is_real.all():
        buffer.advantages, buffer.returns = (
            buffer.advantages * is_real,
            np.where(is_real, buffer.returns, buffer.values),
        )
