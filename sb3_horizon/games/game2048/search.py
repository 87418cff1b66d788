"""Expectimax over any policy's Q-values, for all boards at once."""

from collections.abc import Callable

import numpy as np

from sb3_horizon.backends.jit import jit
from sb3_horizon.games.game2048.engine import CHANCE_OF_FOUR, N_CELLS, N_MOVES, count_empty, slide

MAX_DEPTH = 3  # each level multiplies the work by 30 or more
BOARDS_AT_ONCE = 512
# Gives the Q-values of boards, (boards, moves). It is told which root each comes from.
Evaluate = Callable[[np.ndarray, np.ndarray], np.ndarray]


def expectimax(
    boards: np.ndarray, roots: np.ndarray, evaluate: Evaluate, depth: int, gamma: float, counts_moves: bool = False
) -> np.ndarray:
    """Each move's value, (boards, moves), looking ``depth`` new tiles ahead. Illegal moves have NaN.

    :param boards: (boards, 16), as exponents
    :param roots: (boards,), passed on to ``evaluate`` for the boards that follow each
    :param counts_moves: whether each move earns 1, and not its points
    """
    values = np.empty((len(boards), N_MOVES))
    for start in range(0, len(boards), BOARDS_AT_ONCE):  # so that memory does not grow with the tree
        rows = slice(start, start + BOARDS_AT_ONCE)
        if depth == 0:
            values[rows] = np.where(_legal_moves(boards[rows]), evaluate(boards[rows], roots[rows]), np.nan)
            continue
        points, children, origins, chances = _expand(boards[rows])
        below = expectimax(children, roots[rows][origins // N_MOVES], evaluate, depth - 1, gamma, counts_moves)
        best = np.nan_to_num(np.fmax.reduce(below, axis=1))  # a finished game is worth 0
        rewards = np.where(np.isnan(points), np.nan, 1) if counts_moves else points
        values[rows] = rewards + gamma * np.bincount(origins, chances * best, points.size).reshape(points.shape)
    return values


@jit()
def _legal_moves(boards: np.ndarray) -> np.ndarray:
    legal = np.empty((len(boards), N_MOVES), np.bool_)
    for i, board in enumerate(boards):
        for move in range(N_MOVES):
            _, legal[i, move] = slide(board.copy(), move)
    return legal


@jit()
def _expand(boards: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each move's points, and every board that can follow: with its place in those points, and its chance."""
    most = 2 * N_CELLS * N_MOVES * len(boards)
    points = np.full((len(boards), N_MOVES), np.nan)
    children, origins, chances = np.empty((most, N_CELLS), np.uint8), np.empty(most, np.int64), np.empty(most)
    n = 0
    for i, board in enumerate(boards):
        for move in range(N_MOVES):
            slid = board.copy()
            earned, is_legal = slide(slid, move)
            if not is_legal:
                continue
            points[i, move] = earned
            for cell in np.flatnonzero(slid == 0):
                for tile, chance in ((1, 1 - CHANCE_OF_FOUR), (2, CHANCE_OF_FOUR)):
                    children[n], origins[n], chances[n] = slid, i * N_MOVES + move, chance / count_empty(slid)
                    children[n, cell] = tile
                    n += 1
    return points, children[:n], origins[:n], chances[:n]
