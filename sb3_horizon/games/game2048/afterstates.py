"""The board after a slide and before the new tile, on tensors. The tables come from the engine's own rules."""

import functools

import numpy as np
import torch as th
from torch import nn

from sb3_horizon.backends.jit import jit
from sb3_horizon.games.game2048.engine import GRID, LINES, N_CELLS, N_EXPONENTS, N_MOVES, SIDE, slide
from sb3_horizon.games.game2048.patches import PLACES, digits_of
from sb3_horizon.games.game2048.symmetries import transform_boards

LEFT = 3
# The cells of a board in each of its eight views.
VIEWS = np.array([transform_boards(GRID[None], turns, flip).ravel() for flip in (False, True) for turns in range(SIDE)])
# A view counts for more the nearer its large tiles are to the first corner, and then to the first row.
CELL_WEIGHTS = np.outer(4.0 ** -np.arange(SIDE), 2.0 ** -np.arange(SIDE)).ravel()


@jit()
def _slide_all_lines() -> tuple[np.ndarray, np.ndarray]:
    slid, points = np.empty((N_EXPONENTS**SIDE, SIDE), np.float32), np.empty(N_EXPONENTS**SIDE, np.float32)
    board = np.zeros(N_CELLS, np.uint8)
    for code in range(len(slid)):
        board[:SIDE] = code // PLACES % N_EXPONENTS
        points[code], _ = slide(board, LEFT)
        slid[code] = board[:SIDE]
    return slid, points


slide_all_lines = functools.cache(_slide_all_lines)


class Slides(nn.Module):
    """Takes boards as exponents, (batch, 16)."""

    digits: th.Tensor
    slid_lines: th.Tensor
    line_points: th.Tensor
    views: th.Tensor
    view_weights: th.Tensor

    def __init__(self) -> None:
        super().__init__()
        slid_lines, line_points = slide_all_lines()
        weights = CELL_WEIGHTS[np.argsort(VIEWS, axis=1)].T.astype(np.float32)
        tables = {"digits": digits_of(LINES.reshape(-1, SIDE)), "slid_lines": slid_lines}
        for name, table in (tables | {"line_points": line_points, "views": VIEWS, "view_weights": weights}).items():
            self.register_buffer(name, th.tensor(table), persistent=False)

    def points(self, boards: th.Tensor) -> th.Tensor:
        """What each move earns, (batch, moves)."""
        return self.line_points.take(self._codes(boards)).sum(dim=2)

    def afterstates(self, boards: th.Tensor, moves: th.Tensor | None = None) -> th.Tensor:
        """(batch, moves, 16), or (batch, 1, 16) for one given move in each row.

        Each is turned so that its large tiles are toward the first corner. Its value is the same in all eight views,
        and a network then has only one of them to learn.
        """
        codes = self._codes(boards)
        if moves is not None:
            codes = codes.gather(1, moves.view(-1, 1, 1).expand(-1, 1, SIDE))
        slid = nn.functional.embedding(codes, self.slid_lines).flatten(2)
        best_views = (slid.exp2() @ self.view_weights).argmax(dim=2)
        return slid.gather(2, nn.functional.embedding(best_views, self.views))

    def _codes(self, boards: th.Tensor) -> th.Tensor:
        return (boards @ self.digits).long().unflatten(1, (N_MOVES, SIDE))
