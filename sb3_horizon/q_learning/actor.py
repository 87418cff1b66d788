"""The actor, which chooses what the environments do while training."""

from dataclasses import dataclass

import numpy as np
import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3_horizon.backends.autograd import without_gradients
from sb3_horizon.backends.precision import MixedPrecision
from sb3_horizon.backends.steps import Backend
from sb3_horizon.envs.masks import check_some_legal
from sb3_horizon.exploration.rules import ExplorationRule, hold_random_actions, spread_epsilon, take_turns
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.replay.observations import Observations, count_rows, get_rows, map_parts
from sb3_horizon.replay.sampling import Sampling


@dataclass(frozen=True)
class Exploration:
    """See :class:`~sb3_horizon.QLearner`'s ``exploration_rule``, ``exploration_spread`` and ``exploration_hold``."""

    rule: ExplorationRule | None = None
    spread: float = 0.0
    hold: int = 1
    explorer: QPolicy | None = None
    explorer_share: float = 0.0  # of the turns


class Actor:
    """Keeps what each environment's episode has to remember: recurrent states, held actions, and whose turn it is."""

    def __init__(self, policy: QPolicy, exploration: Exploration, mixed_precision: bool) -> None:
        self.policy, self.exploration, self.mixed_precision = policy, exploration, mixed_precision
        self.forget()

    def forget(self) -> None:
        self.states: np.ndarray | None = None  # (envs, views, ...), before the step under way
        self.holds: np.ndarray | None = None  # (2, envs * decisions), as for hold_random_actions
        self.turns: np.ndarray | None = None  # (envs,), as for take_turns
        self.is_random: np.ndarray | bool = False  # whether a held action overrode the choice in the step under way
        self._next_states: np.ndarray | None = None

    def act(
        self, observations: Observations, raw: Observations, rate: float | None, sampling: Sampling, backend: Backend
    ) -> np.ndarray:
        """A legal choice for each environment.

        :param raw: the observations before any normalising
        :param rate: epsilon, or None for uniformly random actions
        """
        exploration, n_envs, tensor = self.exploration, count_rows(observations), sampling.tensor
        inputs = map_parts(lambda part: tensor(np.ascontiguousarray(part)), observations)
        states, images = self._recall(raw, sampling) if self.policy.is_recurrent else (None, None)
        rates = spread_epsilon(1.0 if rate is None else rate, exploration.spread, n_envs)
        if rate is None:
            actions, legal, states = self._random_step(inputs, states, images)
        else:
            tosses = exploration.rule is not None or (rate > 0 and exploration.hold == 1)
            epsilon, explores = tensor(rates) if tosses else None, self._explorers_turn(n_envs, sampling)
            actions, legal, states = backend.run(self.step, inputs, states, images, epsilon, explores)

        chosen, mask = actions.cpu().numpy(), None if legal is None else legal.cpu().numpy()
        self._next_states = None if states is None else states.cpu().numpy()
        check_some_legal(mask, chosen.size // n_envs)
        taken = chosen if exploration.hold == 1 else self._hold(chosen, mask, rates, sampling.rng)
        self.is_random = exploration.hold > 1 and (rate is None or (taken != chosen).reshape(n_envs, -1).any(axis=1))
        return taken

    def advance(self, ended: list[int]) -> None:
        """Call this once the step is stored, with the environments whose episodes it ended."""
        self.states = self._next_states
        if ended:
            holds = None if self.holds is None else self.holds.T.reshape(-1, self.policy.actions.n_decisions, 2)
            for memory in (self.states, self.turns, holds):
                if memory is not None:
                    memory[ended] = 0

    def step(
        self,
        observations: PyTorchObs,
        states: th.Tensor | None,
        images: PyTorchObs | None,
        epsilon: th.Tensor | None,
        explores: th.Tensor | None = None,
    ) -> tuple[th.Tensor, th.Tensor | None, th.Tensor | None]:
        """Acting, as a function of fixed-shape tensors. It gives the actions, the legal ones, and the next states.

        :param images: the observations in each other view, (envs * (views - 1), ...)
        :param explores: (envs,), true where the explorer acts
        """
        policy, explorer, rule = self.policy, self.exploration.explorer, self.exploration.rule
        with without_gradients(policy.q_net.has_users_code), MixedPrecision(self.mixed_precision):
            own = None if states is None else states[:, 0]
            actions, legal, own = policy.act(observations, own, True, epsilon, rule)
            if explorer is not None and explores is not None:
                explorers = explorer.act(observations, None, True, epsilon, rule)[0]
                actions = th.where(explores.view(-1, *[1] * (actions.dim() - 1)), explorers, actions)
            if states is None or own is None:
                return actions, legal, None
            if images is None:
                return actions, legal, own.unsqueeze(1)
            # A sequence that replay shows in another view needs the memory of having lived through that view.
            _, others = policy.q_net.remember(images, states[:, 1:].flatten(0, 1))
            return actions, legal, th.cat((own.unsqueeze(1), others.unflatten(0, (len(own), -1))), dim=1)

    def _hold(
        self, chosen: np.ndarray, legal: np.ndarray | None, rates: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Override some decisions with random ones, which then last for a while."""
        count = chosen.size
        if self.holds is None:
            self.holds = np.zeros((2, count), np.int64)
        legal = np.ones((count, self.policy.actions.n_options), bool) if legal is None else legal
        rates, draws = rates.repeat(count // len(rates)), rng.random((count, 3))
        held = hold_random_actions(self.holds, legal, rates, self.exploration.hold, draws).reshape(chosen.shape)
        return np.where(held < 0, chosen, held)

    def _explorers_turn(self, n_envs: int, sampling: Sampling) -> th.Tensor | None:
        if self.exploration.explorer is None:
            return None
        if self.turns is None:
            self.turns = np.zeros(n_envs, np.int8)
        draws = sampling.rng.random((n_envs, 2))
        return sampling.tensor(take_turns(self.turns, self.exploration.explorer_share, draws))

    def _random_step(
        self, observations: PyTorchObs, states: th.Tensor | None, images: PyTorchObs | None
    ) -> tuple[th.Tensor, th.Tensor | None, th.Tensor | None]:
        policy = self.policy
        if states is not None:
            states = self.step(observations, states, images, None)[2]
        scores = th.rand(count_rows(observations), policy.actions.n_outputs, device=policy.device)
        return *policy.choose(observations, scores), states

    def _recall(self, raw: Observations, sampling: Sampling) -> tuple[th.Tensor, PyTorchObs | None]:
        n_envs, n_views = count_rows(raw), len(sampling.views)
        if self.states is None:
            self.states = np.zeros((n_envs, n_views, *self.policy.state_shape), np.float32)
        if n_views == 1:
            return sampling.tensor(self.states), None
        envs, views = np.indices((n_envs, n_views - 1)).reshape(2, -1)
        return sampling.tensor(self.states), sampling.observe(get_rows(raw, envs), views + 1)
