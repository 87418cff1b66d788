"""A sum tree: weighted draws and weight changes in logarithmic time."""

import numpy as np

from sb3_horizon.backends.jit import jit


class SumTree:
    """Non-negative weights for ``size`` items, all 0 at first.

    Node 1 is the root, and node i has the children 2i and 2i + 1.
    """

    def __init__(self, size: int) -> None:
        self.first_leaf = 1 << (size - 1).bit_length()
        self.nodes = np.zeros(2 * self.first_leaf)

    @property
    def total(self) -> float:
        return float(self.nodes[1])

    def get(self, items: np.ndarray) -> np.ndarray:
        return self.nodes[self.first_leaf :][items]

    def set(self, items: np.ndarray, weights: np.ndarray | float) -> None:
        _set(self.nodes, items, weights)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The items at these fractions of the total weight. None has a weight of 0, unless all do."""
        return _find(self.nodes, fractions)


@jit()
def _set(nodes: np.ndarray, items: np.ndarray, weights: np.ndarray | float) -> None:
    each = np.broadcast_to(weights, items.shape)
    for i, item in enumerate(items):
        node = len(nodes) // 2 + item
        nodes[node] = each[i]
        while node > 1:
            node //= 2
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]  # summed anew, so rounding errors never pile up


@jit()
def _find(nodes: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    # All draws go down a level together, and without branches, so that a large tree's cache misses overlap.
    reached, remaining, first_in_level = np.ones(len(fractions), np.int64), fractions * nodes[1], 1
    while first_in_level < len(nodes) // 2:
        first_in_level *= 2
        for i in range(len(reached)):
            left = 2 * reached[i]
            goes_right = (remaining[i] >= nodes[left]) & (nodes[left + 1] > 0)
            remaining[i] -= goes_right * nodes[left]
            reached[i] = left + goes_right
    return reached - first_in_level
