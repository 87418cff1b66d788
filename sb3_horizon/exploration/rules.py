"""Turning Q-values and epsilon into actions."""

from typing import Protocol

import numpy as np
import torch as th

from sb3_horizon.functional.masking import greedy_actions

HOLD_EXPONENT = 2  # the chance of holding for n steps falls as this power of n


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


def hold_random_actions(
    holds: np.ndarray, legal: np.ndarray, epsilon: float | np.ndarray, longest: int, rng: np.random.Generator
) -> np.ndarray:
    """One step of εz-greedy (Dabney et al., 2021). Gives each environment's random action, or -1 where it has none.

    :param holds: (2, n_envs), changed in place: the held actions, and the steps that are left of each
    :param legal: (n_envs, actions). An action is let go once it is illegal.
    """
    actions, steps_left = holds
    steps_left[~legal[np.arange(len(legal)), actions]] = 0
    begins = (steps_left == 0) & (rng.random(len(legal)) < epsilon)
    actions[begins] = np.where(legal[begins], rng.random(legal[begins].shape), -1).argmax(axis=1)
    steps_left[begins] = rng.zipf(HOLD_EXPONENT, begins.sum()).clip(max=longest)
    is_held = steps_left > 0
    steps_left -= is_held
    return np.where(is_held, actions, -1)
