"""The one Q-learner: its arguments, and SB3's loop over an actor, a replay and an update."""

import math
import pkgutil
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.type_aliases import (
    GymEnv,
    MaybeCallback,
    RolloutReturn,
    Schedule,
    TrainFreq,
    TrainFrequencyUnit,
)
from stable_baselines3.common.utils import ConstantSchedule, should_collect_more_steps
from stable_baselines3.common.vec_env import VecEnv

from sb3_horizon.backends.modules import uncompiled
from sb3_horizon.backends.precision import gains_from_bfloat16
from sb3_horizon.backends.steps import Backend
from sb3_horizon.checks import check_budget, check_finite, check_number
from sb3_horizon.devices import runs_asynchronously
from sb3_horizon.envs.learners import AdaptiveAlgorithm
from sb3_horizon.envs.vec_envs import RESET_STEP
from sb3_horizon.exploration.rules import ExplorationRule
from sb3_horizon.exploration.schedules import Cooldown, Decay, RewardDecay, epsilon_schedule
from sb3_horizon.functional.munchausen import Munchausen
from sb3_horizon.interrupts import Interrupts
from sb3_horizon.memory import keep_freed_memory
from sb3_horizon.networks.heads import CategoricalHead, ValueHead
from sb3_horizon.q_learning import training
from sb3_horizon.q_learning.actor import Actor, Exploration
from sb3_horizon.q_learning.budget import StopAtEpisode, count_episodes_in_bars
from sb3_horizon.q_learning.capacity import TRANSITIONS_TO_MEASURE, check_capacity
from sb3_horizon.q_learning.checks import check_arguments
from sb3_horizon.q_learning.demonstrations import Demonstrations, with_episodes
from sb3_horizon.q_learning.explorer import EXPLORER_SHARE, make_explorer
from sb3_horizon.q_learning.from_dqn import convert_dqn
from sb3_horizon.q_learning.network import Parts, QNetwork
from sb3_horizon.q_learning.policies import (
    AutoPolicy,
    CnnPolicy,
    DataEfficientPolicy,
    ImpalaPolicy,
    MlpPolicy,
    MultiInputPolicy,
    QPolicy,
)
from sb3_horizon.q_learning.running import choose_backend, transitions_per_round
from sb3_horizon.q_learning.storage import adopt_replays, get_replays, load_replays, make_replay, save_replays
from sb3_horizon.q_learning.support import SupportFitter
from sb3_horizon.q_learning.trainer import Trainer
from sb3_horizon.q_learning.transitions import read_step
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.observations import checksums, map_parts
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.replay.symmetry import Symmetry, Views
from sb3_horizon.rnd.novelty import make_novelty
from sb3_horizon.rnd.stacking import Stacks
from sb3_horizon.saving.files import Target
from sb3_horizon.saving.models import Resumable

OPTIONAL_NETWORKS = ("novelty", "explorer")
AUTOMATIC_HOLD = 16  # steps
MIN_ROUNDS_TO_COOL = 16  # the last round of a cooldown learns nothing, which a loop of short calls could not afford
NO_STEP_LIMIT = 2**62


