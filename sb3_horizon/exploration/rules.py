"""Turning Q-values and epsilon into actions."""

from typing import Protocol

import numpy as np
import torch as th

from sb3_horizon.backends.jit import jit
from sb3_horizon.functional.masking import greedy_actions

MEAN_TURN = 200  # steps, in an episode that does not end first


class ExplorationRule(Protocol):
    def __call__(self, values: th.Tensor, legal: th.Tensor | None, epsilon: th.Tensor, /) -> th.Tensor:
        """Choose a legal action for each environment, (envs,), counted from 0.

        :param values: (envs, actions), under the network's noise if it has any
        :param legal: (envs, actions), or None if all are
        :param epsilon: (envs,), the schedule's present value
        """


def epsilon_greedy(values: th.Tensor, legal: th.Tensor | None, epsilon: th.Tensor) -> th.Tensor:
    """Each row has its own toss."""
    explores = th.rand_like(epsilon) < epsilon
    return greedy_actions(th.where(explores.unsqueeze(1), th.rand_like(values), values), legal)


def spread_epsilon(epsilon: float, spread: float, n_envs: int) -> np.ndarray:
    """One for each environment, from ``epsilon`` down to its power ``1 + spread``, as in Ape-X."""
    rates = np.full(n_envs, epsilon, np.float32)
    return rates ** np.linspace(1, 1 + spread, n_envs, dtype=np.float32) if spread else rates


@jit()
def hold_random_actions(
    holds: np.ndarray, legal: np.ndarray, epsilon: np.ndarray, longest: int, draws: np.ndarray
) -> np.ndarray:
    """One step of εz-greedy (Dabney et al., 2021). Gives each environment's random action, or -1 where it has none.

    One hold in n lasts for n steps or more.

    :param holds: (2, n_envs), changed in place: the held actions, and the steps that are left of each
    :param legal: (n_envs, actions). An action is let go once it is illegal.
    :param draws: (n_envs, 3), uniform from 0 to 1
    """
    actions, steps_left, held = holds[0], holds[1], np.full(len(legal), -1)
    for env, (toss, choice, length) in enumerate(draws):
        if not legal[env, actions[env]]:
            steps_left[env] = 0
        if steps_left[env] == 0 and toss < epsilon[env]:
            options = np.flatnonzero(legal[env])
            actions[env], steps_left[env] = options[int(choice * len(options))], int(min(1 / (1 - length), longest))
        if steps_left[env] > 0:
            held[env] = actions[env]
            steps_left[env] -= 1
    return held


@jit()
def take_turns(turns: np.ndarray, share: float, draws: np.ndarray) -> np.ndarray:
    """Say in which environments the explorer acts. Turns end at random, so that it also sets out from deep within.

    :param turns: (n_envs,), changed in place: 1 in the explorer's turn, -1 in any other, and 0 to begin a new one
    :param share: the explorer's chance of getting a turn
    :param draws: (n_envs, 2), uniform from 0 to 1
    """
    for env, (end, toss) in enumerate(draws):
        if turns[env] == 0 or end < 1 / MEAN_TURN:
            turns[env] = 1 if toss < share else -1
    return turns > 0
