"""The patches of four cells that a board's filters see: its 8 rows and columns, and its 9 squares of 2 x 2."""

import functools
import itertools

import numpy as np
import torch as th
from torch import nn

from sb3_horizon.backends.lookup import sum_rows
from sb3_horizon.games.game2048.engine import GRID, N_CELLS, N_EXPONENTS

PATCH_SIZE = 4
ROWS_AND_COLUMNS = np.concatenate((GRID, GRID.T))
SQUARES = np.lib.stride_tricks.sliding_window_view(GRID, (2, 2)).reshape(-1, PATCH_SIZE)
PATCHES = np.concatenate((ROWS_AND_COLUMNS, SQUARES))
PLACES = N_EXPONENTS ** np.arange(PATCH_SIZE)  # a patch's code is its exponents as digits
PAIRS = list(itertools.combinations(range(PATCH_SIZE), 2))
LARGEST_GAP = 3  # tiles that are further apart than this many doublings compare alike
N_GAPS = 2 * LARGEST_GAP + 1
N_COMPARISONS = N_GAPS + 3  # either cell, or both, may be empty
N_INPUTS = PATCH_SIZE * N_EXPONENTS + len(PAIRS) * N_COMPARISONS
INITIAL_DEVIATION = 0.07


def digits_of(patches: np.ndarray) -> np.ndarray:
    """The matrix that takes boards, as (batch, 16) exponents, to the codes of these (patches, 4) cells."""
    digits = np.zeros((N_CELLS, len(patches)), np.float32)
    digits[patches, np.arange(len(patches))[:, None]] = PLACES
    return digits


@functools.cache
def hot_inputs() -> np.ndarray:
    """For each patch's code, the inputs that are on: one for each tile, and one for how each pair compares.

    The comparisons let what is learnt of 8, 4, 2 carry over to 2048, 1024, 512, which games reach so much later.
    """
    tiles = np.arange(N_EXPONENTS**PATCH_SIZE)[:, None] // PLACES % N_EXPONENTS
    first, second = (tiles[:, cells] for cells in np.transpose(PAIRS))
    gaps = (first - second).clip(-LARGEST_GAP, LARGEST_GAP) + LARGEST_GAP
    comparisons = np.where((first > 0) & (second > 0), gaps, N_GAPS + (first > 0) + 2 * (second > 0))
    sizes = [N_EXPONENTS] * PATCH_SIZE + [N_COMPARISONS] * len(PAIRS)
    return (np.hstack((tiles, comparisons)) + np.cumsum(sizes) - sizes).astype(np.uint8)


class PatchFilters(nn.Module):
    """Exponents, (batch, 16), give (batch, 17 * n_filters). Lines share one set of filters, and squares another."""

    digits: th.Tensor
    hot_inputs: th.Tensor
    first_rows: th.Tensor

    def __init__(self, n_filters: int) -> None:
        super().__init__()
        self.output_dim = len(PATCHES) * n_filters
        self.weight = nn.Parameter(INITIAL_DEVIATION * th.randn(2 * N_INPUTS, n_filters))
        first_rows = np.repeat(np.array([[0], [N_INPUTS]], np.int32), [len(ROWS_AND_COLUMNS), len(SQUARES)], axis=0)
        for name, table in {"digits": digits_of(PATCHES), "hot_inputs": hot_inputs(), "first_rows": first_rows}.items():
            self.register_buffer(name, th.tensor(table), persistent=False)

    def forward(self, boards: th.Tensor) -> th.Tensor:
        rows = nn.functional.embedding((boards @ self.digits).long(), self.hot_inputs) + self.first_rows
        return sum_rows(self.weight, rows.flatten(0, 1)).relu_().view(-1, self.output_dim)
