"""Looking ahead in any game whose rules are known, for a whole batch of positions at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces

from sb3_horizon.checks import check_number
from sb3_horizon.envs.spaces import OBSERVATION_KEY
from sb3_horizon.replay.observations import map_parts
from sb3_horizon.replay.symmetry import Symmetry, Views

STATES_AT_ONCE = 512
# Gives the Q-values of observations, (batch, actions). It is told which root each has been reached from.
type Evaluate = Callable[[Any, np.ndarray], np.ndarray]


class Outcomes(NamedTuple):
    """All that can follow some moves. Each field has a row for each outcome, or is one value for all.

    :param states: those that are reached
    :param rewards: the mover's
    :param is_over: whether the game ends there. It also does where no move is legal.
    :param mover_changed: whether the other player moves next, in a zero-sum game of two
    :param moves: which of the moves each follows. With None, each move has one outcome.
    :param chances: they sum to 1 for each move
    """

    states: np.ndarray
    rewards: Any = 0.0
    is_over: Any = False
    mover_changed: Any = False
    moves: np.ndarray | None = None
    chances: Any = 1.0


class Rules(ABC):
    """A game's rules, on arrays with a row for each state. Actions count from 0.

    :cvar symmetries: those to average the model's values over
    :cvar max_depth: a deeper search is refused, since each level multiplies the work
    """

    symmetries: Sequence[Symmetry] = ()
    max_depth = 6

    def read(self, observations: Any) -> np.ndarray:
        """The states that a batch of observations shows."""
        return observations

    def observe(self, states: np.ndarray) -> Any:
        """The observations of their movers."""
        return states

    def depths(self, states: np.ndarray, depth: int) -> np.ndarray:
        """How far to look ahead from each, up to ``depth``. Less from safe states leaves time for dangerous ones."""
        return np.full(len(states), depth)

    @abstractmethod
    def legal(self, states: np.ndarray) -> np.ndarray:
        """(states, actions), true where legal."""

    @abstractmethod
    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        """Make one legal move in each of the states, which are a copy and may be changed."""


def look_ahead(rules: Rules, observations: Any, evaluate: Evaluate, depth: int, gamma: float) -> np.ndarray:
    """Each action's value, (batch, actions), after ``depth`` moves of expectimax or negamax. Illegal ones have NaN."""
    depth = check_number("search_depth", depth, 0, rules.max_depth, is_count=True)
    states = rules.read(observations)
    depths = np.clip(rules.depths(states, depth), 0, depth)
    groups = [np.flatnonzero(depths == each) for each in np.unique(depths)]
    values = [_values(rules, states[rows], rows, evaluate, depths[rows[0]], gamma) for rows in groups]
    return np.concatenate(values)[np.concatenate(groups).argsort()]


def _values(
    rules: Rules, states: np.ndarray, roots: np.ndarray, evaluate: Evaluate, depth: int, gamma: float
) -> np.ndarray:
    if len(states) > STATES_AT_ONCE:  # so that memory does not grow with the tree
        slices = (slice(start, start + STATES_AT_ONCE) for start in range(0, len(states), STATES_AT_ONCE))
        return np.concatenate([_values(rules, states[rows], roots[rows], evaluate, depth, gamma) for rows in slices])
    legal = np.asarray(rules.legal(states), bool)
    if depth == 0:
        return np.where(legal, _leaf_values(rules, states, roots, evaluate, legal.shape[1]), np.nan)
    values, (rows, actions) = np.full(legal.shape, np.nan), legal.nonzero()
    if not len(rows):
        return values
    after = rules.outcomes(states[rows], actions)
    moves = np.arange(len(rows)) if after.moves is None else after.moves
    best, goes_on = np.zeros(len(moves)), ~np.broadcast_to(np.asarray(after.is_over, bool), len(moves))
    if goes_on.any():
        below = _values(rules, after.states[goes_on], roots[rows[moves[goes_on]]], evaluate, depth - 1, gamma)
        best[goes_on] = np.nan_to_num(np.fmax.reduce(below, axis=1))
    returns = after.rewards + gamma * np.where(after.mover_changed, -best, best)
    values[rows, actions] = np.bincount(moves, after.chances * returns, len(rows))
    return values


def _leaf_values(rules: Rules, states: np.ndarray, roots: np.ndarray, evaluate: Evaluate, n_actions: int) -> np.ndarray:
    observations = rules.observe(states)
    total, views = evaluate(observations, roots), Views(rules.symmetries, n_actions)
    for view in range(1, len(views)):
        images = map_parts(np.copy, observations)
        views.transform(images, np.full(len(states), view))
        total = total + evaluate(images, roots)[:, views.action_maps[view]]
    return total / len(views)


class Search:
    """A Q-learner that looks ahead. Its ``predict`` stands in for the model's, as in ``evaluate_policy``.

    :param model: one without memory, which was trained on the rewards and observations that the rules give
    :param depth: the moves to look ahead, counting both players'
    """

    def __init__(self, model: Any, rules: Rules, depth: int) -> None:
        if getattr(model, "recurrent", False):
            raise ValueError("Search takes a model without memory, since the rules' states hold all that matters.")
        self.model, self.rules = model, rules
        self.depth = check_number("depth", depth, 0, rules.max_depth, is_count=True)

    def values(self, observations: Any) -> np.ndarray:
        """(batch, actions), with NaN for illegal ones."""
        observations = as_the_game_gives(self.model.policy, observations)
        return look_ahead(self.rules, observations, self._evaluate, self.depth, self.model.gamma)

    def predict(self, observation: Any, state: Any = None, *_: Any, action_masks: Any = None, **__: Any) -> Any:
        """The best action for an observation or a batch. The rules say what is legal."""
        policy = self.model.policy
        is_batch = policy.obs_to_tensor(policy.with_masks(observation, action_masks))[1]
        batch = map_parts(lambda part: np.asarray(part if is_batch else [part]), observation)
        actions = np.nanargmax(self.values(batch), axis=1) + self.model.action_space.start
        return actions if is_batch else actions[0], state

    @th.no_grad()
    def _evaluate(self, observations: Any, _: np.ndarray) -> np.ndarray:
        policy = self.model.policy
        return self.model.q_net(policy.obs_to_tensor(without_masks(policy, observations))[0]).cpu().numpy()


def as_the_game_gives(policy: Any, observations: Any) -> Any:
    """Take a plain observation out of the dict that it shares with its mask."""
    is_plain = not isinstance(policy.observation_space, spaces.Dict)
    return observations[OBSERVATION_KEY] if is_plain and isinstance(observations, dict) else observations


def without_masks(policy: Any, observations: Any) -> Any:
    """Let a policy that is given its masks apart read observations that come with none."""
    needs_masks = getattr(policy, "needs_masks", False)
    return policy.with_masks(observations, np.ones(policy.mask_size, bool)) if needs_masks else observations
