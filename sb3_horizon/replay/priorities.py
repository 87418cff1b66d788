"""Proportional prioritisation (Schaul et al., 2016)."""

import numpy as np

from sb3_horizon.backends.jit import jit
from sb3_horizon.replay.sum_tree import SumTree

MIN_ERROR = 1e-6  # an item with no error can still be drawn
LARGEST_ERROR_SHARE = 0.9  # of a sequence's error, the rest being its mean (R2D2)


class Priorities:
    """A distribution over the items that have been admitted, in proportion to their errors to the power ``alpha``.

    With ``alpha`` at 0 it is uniform.
    """

    def __init__(self, size: int, alpha: float) -> None:
        self.alpha = alpha
        self.tree = SumTree(size)
        self.max_priority = 1.0

    def admit(self, items: np.ndarray) -> None:
        """Give items the highest priority so far, so that they are drawn soon."""
        self.tree.set(items, self.max_priority)

    def remove(self, items: np.ndarray) -> None:
        self.tree.set(items, 0.0)

    def update(self, items: np.ndarray, errors: np.ndarray) -> None:
        priorities, highest = _priorities(errors, self.alpha)
        self.tree.set(items, priorities)
        self.max_priority = max(self.max_priority, highest)

    def set_alpha(self, alpha: float) -> None:
        """Go on under another exponent, with the priorities that the same errors would have had."""
        items = np.flatnonzero(self.tree.nodes[self.tree.first_leaf :])
        power = alpha / self.alpha if self.alpha else 0.0
        self.tree.set(items, self.tree.get(items) ** power)
        self.alpha, self.max_priority = alpha, self.max_priority**power

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.tree.find(rng.random(count))

    def importance_weights(self, items: np.ndarray, beta: float) -> np.ndarray:
        """Weights that undo the bias of the draw when ``beta`` is 1, scaled so that the largest is 1."""
        return _importance_weights(self.tree.get(items), beta)


@jit()
def _priorities(errors: np.ndarray, alpha: float) -> tuple[np.ndarray, float]:
    priorities = np.maximum(errors.astype(np.float64), MIN_ERROR) ** alpha
    return priorities, priorities.max()


@jit()
def _importance_weights(priorities: np.ndarray, beta: float) -> np.ndarray:
    return ((priorities.min() / priorities) ** beta).astype(np.float32)


def sequence_errors(errors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Reduce the errors of all steps, sequence after sequence, to one error for each sequence."""
    if len(errors) == len(lengths):
        return errors
    firsts = np.cumsum(lengths) - lengths
    largest, mean = np.maximum.reduceat(errors, firsts), np.add.reduceat(errors, firsts) / lengths
    return LARGEST_ERROR_SHARE * largest + (1 - LARGEST_ERROR_SHARE) * mean
