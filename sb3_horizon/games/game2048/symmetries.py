"""The rotations and reflections of a board."""

from functools import partial

import numpy as np

from sb3_horizon.games.game2048.engine import N_MOVES
from sb3_horizon.replay.symmetry import Symmetry


def transform_boards(boards: np.ndarray, quarter_turns: int, mirrored: bool) -> np.ndarray:
    """Mirror (batch, 4, 4, ...) boards left to right if asked, then turn them clockwise."""
    return np.rot90(boards[:, :, ::-1] if mirrored else boards, -quarter_turns, axes=(1, 2))


# Moves are numbered clockwise from "up". With the board as it is, these seven make the eightfold symmetry.
SYMMETRIES = [
    Symmetry(
        partial(transform_boards, quarter_turns=turns, mirrored=mirrored),
        [((-move if mirrored else move) + turns) % N_MOVES for move in range(N_MOVES)],
    )
    for mirrored in (False, True)
    for turns in range(N_MOVES)
    if turns or mirrored
]
