"""A run's model in its environment, and what the model thinks there."""

import pkgutil
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from rl_zoo3.utils import ALGOS
from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import check_for_correct_spaces, set_random_seed
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecFrameStack,
    VecNormalize,
    unwrap_vec_normalize,
    unwrap_vec_wrapper,
)

from sb3_horizon.envs.learners import AdaptiveAlgorithm
from sb3_horizon.envs.two_players import plays_both_sides
from sb3_horizon.envs.vec_envs import has_attr
from sb3_horizon.functional.masking import take_actions
from sb3_horizon.memory import keep_freed_memory
from sb3_horizon.networks.heads import CategoricalHead
from sb3_horizon.q_learning.learner import QLearner
from sb3_horizon.search import Rules, as_the_game_gives, look_ahead, without_masks
from sb3_horizon.studies.managers import quiet_manager
from sb3_horizon.studies.runs import Run
from sb3_horizon.zoo.runs import import_packages

N_QUANTILES = 32
LEVELS = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
State = tuple[np.ndarray, ...] | None


class Player:
    """A run's model, with new environments that are wrapped as in its training.

    :param env_kwargs: changes to the environment's arguments
    :param deterministic: whether to play greedily. None follows the zoo, which does except on Atari and MiniGrid.
    :param search_depth: the moves to look ahead
    :param rules: the game's, or their import path, unless its task has them
    :param opponent: in a game of two, ``"random"``, a run's folder, or whatever ``TwoPlayerEnv`` takes
    """

    def __init__(
        self,
        run: Run,
        model: str,
        n_envs: int,
        seed: int,
        env_kwargs: dict[str, Any] | None = None,
        deterministic: bool | None = None,
        device: str = "auto",
        search_depth: int = 0,
        rules: Rules | str | None = None,
        opponent: Any = None,
    ) -> None:
        self.task, self.search_depth = run.task, search_depth
        path = run.model_path(model)
        keep_freed_memory()
        # Environments count up from one seed. Scrambling it keeps them apart from training's, and from the next seed's.
        seed = int(np.random.SeedSequence(seed).generate_state(1)[0]) // 2
        try:
            th.device("cpu" if device == "auto" else device)
        except RuntimeError as error:
            raise ValueError(f"There is no device {device!r}. Try auto, cpu or cuda.") from error
        import_packages(run.settings)  # before the config, which may need its environment
        env_id, config = run.task.for_evaluation(run.env_id, deepcopy(run.config))
        self.config = config | {"env_kwargs": config["env_kwargs"] | (env_kwargs or {})}
        with quiet_manager(run.algo, env_id, seed=seed) as manager:
            own = {key: value for key, value in self.config.items() if key != "callback" and value is not None}
            _, manager.env_wrapper, _, manager.vec_env_wrapper = manager._preprocess_hyperparams(own)
            manager.eval_env_kwargs = manager.env_kwargs
            manager._maybe_normalize = lambda env, _: _normalized(env, run)
            try:
                self.env: VecEnv = manager.create_envs(n_envs, eval_env=True)
            except TypeError as error:
                raise ValueError(f"The environment refuses its arguments: {error}") from error
        self.deterministic = manager.deterministic_eval if deterministic is None else deterministic
        # SB3's own off-policy algorithms would allocate their replay, and with hindsight they need an environment.
        unused: dict[str, Any] = {
            "buffer_size": 1,
            "replay_buffer_class": None,
            "replay_buffer_kwargs": {},
            "optimize_memory_usage": False,
        }
        self.model: Any = ALGOS[run.algo].load(path, device=device, **unused)
        check_for_correct_spaces(self.env, self.model.observation_space, self.model.action_space)
        if isinstance(self.model, AdaptiveAlgorithm):
            self.env = self.model.adapt_env(self.env)
        if opponent is not None or plays_both_sides(self.env):
            self._set_opponent(opponent or "random", device)
        self.rules = _load_rules(rules) if rules or not search_depth else self.task.rules(self.env)
        if rules and search_depth and (unwrap_vec_wrapper(self.env, VecFrameStack) or run.config.get("normalize")):
            raise ValueError("Search needs a model that sees the game's own observations: no normalising or stacking.")
        set_random_seed(seed)
        self.env.seed(seed)
        normalizer = unwrap_vec_normalize(self.env)
        scales = normalizer is not None and manager.normalize_kwargs.get("norm_reward", True)
        self.reward_scale = (
            float(np.sqrt(normalizer.ret_rms.var + normalizer.epsilon)) if normalizer and scales else 1.0
        )

    def _set_opponent(self, opponent: Any, device: str) -> None:
        if not has_attr(self.env, "set_opponent"):
            raise ValueError("An opponent needs a game of two players, and this run's environment is no TwoPlayerEnv.")
        if isinstance(opponent, str | Path) and opponent != "random":
            run = Run(opponent)
            if not issubclass(ALGOS[run.algo], AdaptiveAlgorithm):
                raise ValueError(f"{run.name} cannot be an opponent, since {run.algo} may not keep to the legal moves.")
            if run.config.get("normalize") or run.config.get("frame_stack"):
                raise ValueError(f"{run.name} cannot be an opponent, since it sees normalised or stacked observations.")
            opponent = ALGOS[run.algo].load(run.model_path("final"), device=device)
            check_for_correct_spaces(self.env, opponent.policy.stored_space, opponent.action_space)
        self.env.env_method("set_opponent", opponent)

    def predict(self, observations: Any, state: State, episode_starts: np.ndarray) -> tuple[np.ndarray, State]:
        actions, next_state = self.model.predict(observations, state, episode_starts, self.deterministic)
        if self.search_depth:
            actions = np.nanargmax(self._search(observations, state), axis=1) + self.model.action_space.start
        return actions, next_state

    def _search(self, observations: Any, state: State) -> np.ndarray:
        """A recurrent state stays as it is throughout."""

        def evaluate(reached: Any, roots: np.ndarray) -> np.ndarray:
            memory = state and tuple(part[:, roots] for part in state)
            kind, values = self._own_values(without_masks(self.model.policy, reached), memory) or (None, None)
            if values is None or kind != "Value":
                raise ValueError(f"Search needs Q-values, which {type(self.model).__name__} does not have.")
            return values

        seen = as_the_game_gives(self.model.policy, observations)
        return look_ahead(self.rules, seen, evaluate, self.search_depth, self.model.gamma)

    @property
    def is_distributional(self) -> bool:
        return isinstance(self.model, QRDQN) or getattr(self.model, "distribution", "scalar") != "scalar"

    def action_values(self, observations: Any, state: State) -> tuple[str, np.ndarray] | None:
        """What they are, and (batch, actions) with NaN for illegal ones, or None for a model that has no such thing."""
        if self.search_depth:
            return "Searched value", self._search(observations, state)
        return self._own_values(observations, state)

    @th.no_grad()
    def _own_values(self, observations: Any, state: State) -> tuple[str, np.ndarray] | None:
        model, inputs = self.model, self.model.policy.obs_to_tensor(observations)[0]
        if not isinstance(model.action_space, spaces.Discrete):
            return None
        if isinstance(model, QLearner):
            values, legal = (
                model.q_net.values(inputs, self._outputs(inputs, state)),
                model.policy.allowed_actions(inputs),
            )
            values = values if legal is None else values.where(legal, th.nan)
        elif isinstance(model, DQN | QRDQN):
            values = model.q_net(inputs) if isinstance(model, DQN) else model.quantile_net(inputs).mean(dim=1)
        elif isinstance(model.policy, ActorCriticPolicy) and not hasattr(model.policy, "lstm_actor"):
            return "Probability", model.policy.get_distribution(inputs).distribution.probs.cpu().numpy()  # type: ignore[union-attr]
        else:
            return None
        return "Value", self.reward_scale * values.cpu().numpy()

    @th.no_grad()
    def return_quantiles(self, observations: Any, state: State, actions: np.ndarray) -> np.ndarray:
        """(batch, N_QUANTILES): what a distributional model expects to follow these actions."""
        model, inputs = self.model, self.model.policy.obs_to_tensor(observations)[0]
        if isinstance(model, QRDQN):
            chosen = th.as_tensor(actions, device=model.device)
            outputs, head, known = model.quantile_net(inputs).transpose(1, 2), None, None
        else:
            network = model.q_net
            chosen = network.actions.outputs(th.as_tensor(network.actions.encode(actions), device=model.device))
            outputs, head, known = self._outputs(inputs, state), network.head, network.known_rewards(inputs)
        outputs = take_actions(outputs, chosen)
        if isinstance(head, CategoricalHead):
            atoms, masses = head.atoms.cpu().numpy(), outputs.softmax(dim=1).cpu().numpy()
            edges = np.concatenate((atoms[:1], (atoms[1:] + atoms[:-1]) / 2, atoms[-1:]))  # each mass is spread evenly
            quantiles = np.array([np.interp(LEVELS, np.r_[0, row.cumsum()], edges) for row in masses])
        else:
            quantiles = np.quantile(
                (outputs if head is None else head.quantiles(outputs)).cpu().numpy(), LEVELS, axis=1
            ).T
        if known is not None:
            quantiles = quantiles + known.gather(1, chosen[:, None]).cpu().numpy()
        return self.reward_scale * quantiles

    def _outputs(self, inputs: Any, state: State) -> th.Tensor:
        return self.model.q_net.step_outputs(inputs, self.model.policy.read_state(state))[0]


def _load_rules(rules: Any) -> Any:
    if isinstance(rules, str):
        try:
            rules = pkgutil.resolve_name(rules)
        except AttributeError as error:
            raise ValueError(f"There are no rules at {rules}: {error}") from error
    rules = rules() if isinstance(rules, type) and issubclass(rules, Rules) else rules
    if not isinstance(rules, Rules | None):
        raise ValueError(f"The rules have to be a subclass of sb3_horizon.Rules, unlike {rules!r}")
    return rules


def _normalized(env: VecEnv, run: Run) -> VecEnv:
    if not run.config.get("normalize"):
        return env
    path = run.settings / "vecnormalize.pkl"
    if not path.exists():
        raise FileNotFoundError(f"{run.settings} has no {path.name}, which the model needs. Is it still training?")
    normalizer = VecNormalize.load(str(path), env)
    normalizer.training = normalizer.norm_reward = False
    return normalizer
