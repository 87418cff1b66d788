"""What replay hands to the learner."""

from typing import NamedTuple

import numpy as np
import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs


class Sequences(NamedTuple):
    """How a batch's rows join into sequences, for a recurrent network.

    The rows are those of ``Batch.observations``, then those of ``Batch.later_observations``. None is padding.
    """

    states: th.Tensor  # (sequences, ...): as stored before each sequence's first step
    burned: th.Tensor  # the sequences that have a burn-in
    burn_in_observations: PyTorchObs  # (burn_in * burned, ...), step by step
    burn_in: int
    cells: th.Tensor  # (rows,): each row's place in a flattened grid of (n_steps, sequences)
    n_steps: int
    bootstrap_rows: th.Tensor  # (steps,): the row that each trained step bootstraps from


class Batch(NamedTuple):
    """Trained steps, sequence after sequence. A transition is a sequence of one step."""

    observations: PyTorchObs  # (steps, ...)
    actions: th.Tensor  # (steps,), counted from 0
    rewards: th.Tensor  # (steps,): discounted sums over up to n steps
    discounts: th.Tensor  # (steps,): what the bootstrapped value is multiplied by, 0 after termination
    weights: th.Tensor  # (steps,): importance weights over the number of steps, so that a weighted sum is a mean
    # What each step bootstraps from. With `sequences`, only the observations that follow each one's trained steps.
    later_observations: PyTorchObs
    sequences: Sequences | None
    starts: np.ndarray  # (sequences,): the slots that priorities belong to
    lengths: np.ndarray  # (sequences,): trained steps
    # With a bonus: the observations that the summed rewards led to, and what each added to its reward.
    arrivals: PyTorchObs | None = None
    bonuses: th.Tensor | None = None
