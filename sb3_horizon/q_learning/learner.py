"""The one Q-learner."""

import math
import pkgutil
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.type_aliases import GymEnv, Schedule

from sb3_horizon.envs.learners import AdaptiveAlgorithm
from sb3_horizon.functional.munchausen import Munchausen
from sb3_horizon.memory import keep_freed_memory
from sb3_horizon.networks.blas import OneBlasThread
from sb3_horizon.networks.heads import CategoricalHead
from sb3_horizon.networks.precision import uses_bfloat16
from sb3_horizon.q_learning.checks import check_arguments
from sb3_horizon.q_learning.collection import Collector
from sb3_horizon.q_learning.exploration import Decay, RewardDecay, StepDecay, epsilon_schedule
from sb3_horizon.q_learning.network import Parts, QNetwork
from sb3_horizon.q_learning.policies import AutoPolicy, CnnPolicy, ImpalaPolicy, MlpPolicy, MultiInputPolicy, QPolicy
from sb3_horizon.q_learning.support import SupportFitter
from sb3_horizon.q_learning.update import Update
from sb3_horizon.replay.symmetry import Symmetry, Views
from sb3_horizon.rnd.novelty import make_novelty
from sb3_horizon.rnd.stacking import Stacks

NOVELTY_STATE = ["novelty", "novelty.optimizer"]


