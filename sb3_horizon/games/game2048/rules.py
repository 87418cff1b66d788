"""2048's rules, for search."""

from typing import Any

import numpy as np

from sb3_horizon.backends.jit import jit
from sb3_horizon.games.game2048.engine import (
    CHANCE_OF_FOUR,
    N_CELLS,
    N_MOVES,
    OBSERVATION_SHAPE,
    count_empty,
    observe,
    slide,
)
from sb3_horizon.search import Outcomes, Rules

CROWDED = (2, 5)  # past each of these numbers of empty cells, a board is safer, and is searched one tile less deep


class Rules2048(Rules):
    """A state is 16 exponents. There are no symmetries, since a good agent favours one corner.

    :param counts_moves: whether each move earns 1, and not its points
    """

    max_depth = 3  # each level multiplies the work by 30 or more

    def __init__(self, counts_moves: bool = False) -> None:
        self.counts_moves = counts_moves

    def read(self, observations: Any) -> np.ndarray:
        is_plain = not isinstance(observations, dict) and observations.dtype == np.uint8
        if not is_plain or observations.shape[1:] != OBSERVATION_SHAPE:
            raise ValueError("Search needs a model that sees plain boards, with no normalising or stacking.")
        return observations.argmax(axis=-1).astype(np.uint8).reshape(-1, N_CELLS)

    def observe(self, states: np.ndarray) -> np.ndarray:
        return observe(states)

    def depths(self, states: np.ndarray, depth: int) -> np.ndarray:
        return np.maximum(depth - np.searchsorted(CROWDED, (states == 0).sum(axis=1)), 1)

    def legal(self, states: np.ndarray) -> np.ndarray:
        return _legal_moves(states)

    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        boards, points, moves, chances = _expand(states, actions)
        return Outcomes(boards, 1.0 if self.counts_moves else points[moves], moves=moves, chances=chances)


@jit()
def _legal_moves(boards: np.ndarray) -> np.ndarray:
    legal = np.empty((len(boards), N_MOVES), np.bool_)
    for i, board in enumerate(boards):
        for move in range(N_MOVES):
            _, legal[i, move] = slide(board.copy(), move)
    return legal


@jit()
def _expand(boards: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Every board that can follow, each move's points, the move that each board follows, and its chance."""
    most, points, n = 2 * N_CELLS * len(boards), np.empty(len(boards)), 0
    children, moves, chances = np.empty((most, N_CELLS), np.uint8), np.empty(most, np.int64), np.empty(most)
    for i, board in enumerate(boards):
        points[i], _ = slide(board, actions[i])
        for cell in np.flatnonzero(board == 0):
            for tile, chance in ((1, 1 - CHANCE_OF_FOUR), (2, CHANCE_OF_FOUR)):
                children[n], moves[n], chances[n] = board, i, chance / count_empty(board)
                children[n, cell] = tile
                n += 1
    return children[:n], points, moves[:n], chances[:n]
