"""What replay hands to the learner. For the same arguments, every batch has the same shapes."""

from typing import NamedTuple

import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs


class Sequences(NamedTuple):
    """How a batch's rows join into a grid of (time, sequences), for a recurrent network.

    The rows are those of ``Batch.observations``, then those of ``Batch.next_observations``. A sequence that ends early
    is padded with its last row, which comes after all that is read from it.
    """

    states: th.Tensor  # (sequences, ...): as stored before each sequence's first step
    burn_in_observations: PyTorchObs  # (burn_in * sequences, ...), step by step
    has_burn_in: th.Tensor  # (sequences,): false for an episode's first, whose state is exact
    rows: th.Tensor  # (time, sequences): the row in each cell
    trained_cells: th.Tensor  # (steps,): each trained step's place in the flattened grid
    bootstrap_cells: th.Tensor  # (steps,): the place that it bootstraps from

    @property
    def bootstrap_rows(self) -> th.Tensor:
        return self.rows.take(self.bootstrap_cells)


class Outcomes(NamedTuple):
    """The observations that a batch's rewards came with, for a bonus to be worked out on."""

    observations: PyTorchObs  # (outcomes, ...)
    windows: th.Tensor  # (steps, n_steps): those of each step's summed rewards
    discounts: th.Tensor  # (steps, n_steps): what each counts for, 0 past the horizon
    are_first: th.Tensor  # (outcomes,): false where the episode had reached it before, if visits were noted


class Batch(NamedTuple):
    """Trained steps, sequence after sequence. A transition is a sequence of one step.

    Where the sequences hold too few steps, the first ones are repeated with a weight of 0.
    """

    observations: PyTorchObs  # (steps, ...)
    actions: th.Tensor  # (steps,), counted from 0, or (steps, dimensions) where they are factored
    rewards: th.Tensor  # (steps,): discounted sums over up to n steps
    discounts: (
        th.Tensor
    )  # (steps,): what the bootstrapped value is multiplied by: 0 at an end, negative if it is a rival's
    weights: th.Tensor  # (steps,): importance weights over the number of steps, so that a weighted sum is a mean
    # What each step bootstraps from. With `sequences`, only the n observations that follow each one's trained steps.
    next_observations: PyTorchObs
    sequences: Sequences | None = None
    outcomes: Outcomes | None = None
    conservatism: th.Tensor | None = (
        None  # of demonstrations: the weight and the temperature of their conservative loss
    )