class QLearner(Resumable, OffPolicyAlgorithm, AdaptiveAlgorithm):
    """Deep Q-learning with a switch for each of Rainbow's parts and for memory. With its defaults it is SB3's DQN.

    :param policy: ``MlpPolicy``, ``CnnPolicy``, ``MultiInputPolicy``, ``AutoPolicy``, ``ImpalaPolicy``,
        ``DataEfficientPolicy`` or a subclass of ``QPolicy``
    :param env: the environment, or its id
    :param learning_rate: a number, or a function of the progress that remains (from 1 to 0)
    :param buffer_size: the transitions that replay holds
    :param learning_starts: the transitions to collect, with random legal actions, before learning
    :param batch_size: the trained transitions in an update. With sequences, short episodes leave some unused.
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
    :param exploration_initial_eps: epsilon at the start, 1 if None. A noisy learner given neither end has none,
        except under ``exploration_hold="auto"``.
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
    :param distribution: the value head: ``"scalar"``, ``"categorical"``, ``"quantile"``, ``"implicit"`` (IQN), or a
        subclass of ``ValueHead``
    :param n_atoms: the number of atoms, or of quantiles
    :param v_min: the first atom of a fixed support. Without it and ``v_max``, the support fits itself to the returns.
    :param v_max: the last atom of a fixed support
    :param value_rescaling: whether the head represents returns on a square-root scale. Q-values keep their units.
    :param prioritized_replay: whether replay favours transitions with large errors
    :param priority_alpha: the power that errors are raised to
    :param priority_beta: the exponent of the importance weights at the start, which rises to 1 over the run. Or a
        function of the progress that remains.
    :param kl_priorities: whether a categorical head's error is its KL loss, rather than the TD error of its mean
    :param recurrent: whether an LSTM follows the torso
    :param sequence_length: the steps in a sampled sequence, burn-in included. ``"auto"`` is 20, or enough to hold the
        first episodes whole, if they have at most 100 steps.
    :param burn_in: the leading steps of a sequence that only warm its state
    :param symmetries: symmetries that replay applies at random, or the import path of a list of them
    :param exploration_decay: ``"linear"``, ``"exponential"`` or ``"sinusoidal"`` over ``exploration_fraction``;
        ``"reward"``; a rate for each transition, at which epsilon falls exponentially whatever the budget; or a
        function that gives epsilon from the progress that remains
    :param exploration_returns: for ``"reward"``, the returns that earn epsilon's first and its last step down
    :param exploration_spread: the environments' epsilons range from the schedule's down to its power of 1 plus this
    :param exploration_hold: the most steps that a random action is held for. n-step returns stop short of such actions.
        ``"auto"`` is 16, with DQN's epsilon, for a stock MLP policy that is given no epsilon or rule, and else 1.
    :param exploration_rule: a function of ``(values, legal, epsilon)`` that chooses actions, in place of epsilon-greedy
    :param munchausen: whether targets are Munchausen's: soft, and with the log-policy added to the reward
    :param munchausen_alpha: the weight of that log-policy
    :param munchausen_tau: the soft policy's temperature, in the units of the reward
    :param norm: ``"layer"``, ``"batch"`` or ``"spectral"`` normalisation in ``net_arch`` and ``head_arch``.
        ``"auto"`` is ``"layer"`` in the default MLP and under ``standardize_observations``, and else None.
    :param dropout: the share of those layers' units that trained steps drop
    :param weight_decay: the optimiser's. With Adam it is decoupled, as in AdamW.
    :param n_episodes: a budget in episodes for each call of ``learn``
    :param rnd: whether to seek novel observations, by the bonus of random network distillation
    :param intrinsic_coef: ``"auto"`` for a second network, the explorer, that learns the bonus alone and takes turns at
        acting. Or a weight with which to add the bonus, whose return has a deviation of about 1, to the rewards.
    :param intrinsic_gamma: the discount of that return. With a weight it only sets the scale.
    :param rnd_learning_rate: the predictor's learning rate
    :param rnd_batch_share: the share of each batch that the predictor trains on
    :param rnd_warm_up: the transitions before the bonus has any effect
    :param precision: that of large products in training: ``"float32"``, ``"bfloat16"``, or ``"auto"`` for bfloat16
        under a categorical head, on processors that have instructions for it. Weights, losses, targets and
        ``predict`` are always float32.
    :param torch_compile: whether acting and updating are each compiled whole, which takes a C++ compiler and about a
        minute. ``"auto"`` compiles long runs on the CPU, unless the policy has code of your own.
    :param cuda_graphs: whether they are captured as CUDA graphs. It has no effect on other devices.
    :param standardize_observations: whether a stock MLP policy centres and scales each ``Box`` by running statistics
    :param cooldown: the last share of each ``learn``, over which a constant learning rate, the epsilon of
        ``exploration_hold="auto"`` and the explorer's share of the turns fall to 0. That steadies the final policy.
    :param action_bins: the evenly spaced levels in each dimension of a ``Box`` of actions, both ends included
    :param demonstrations: the id of a Minari dataset for ``learn`` to add. See :meth:`add_demonstrations`.
    :param demonstration_share: the share of each batch that comes from demonstrations, if there are any
    :param conservative_coef: the weight of the loss that keeps the values of their actions above the others'
    :param pretrain_updates: the updates on them that a new model's ``learn`` begins with
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": MlpPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
        "AutoPolicy": AutoPolicy,
        "ImpalaPolicy": ImpalaPolicy,
        "DataEfficientPolicy": DataEfficientPolicy,
    }
    family = "QLearner"
    _implied_arguments: ClassVar[dict[str, Any]] = {
        "norm": None,
        "_merges_stacks": False,
        "standardize_observations": False,
        "cooldown": 0.0,
    }
    policy: QPolicy
    _last_obs: Any
    _last_original_obs: Any
    replay_buffer: Replay | None  # type: ignore[assignment]
    _episode_attributes = (*Resumable._episode_attributes, "_actor.states", "_actor.holds", "_actor.turns")
    _stacks: dict[str, Stacks] | None = None
    _demonstrations: Demonstrations | None = None
    _total_episodes: int | None = None
    _cooling_span = 0.0  # the progress that remained as the present call of learn began
    _step_unfinished = False  # the environments have been given actions, and the outcome is not in replay
    _collected = (0, 0)  # the steps and episodes of a rollout that was stopped
    _next_capacity_check = math.inf  # a size of replay
    _overlaps = False  # whether the environments step while the device updates
    _next_actions: np.ndarray | None = None  # chosen before that update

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
        distribution: str | type[ValueHead] = "scalar",
        n_atoms: int = 51,
        v_min: float | None = None,
        v_max: float | None = None,
        value_rescaling: bool = False,
        prioritized_replay: bool = False,
        priority_alpha: float = 0.5,
        priority_beta: float | Schedule = 0.4,
        kl_priorities: bool = False,
        recurrent: bool = False,
        sequence_length: int | Literal["auto"] = 1,
        burn_in: int = 0,
        symmetries: Sequence[Symmetry] | str | None = None,
        exploration_decay: str | float | Schedule = "linear",
        exploration_returns: tuple[float, float] | None = None,
        exploration_spread: float = 0.0,
        exploration_hold: int | Literal["auto"] = 1,
        exploration_rule: ExplorationRule | None = None,
        munchausen: bool = False,
        munchausen_alpha: float = 0.9,
        munchausen_tau: float = 0.03,
        norm: str | None = None,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        n_episodes: int | None = None,
        rnd: bool = False,
        intrinsic_coef: float | Literal["auto"] = "auto",
        intrinsic_gamma: float = 0.99,
        rnd_learning_rate: float = 1e-3,
        rnd_batch_share: float = 0.25,
        rnd_warm_up: int = 1024,
        precision: str = "auto",
        torch_compile: bool | Literal["auto"] = "auto",
        cuda_graphs: bool = False,
        standardize_observations: bool = False,
        cooldown: float = 0.0,
        action_bins: int = 5,
        demonstrations: str | None = None,
        demonstration_share: float = 0.25,
        conservative_coef: float = 1.0,
        pretrain_updates: int = 0,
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
        self.exploration_rule = exploration_rule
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
        self.cuda_graphs = cuda_graphs
        self.standardize_observations = standardize_observations
        self.cooldown = cooldown
        self.action_bins = action_bins
        self.demonstrations = demonstrations
        self.demonstration_share = demonstration_share
        self.conservative_coef = conservative_coef
        self.pretrain_updates = pretrain_updates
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
        beta = self.priority_beta
        self.beta_schedule = beta if callable(beta) else Decay(beta, end=1.0, fraction=1.0)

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
            standardize_observations=self.standardize_observations,
            action_bins=self.action_bins,
        )
        if not issubclass(self.policy_class, QPolicy):
            raise ValueError(f"policy must be an alias or a subclass of sb3_horizon's QPolicy, not {self.policy_class}")
        self.policy = self.policy_class(
            self.observation_space, self.action_space, self.lr_schedule, parts=parts, **self._policy_arguments()
        ).to(self.device)
        n_outputs = self.policy.actions.n_outputs
        symmetries = pkgutil.resolve_name(self.symmetries) if isinstance(self.symmetries, str) else self.symmetries
        self._views = Views(symmetries or [], n_outputs, isinstance(self.observation_space, spaces.Dict))
        self.novelty = make_novelty(self) if self.rnd else None
        self.explorer = make_explorer(self, parts) if self.rnd and self.intrinsic_coef == "auto" else None
        self.exploration_schedule = epsilon_schedule(
            self.exploration_initial_eps,
            self.exploration_final_eps,
            self.exploration_fraction,
            self.exploration_decay,
            self.exploration_returns,
            relies_on_noise=self.noisy and not self._holds_by_default,
            counts=self,
        )
        if self._holds_by_default:
            self.exploration_schedule = Cooldown(self.exploration_schedule, self.cooldown, counts=self)
        head = self.q_net.head
        self._support_fitter = None
        if isinstance(head, CategoricalHead) and parts.bounds is None:
            extra = self._munchausen.extremes(n_outputs) if self._munchausen else (0, 0)
            self._support_fitter = SupportFitter(self.policy, head, extra)
        is_faster = head.tolerates_bfloat16 and gains_from_bfloat16(self.device, self.cuda_graphs)
        self._mixed_precision = is_faster if self.precision == "auto" else self.precision == "bfloat16"
        self._actor = Actor(self.policy, self._exploration, self._mixed_precision)
        self._trainer, self._backend, self._interrupts = Trainer(), Backend(), Interrupts()
        self._connect_masks()

    @classmethod
    def from_dqn(cls, dqn: Any, env: GymEnv | str, **kwargs: Any) -> Self:
        """A new model with the weights and the settings of SB3's ``DQN``, or of its file. ``kwargs`` override."""
        return convert_dqn(cls, dqn, env, kwargs)

    def _setup_lr_schedule(self) -> None:
        super()._setup_lr_schedule()
        if isinstance(self.learning_rate, int | float | ConstantSchedule):  # the zoo makes one of a number
            self.lr_schedule = Cooldown(self.lr_schedule, self.cooldown, counts=self)

    def _take_masks(self) -> None:
        super()._take_masks()
        if self.replay_buffer is not None and not self.replay_buffer.size():
            self.replay_buffer = make_replay(self, self.buffer_size)

    @property
    def _can_play_both_sides(self) -> bool:
        return not self.recurrent

    @property
    def _holds_by_default(self) -> bool:
        """Whether neither the user nor a policy that was made for the task has chosen how to explore."""
        given = self.exploration_initial_eps, self.exploration_final_eps, self.exploration_rule, self.exploration_decay
        return self.exploration_hold == "auto" and given == (None, None, None, "linear") and self.policy.is_generic

    @property
    def _exploration(self) -> Exploration:
        share = 0.0
        if self.explorer is not None and self.num_timesteps >= self.rnd_warm_up:
            share = Cooldown(lambda _: EXPLORER_SHARE, self.cooldown, counts=self)(self._current_progress_remaining)
        hold = AUTOMATIC_HOLD if self._holds_by_default else 1
        hold = hold if self.exploration_hold == "auto" else self.exploration_hold
        return Exploration(self.exploration_rule, self.exploration_spread, hold, self.explorer, share)

    @property
    def _networks(self) -> list[Any]:
        """Those in use, each with its ``optimizer``."""
        return [each for each in (uncompiled(self.policy), self.novelty, self.explorer) if each is not None]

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
        epsilon, rule = (0.0, None) if deterministic else (self.exploration_rate, self.exploration_rule)
        return self.policy.predict(observation, state, episode_start, deterministic, epsilon, action_masks, rule)

    def learn(
        self,
        total_timesteps: int | None = None,
        callback: MaybeCallback = None,
        log_interval: int = 4,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        total_episodes: int | None = None,
    ) -> Self:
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
        with self._interrupts, ExitStack() as self._during_learn:
            self._overlaps = runs_asynchronously(self.device)
            self._during_learn.callback(setattr, self, "_overlaps", False)
            super().learn(steps, callback, log_interval, name, reset_num_timesteps, progress_bar)
            self._finish_updates()
        if self.is_finished:
            self._cooling_span = 0.0
        return self

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        train_freq: TrainFreq,
        replay_buffer: Any,
        action_noise: ActionNoise | None = None,
        learning_starts: int = 0,
        log_interval: int | None = None,
    ) -> RolloutReturn:
        """As in SB3, with its local names for callbacks. But a stopped rollout keeps its step, and goes on later."""
        assert env.num_envs == 1 or train_freq.unit == TrainFrequencyUnit.STEP, "Episodic training takes only one env."
        self.policy.set_training_mode(False)
        callback.on_rollout_start()
        self._review()
        (num_collected_steps, num_collected_episodes), continue_training = self._collected, True
        while continue_training and should_collect_more_steps(train_freq, num_collected_steps, num_collected_episodes):
            actions, buffer_actions = self._sample_action(learning_starts, action_noise, env.num_envs)
            self._step_unfinished = True
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            num_collected_steps += 1
            callback.update_locals(locals())
            continue_training = callback.on_step()

            self._interrupts.are_barred = True
            self._update_info_buffer(infos, dones)
            self._store_transition(replay_buffer, buffer_actions, new_obs, rewards, dones, infos)
            for _ in (env for env in dones.nonzero()[0] if RESET_STEP not in infos[env]):
                num_collected_episodes += 1
                self._episode_num += 1
                if log_interval is not None and self._episode_num % log_interval == 0:
                    self.dump_logs()
            self._collected = num_collected_steps, num_collected_episodes
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            self._on_step()
            self._interrupts.deliver()
        if continue_training:
            self._collected = (0, 0)
            callback.on_rollout_end()
        return RolloutReturn(num_collected_steps * env.num_envs, num_collected_episodes, bool(continue_training))

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._finish_updates()
        self.policy.set_training_mode(False)  # the update switches it on for the trained steps alone
        self._review()
        if self._overlaps:  # or acting, and with it the environments, would wait for these updates
            self._next_actions = self._choose_actions(self.learning_starts)
        self._update_learning_rate(self.policy.optimizer)
        beta = self.beta_schedule(self._current_progress_remaining)
        training.train(self, gradient_steps, batch_size, beta)
        if not self._overlaps:
            self._finish_updates()
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if self.prioritized_replay:
            self.logger.record("train/priority_beta", beta)

    def add_demonstrations(self, episodes: Any) -> Self:
        """Keep episodes for good, to :meth:`pretrain` on and to draw a share of every later batch from.

        :param episodes: a Minari dataset, its id, or mappings with Minari's fields: ``observations`` (one more than
            the steps), ``actions``, ``rewards``, ``terminations`` and ``truncations``, and perhaps ``infos``
        """
        self._demonstrations = with_episodes(self._demonstrations, episodes, self)
        return self

    def pretrain(self, n_updates: int, progress_bar: bool = False) -> Self:
        """Train on the demonstrations alone, with no step of the environment."""
        with self._interrupts:
            self._pretrain(check_number("n_updates", n_updates, 1, math.inf, is_count=True), progress_bar)
        return self

    def _pretrain(self, n_updates: int, progress_bar: bool) -> None:
        if self._demonstrations is None:
            raise ValueError("There is nothing to pretrain on: call add_demonstrations() first.")
        self._use_backend(choose_backend(self, n_updates))
        self.policy.set_training_mode(False)
        self._review()
        span, self._cooling_span = self._cooling_span, 1.0
        try:
            training.pretrain(self, n_updates, progress_bar)
        finally:
            self._cooling_span = span

    def save_replay_buffer(self, path: Target) -> None:
        """Save replay with its priorities, recurrent states and demonstrations, as a zip file named .pkl."""
        if self.replay_buffer is None:
            raise ValueError("There is no replay buffer to save before the first learn().")
        self._finish_updates()
        save_replays(get_replays(self), path)

    def load_replay_buffer(self, path: Target, truncate_last_traj: bool = True) -> None:
        """Load what ``save_replay_buffer`` wrote. Its open episodes are always cut off, as by a time limit."""
        self._adopt_replays(load_replays(path)).timeline.cut(n_envs=0)

    def dump_logs(self) -> None:
        if self.num_timesteps > self.learning_starts and self._n_updates > self._n_updates_at_start:
            learning_steps = self.num_timesteps - max(self.learning_starts, self._num_timesteps_at_start)
            updates = self._n_updates - self._n_updates_at_start
            self.logger.record("train/updates_per_transition", updates / max(learning_steps, 1))
        if isinstance(head := self.q_net.head, CategoricalHead):
            self.logger.record("train/v_min", float(head.atoms[0]))
            self.logger.record("train/v_max", float(head.atoms[-1]))
        super().dump_logs()

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        reset_num_timesteps: bool = True,
        tb_log_name: str = "run",
        progress_bar: bool = False,
    ) -> tuple[int, BaseCallback]:
        if self.replay_buffer is None:  # made only now, so that playing a model costs no memory
            check_capacity(make_replay(self, capacity=1), self.buffer_size, total_timesteps)
            self.replay_buffer = make_replay(self, self.buffer_size)
        if self.demonstrations is not None and self._demonstrations is None:
            self.add_demonstrations(self.demonstrations)
        if self.pretrain_updates > self._n_updates:
            self._pretrain(self.pretrain_updates - self._n_updates, progress_bar)
        if reset_num_timesteps:
            self._collected, self._rung = (0, 0), 0
        if self._step_unfinished:  # an exception left the environments somewhere unknown
            self._last_obs = None
        resets, last_budget = reset_num_timesteps or self._last_obs is None, self._total_timesteps
        # OffPolicyAlgorithm's own version only adds repairs to SB3's buffers.
        total_timesteps, callback = super(OffPolicyAlgorithm, self)._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        if resets:
            self._last_original_obs = self._sampling().normalization.raw_observations(self._last_obs)
            self._actor.forget()
            self._step_unfinished = False
            check_finite("an observation", self._last_obs, self.num_timesteps)
        if total_timesteps > 0:
            self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
        if reset_num_timesteps or total_timesteps != last_budget or not self._cooling_span:  # or a stopped call goes on
            is_long = total_timesteps - self.num_timesteps >= MIN_ROUNDS_TO_COOL * transitions_per_round(self)
            self._cooling_span = self._current_progress_remaining if is_long else 0.0
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self._n_updates_at_start, self._next_capacity_check = self._n_updates, TRANSITIONS_TO_MEASURE
        self._next_actions = None
        self._use_backend(choose_backend(self))
        is_mirrored = self.device.type == "cuda" and not self._sampling().changes_observations
        self.replay_buffer.mirror_to(self.device if is_mirrored else None)
        keep_freed_memory()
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

    def _sampling(self) -> Sampling:
        normalization = Normalization(self._vec_normalize_env)
        return Sampling(self.gamma, self.n_steps, self._views, normalization, self._rng, self.device, self.rnd)

    def _use_backend(self, backend: Backend) -> None:
        if backend.options != self._backend.options:  # or else keep what is compiled
            self._backend = backend

    def _adopt_replays(self, state: dict[str, Any]) -> Replay:
        if (shown := adopt_replays(self, state)) is not None:
            self._demonstrations = Demonstrations(shown, self.gamma)
        assert self.replay_buffer is not None
        return self.replay_buffer

    def _review(self) -> None:
        """Take in whatever a callback has changed."""
        actor = self._actor
        actor.policy, actor.exploration = uncompiled(self.policy), self._exploration
        parts = [part for network in self._networks for part in (network, network.optimizer)]
        self._backend.review(parts if self.exploration_rule is None else [*parts, self.exploration_rule])

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        actions, self._next_actions = self._next_actions, None
        actions = self._choose_actions(learning_starts) if actions is None else actions
        return self._actor.policy.actions.decode(actions), actions

    def _choose_actions(self, learning_starts: int) -> np.ndarray:
        rate = None if self.num_timesteps < learning_starts else self.exploration_rate
        return self._actor.act(self._last_obs, self._last_original_obs, rate, self._sampling(), self._backend)

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: np.ndarray,
        new_obs: Any,
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        self._finish_updates()
        normalization = Normalization(self._vec_normalize_env)
        bootstraps = self.replay_buffer_kwargs.get("handle_timeout_termination", True)
        step = read_step(new_obs, reward, dones, infos, normalization, bootstraps, self.num_timesteps)
        if step.are_lost:
            replay_buffer.timeline.cut(self.n_envs)  # replay takes a step of all environments, or of none
        else:
            replay_buffer.append(
                self._last_original_obs,
                buffer_action,
                step.rewards,
                step.next_observations,
                step.terminated,
                self._last_episode_starts,
                self._actor.states,
                self._actor.is_random,
                step.mover_changed,
                step.resets,
            )
            if self.explorer is not None:
                replay_buffer.timeline.note_visits(checksums(step.next_observations))
        self._actor.advance(step.ended)
        self._last_obs, self._last_original_obs = new_obs, step.new_observations
        self._last_episode_starts, self._step_unfinished = np.asarray(dones, bool), False
        if self.novelty is not None and self.explorer is None:
            seen = self._sampling().observe(map_parts(np.ascontiguousarray, step.next_observations), None)
            self.logger.record_mean("rnd/bonus_mean", float(self.novelty.observe(seen, self.n_envs).mean()))
        if replay_buffer.timeline.n_added >= self._next_capacity_check:
            self._next_capacity_check = 2 * replay_buffer.timeline.n_added
            to_come = self._total_timesteps - self.num_timesteps
            check_capacity(replay_buffer, replay_buffer.timeline.capacity, replay_buffer.size() + to_come)

    def _finish_updates(self) -> None:
        self._trainer.finish()
        if losses := self._trainer.losses:
            self.logger.record("train/loss", math.fsum(losses) / len(losses))
            self.logger.record("train/gradient_norm", self._trainer.gradient_norm)
            losses.clear()

    def _on_step(self) -> None:
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            self.policy.update_target(self.tau)
            if self.explorer is not None:
                self.explorer.update_target(self.tau)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: np.ndarray | None = None) -> None:
        super()._update_info_buffer(infos, dones)
        if isinstance(self.exploration_schedule, RewardDecay):
            for episode in (info["episode"] for info in infos if "episode" in info):
                self.exploration_schedule.end_episode(episode["r"])

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: th.device | str = "auto"
    ) -> None:
        """As in SB3, except that ``rnd`` may differ from the saved model's: a bonus is dropped, or left untrained."""
        saved: Any = load_path_or_dict
        if not isinstance(saved, dict):
            self._check_file(saved)
            _, saved, _ = load_from_zip_file(saved, device=device, load_data=False)
        own: Any = {name: state for name, state in self.get_parameters().items() if name.startswith(OPTIONAL_NETWORKS)}
        saved = {name: state for name, state in saved.items() if name in own or not name.startswith(OPTIONAL_NETWORKS)}
        if self.q_net.standardizer and "policy" in saved and not any("standardizer" in key for key in saved["policy"]):
            raise ValueError("These weights read raw observations: make the model with standardize_observations=False.")
        groups = self.policy.optimizer.param_groups
        decays = [{key: value for key, value in group.items() if "weight_decay" in key} for group in groups]
        super().set_parameters(own | saved, exact_match, device)
        for group, decay in zip(self.policy.optimizer.param_groups, decays, strict=True):
            group.update(decay)  # the saved optimiser's would override the argument

    def _run_state(self) -> dict[str, Any]:
        assert self.replay_buffer is not None
        self._finish_updates()
        run = super()._run_state() | {
            "replay": get_replays(self),
            "collected": self._collected,
            "sampling": self._rng,
            "next_review": self._support_fitter and self._support_fitter.next_review,
        }
        return run | {"environments": None} if self._step_unfinished else run

    def _set_run_state(self, run: dict[str, Any]) -> None:
        if (capacity := run["replay"]["arguments"]["capacity"]) != self.buffer_size:
            raise ValueError(f"The run's replay holds {capacity:,} transitions, so buffer_size has to stay at that.")
        self._adopt_replays(run["replay"])
        super()._set_run_state(run)
        self._collected, self._rng = run["collected"], run["sampling"]
        if self._support_fitter is not None:
            self._support_fitter.next_review = run["next_review"] or 0

    def _budget_left(self) -> dict[str, Any]:
        episodes = self._total_episodes and self._total_episodes - self._episode_num
        return super()._budget_left() | {"total_episodes": episodes}

    def _excluded_save_params(self) -> list[str]:
        derived = ["exploration_schedule", "beta_schedule", "_views", "_rng", "_support_fitter", "_mixed_precision"]
        parts = ["_actor", "_trainer", "_backend", "_interrupts", "_demonstrations"]
        under_way = ["_collected", "_next_capacity_check", "_overlaps", "_next_actions"]
        return [*super()._excluded_save_params(), *derived, *parts, *under_way]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        names = ["policy", *(name for name in OPTIONAL_NETWORKS if getattr(self, name) is not None)]
        return [each for name in names for each in (name, f"{name}.optimizer")], []