class QLearner(AdaptiveAlgorithm, Collector):
    """Deep Q-learning with a switch for each of Rainbow's parts and for memory. With its defaults it is SB3's DQN.

    :param policy: ``MlpPolicy``, ``CnnPolicy``, ``MultiInputPolicy``, ``AutoPolicy``, ``ImpalaPolicy`` or a subclass
        of ``QPolicy``
    :param env: the environment, or its id
    :param learning_rate: a number, or a function of the progress that remains (from 1 to 0)
    :param buffer_size: the transitions that replay holds
    :param learning_starts: the transitions to collect, with random legal actions, before learning
    :param batch_size: the trained transitions in an update. Sequences are drawn whole until they hold that many.
    :param tau: the share of the way that a target update goes: 1 for a hard copy, less for Polyak averaging
    :param gamma: the discount
    :param train_freq: the steps of the ``VecEnv`` between rounds of updates, or a pair such as ``(1, "episode")``
    :param gradient_steps: the updates in a round, or -1 for one for each transition collected
    :param replay_buffer_class: must be None, since the update needs this package's own replay
    :param replay_buffer_kwargs: may only hold ``handle_timeout_termination``
    :param optimize_memory_usage: has no effect, since replay always stores each frame once
    :param n_steps: the rewards that a target sums before it bootstraps
    :param target_update_interval: the transitions between target updates
    :param exploration_fraction: the share of the run over which epsilon decays
    :param exploration_initial_eps: epsilon at the start, 1 if None. A noisy learner given neither end has none.
    :param exploration_final_eps: epsilon after the decay, 0.05 if None
    :param max_grad_norm: the norm that gradients are clipped to, or None
    :param stats_window_size: the episodes that logged means cover
    :param tensorboard_log: the folder for TensorBoard's logs
    :param policy_kwargs: the arguments of ``QPolicy``
    :param verbose: 0 for silence, 1 for logs
    :param seed: the seed of all random generators
    :param device: the device of the networks
    :param double_q: whether the online network selects the action that the target network values
    :param dueling: whether the head has a value stream and an advantage stream
    :param noisy: whether the head's linear layers carry learnt noise
    :param noisy_torso: with ``noisy``, whether all other linear layers do too, the LSTM's gates included
    :param noise_std: the starting scale of that noise
    :param distribution: the value head: ``"scalar"``, ``"categorical"``, ``"quantile"`` or ``"implicit"`` (IQN)
    :param n_atoms: the number of atoms, or of quantiles
    :param v_min: the first atom of a fixed support. Without it and ``v_max``, the support fits itself to the returns.
    :param v_max: the last atom of a fixed support
    :param value_rescaling: whether the head represents returns on a square-root scale. Q-values keep their units.
    :param prioritized_replay: whether replay favours transitions with large errors
    :param priority_alpha: the power that errors are raised to
    :param priority_beta: the exponent of the importance weights at the start. It rises to 1 over the run.
    :param kl_priorities: whether a categorical head's error is its KL loss, rather than the TD error of its mean
    :param recurrent: whether an LSTM follows the torso
    :param sequence_length: the steps in a sampled sequence, burn-in included
    :param burn_in: the leading steps of a sequence that only warm its state
    :param symmetries: symmetries that replay applies at random, or the import path of a list of them
    :param exploration_decay: ``"linear"``, ``"exponential"`` or ``"sinusoidal"`` over ``exploration_fraction``;
        ``"reward"``; or a rate for each transition, at which epsilon falls exponentially whatever the budget
    :param exploration_returns: for ``"reward"``, the returns that earn epsilon's first and its last step down
    :param exploration_spread: the environments' epsilons range from the schedule's down to its power of 1 plus this
    :param exploration_hold: the most steps that a random action is held for
    :param munchausen: whether targets are Munchausen's: soft, and with the log-policy added to the reward
    :param munchausen_alpha: the weight of that log-policy
    :param munchausen_tau: the soft policy's temperature, in the units of the reward
    :param norm: ``"layer"``, ``"batch"`` or ``"spectral"`` normalisation in ``net_arch`` and ``head_arch``.
        ``"auto"`` is ``"layer"`` in the default MLP, and None in layers that you or a game's policy chose.
    :param dropout: the share of those layers' units that trained steps drop
    :param weight_decay: the optimiser's. With Adam it is decoupled, as in AdamW.
    :param n_episodes: a budget in episodes for each call of ``learn``
    :param rnd: whether rewards gain a bonus for novel observations, by random network distillation
    :param intrinsic_coef: the weight of that bonus, whose discounted return has a deviation of about 1
    :param intrinsic_gamma: the discount of that return. It only sets the scale: targets discount by ``gamma``.
    :param rnd_learning_rate: the predictor's learning rate
    :param rnd_batch_share: the share of each batch that the predictor trains on
    :param rnd_warm_up: the transitions that only fit the whitening and the scale, with no bonus
    :param precision: that of large products in training: ``"float32"``, ``"bfloat16"``, or ``"auto"`` for bfloat16
        under a categorical head, on processors that have instructions for it. Weights, losses, targets and
        ``predict`` are always float32.
    :param torch_compile: whether ``torch.compile`` fuses the loss and its gradient. It needs a C++ compiler.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": MlpPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
        "AutoPolicy": AutoPolicy,
        "ImpalaPolicy": ImpalaPolicy,
    }
    family = "QLearner"
    _implied_arguments: ClassVar[dict[str, Any]] = {"norm": None, "_merges_stacks": False}
    _stacks: dict[str, Stacks] | None = None

    def __init__(
        self,
        policy: str | type[QPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-4,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 32,
        tau: float = 1.0,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 4,
        gradient_steps: int = 1,
        replay_buffer_class: None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        target_update_interval: int = 10_000,
        exploration_fraction: float = 0.1,
        exploration_initial_eps: float | None = None,
        exploration_final_eps: float | None = None,
        max_grad_norm: float | None = 10,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        double_q: bool = False,
        dueling: bool = False,
        noisy: bool = False,
        noisy_torso: bool = False,
        noise_std: float = 0.5,
        distribution: str = "scalar",
        n_atoms: int = 51,
        v_min: float | None = None,
        v_max: float | None = None,
        value_rescaling: bool = False,
        prioritized_replay: bool = False,
        priority_alpha: float = 0.5,
        priority_beta: float = 0.4,
        kl_priorities: bool = False,
        recurrent: bool = False,
        sequence_length: int = 1,
        burn_in: int = 0,
        symmetries: Sequence[Symmetry] | str | None = None,
        exploration_decay: str | float = "linear",
        exploration_returns: tuple[float, float] | None = None,
        exploration_spread: float = 0.0,
        exploration_hold: int = 1,
        munchausen: bool = False,
        munchausen_alpha: float = 0.9,
        munchausen_tau: float = 0.03,
        norm: str | None = None,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        n_episodes: int | None = None,
        rnd: bool = False,
        intrinsic_coef: float = 0.1,
        intrinsic_gamma: float = 0.99,
        rnd_learning_rate: float = 1e-4,
        rnd_batch_share: float = 0.25,
        rnd_warm_up: int = 1024,
        precision: str = "auto",
        torch_compile: bool = False,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate,
            buffer_size,
            learning_starts,
            batch_size,
            tau,
            gamma,
            train_freq,
            gradient_steps,
            replay_buffer_class=replay_buffer_class,
            replay_buffer_kwargs=replay_buffer_kwargs,
            optimize_memory_usage=optimize_memory_usage,
            n_steps=n_steps,
            policy_kwargs=policy_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=device,
            seed=seed,
            sde_support=False,
            support_multi_env=True,
        )
        self.target_update_interval = target_update_interval
        self.exploration_fraction = exploration_fraction
        self.exploration_initial_eps = exploration_initial_eps
        self.exploration_final_eps = exploration_final_eps
        self.max_grad_norm = max_grad_norm
        self.double_q = double_q
        self.dueling = dueling
        self.noisy = noisy
        self.noisy_torso = noisy_torso
        self.noise_std = noise_std
        self.distribution = distribution
        self.n_atoms = n_atoms
        self.v_min = v_min
        self.v_max = v_max
        self.value_rescaling = value_rescaling
        self.prioritized_replay = prioritized_replay
        self.priority_alpha = priority_alpha
        self.priority_beta = priority_beta
        self.kl_priorities = kl_priorities
        self.recurrent = recurrent
        self.sequence_length = sequence_length
        self.burn_in = burn_in
        self.symmetries = symmetries
        self.exploration_decay = exploration_decay
        self.exploration_returns = exploration_returns
        self.exploration_spread = exploration_spread
        self.exploration_hold = exploration_hold
        self.munchausen = munchausen
        self.munchausen_alpha = munchausen_alpha
        self.munchausen_tau = munchausen_tau
        self.norm = norm
        self.dropout = dropout
        self.weight_decay = weight_decay
        self.n_episodes = n_episodes
        self.rnd = rnd
        self.intrinsic_coef = intrinsic_coef
        self.intrinsic_gamma = intrinsic_gamma
        self.rnd_learning_rate = rnd_learning_rate
        self.rnd_batch_share = rnd_batch_share
        self.rnd_warm_up = rnd_warm_up
        self.precision = precision
        self.torch_compile = torch_compile
        self.exploration_rate = 0.0
        self._rung = 0  # of a decay by reward
        self._n_calls = 0
        self._n_updates_at_start = 0
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        check_arguments(self)
        self._setup_lr_schedule()
        self._convert_train_freq()
        self.set_random_seed(self.seed)
        self.exploration_schedule = epsilon_schedule(
            self.exploration_initial_eps,
            self.exploration_final_eps,
            self.exploration_fraction,
            self.exploration_decay,
            self.exploration_returns,
            self.noisy,
        )
        self.beta_schedule = Decay(self.priority_beta, end=1.0, fraction=1.0)
        self._alpha = self.priority_alpha if self.prioritized_replay else 0.0
        symmetries = pkgutil.resolve_name(self.symmetries) if isinstance(self.symmetries, str) else self.symmetries
        self._views = Views(symmetries or [], int(self.action_space.n), isinstance(self.observation_space, spaces.Dict))

        parts = Parts(
            dueling=self.dueling,
            noisy=self.noisy,
            noisy_torso=self.noisy_torso,
            noise_std=self.noise_std,
            recurrent=self.recurrent,
            distribution=self.distribution,
            n_atoms=self.n_atoms,
            bounds=None if self.v_min is None or self.v_max is None else (self.v_min, self.v_max),
            value_rescaling=self.value_rescaling,
            norm=self.norm,
            dropout=self.dropout,
            weight_decay=self.weight_decay,
        )
        if not issubclass(self.policy_class, QPolicy):
            raise ValueError(f"policy must be an alias or a subclass of sb3_horizon's QPolicy, not {self.policy_class}")
        self.policy = self.policy_class(
            self.observation_space, self.action_space, self.lr_schedule, parts=parts, **self._policy_arguments()
        ).to(self.device)
        self.policy.rounding.enabled = uses_bfloat16(self.precision, self.device, self.q_net.head.survives_rounding)
        self.novelty = make_novelty(self) if self.rnd else None
        head = self.q_net.head
        self._support_fitter = None
        if isinstance(head, CategoricalHead) and parts.bounds is None:
            extra = self._munchausen.extremes(self.policy.n_actions) if self._munchausen else (0, 0)
            self._support_fitter = SupportFitter(self.policy, head, extra)
        self._connect_masks()

    def _take_masks(self) -> None:
        super()._take_masks()
        if self.replay_buffer is not None and not self.replay_buffer.size():
            self.replay_buffer = self._make_replay(self.buffer_size)

    @property
    def _munchausen(self) -> Munchausen | None:
        return Munchausen(self.munchausen_alpha, self.munchausen_tau) if self.munchausen else None

    @property
    def q_net(self) -> QNetwork:
        return self.policy.q_net

    @property
    def q_net_target(self) -> QNetwork:
        return self.policy.q_net_target

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        self._rng = np.random.default_rng(np.random.randint(2**31) if seed is None else seed)
        if hasattr(self, "policy"):
            self.policy.discard_noise()

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """Choose legal actions: greedily if ``deterministic``, or else with the noise and epsilon of training.

        A recurrent model needs ``state`` from its last call, and ``episode_start``, as ``RecurrentPPO`` does.
        ``action_masks`` are as for ``MaskablePPO``.
        """
        epsilon = 0.0 if deterministic else self.exploration_rate
        return self.policy.predict(
            self.policy.with_masks(observation, action_masks), state, episode_start, deterministic, epsilon
        )

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        replay, sampling = self.replay_buffer or self._make_replay(capacity=1), self._sampling()
        update = Update(
            self.policy,
            self.double_q,
            self.kl_priorities,
            self.max_grad_norm,
            self.novelty,
            self.torch_compile,
            self._munchausen,
        )
        beta = self.beta_schedule(self._current_progress_remaining)
        self._update_learning_rate(self.policy.optimizer)
        self.policy.set_training_mode(False)  # the update switches it on for the trained steps alone
        losses = []
        with OneBlasThread():
            for _ in range(gradient_steps):
                if self._support_fitter is not None:
                    self._support_fitter.review(replay, sampling, batch_size, self._n_updates)
                losses.append(update(replay, sampling, batch_size, beta))
                self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", math.fsum(losses) / max(len(losses), 1))
        if self.prioritized_replay:
            self.logger.record("train/priority_beta", beta)

    def dump_logs(self) -> None:
        if self.num_timesteps > self.learning_starts and self._n_updates > self._n_updates_at_start:
            learning_steps = self.num_timesteps - max(self.learning_starts, self._num_timesteps_at_start)
            updates = self._n_updates - self._n_updates_at_start
            self.logger.record("train/updates_per_transition", updates / max(learning_steps, 1))
        if isinstance(head := self.q_net.head, CategoricalHead):
            self.logger.record("train/v_min", float(head.atoms[0]))
            self.logger.record("train/v_max", float(head.atoms[-1]))
        super().dump_logs()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        result = super()._setup_learn(*args, **kwargs)
        if self.num_timesteps == 0:
            self._rung = 0
        self.exploration_rate = self._epsilon()
        self._n_updates_at_start = self._n_updates
        keep_freed_memory()
        return result

    def _on_step(self) -> None:
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            self.policy.update_target(self.tau)
        self.exploration_rate = self._epsilon()
        self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def _epsilon(self) -> float:
        schedule = self.exploration_schedule
        if isinstance(schedule, Decay):
            return schedule(self._current_progress_remaining)
        return schedule.at(self.num_timesteps) if isinstance(schedule, StepDecay) else schedule.on(self._rung)

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: np.ndarray | None = None) -> None:
        super()._update_info_buffer(infos, dones)
        if isinstance(self.exploration_schedule, RewardDecay):
            for episode in (info["episode"] for info in infos if "episode" in info):
                self._rung = self.exploration_schedule.climb(self._rung, episode["r"])

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: th.device | str = "auto"
    ) -> None:
        """As in SB3, except that ``rnd`` may differ from the saved model's: a bonus is dropped, or left untrained."""
        saved: Any = load_path_or_dict
        if not isinstance(saved, dict):
            self._check_file(saved)
            _, saved, _ = load_from_zip_file(saved, device=device, load_data=False)
        own: Any = {name: state for name, state in self.get_parameters().items() if name in NOVELTY_STATE}
        saved = {name: state for name, state in saved.items() if self.rnd or name not in NOVELTY_STATE}
        groups = self.policy.optimizer.param_groups
        decays = [{key: value for key, value in group.items() if "weight_decay" in key} for group in groups]
        super().set_parameters(own | saved, exact_match, device)
        for group, decay in zip(self.policy.optimizer.param_groups, decays, strict=True):
            group.update(decay)  # the saved optimiser's would override the argument

    def _run_state(self) -> dict[str, Any]:
        noise = [network.noise.get_state() for network in (self.q_net, self.q_net_target)]
        review = self._support_fitter and self._support_fitter.next_review
        return super()._run_state() | {"sampling": self._rng, "noise": noise, "next_review": review}

    def _set_run_state(self, run: dict[str, Any]) -> None:
        super()._set_run_state(run)
        self._rng = run["sampling"]
        for network, stock in zip((self.q_net, self.q_net_target), run["noise"], strict=True):
            network.noise.set_state(stock)
        if self._support_fitter is not None:
            self._support_fitter.next_review = run["next_review"] or 0

    def _excluded_save_params(self) -> list[str]:
        derived = ["exploration_schedule", "beta_schedule", "_views", "_rng", "_support_fitter"]
        return [*super()._excluded_save_params(), *derived]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer", *(NOVELTY_STATE if self.rnd else [])], []
