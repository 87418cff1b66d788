"""A sum tree: weighted draws and weight changes in logarithmic time."""

import numpy as np
from numba import njit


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


@njit(cache=True)
def _set(nodes: np.ndarray, items: np.ndarray, weights: np.ndarray | float) -> None:
    each = np.broadcast_to(weights, items.shape)
    for i, item in enumerate(items):
        node = len(nodes) // 2 + item
        nodes[node] = each[i]
        while node > 1:
            node //= 2
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]  # summed anew, so rounding errors never pile up


@njit(cache=True)
def _find(nodes: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    first_leaf = len(nodes) // 2
    items = np.empty(len(fractions), np.int64)
    for i, fraction in enumerate(fractions):
        node, remaining = 1, fraction * nodes[1]
        while node < first_leaf:
            node *= 2
            if remaining >= nodes[node] and nodes[node + 1] > 0:
                remaining -= nodes[node]
                node += 1
        items[i] = node - first_leaf
    return items
