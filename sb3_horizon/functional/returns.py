"""Bootstrapped returns, and the rescaling that squashes large ones."""

from collections.abc import Callable

import torch as th

from sb3_horizon.functional.masking import greedy_actions, take_actions

# The linear term keeps the inverse from growing without bound (Pohlen et al., 2018).
RESCALING_SLOPE = 1e-3


def double_q(
    select_by: th.Tensor,
    read_from: th.Tensor,
    legal: th.Tensor | None = None,
    select: Callable[[th.Tensor, th.Tensor | None], th.Tensor] = greedy_actions,
) -> th.Tensor:
    """Read one estimate at the action that another prefers. Plain Q-learning passes the same estimate twice.

    :param select_by: (batch, actions)
    :param read_from: (batch, actions, k)
    :param legal: (batch, actions), or None if all are
    :return: (batch, k)
    """
    return take_actions(read_from, select(select_by, legal))


def bellman(rewards: th.Tensor, discounts: th.Tensor, next_values: th.Tensor) -> th.Tensor:
    """Back values up by one reward: (batch,), (batch,) and (batch, k) or (k,) give (batch, k)."""
    return th.addcmul(rewards.unsqueeze(1), discounts.unsqueeze(1), next_values)


def rescale(values: th.Tensor) -> th.Tensor:
    """h(x) = sign(x) (sqrt(|x| + 1) - 1) + 0.001 x, in a form that keeps its precision near 0."""
    return values / ((values.abs() + 1).sqrt() + 1) + RESCALING_SLOPE * values


def unrescale(rescaled: th.Tensor) -> th.Tensor:
    """The inverse of :func:`rescale`."""
    # With u = sqrt(|x| + 1) - 1, |h| = slope u^2 + b u. This root of it has no difference of near-equal terms.
    size, b = rescaled.abs(), 1 + 2 * RESCALING_SLOPE
    u = 2 * size / (b + (b**2 + 4 * RESCALING_SLOPE * size).sqrt())
    return rescaled.sign() * u * (u + 2)
