"""The rules of 2048, compiled. A board is 16 exponents in reading order, with 0 for an empty cell."""

import numpy as np

from sb3_horizon.backends.jit import jit

SIDE = 4
N_CELLS = SIDE * SIDE
N_EXPONENTS = 16
OBSERVATION_SHAPE = (SIDE, SIDE, N_EXPONENTS)
MAX_EXPONENT = N_EXPONENTS - 1  # 32,768: an observation cannot show more, so two such tiles do not merge
CHANCE_OF_FOUR = 0.1

GRID = np.arange(N_CELLS).reshape(SIDE, SIDE)
# LINES[move] holds four lines of cells, each from the edge that tiles slide to. Moves are up, right, down, left.
LINES = np.array([GRID.T, GRID[:, ::-1], GRID.T[:, ::-1], GRID])
N_MOVES = len(LINES)
ONE_HOT = np.eye(N_EXPONENTS, dtype=np.uint8)


def observe(boards: np.ndarray) -> np.ndarray:
    """One-hot observations: (..., 16) gives (..., 4, 4, 16)."""
    return ONE_HOT.take(boards, axis=0).reshape(*boards.shape[:-1], *OBSERVATION_SHAPE)


@jit()
def slide(board: np.ndarray, move: int) -> tuple[int, bool]:
    """Make a move in place, with no new tile. Return its points, and whether it changed the board."""
    points, changed = 0, False
    for line in LINES[move]:
        filled, can_merge = 0, False
        for position, cell in enumerate(line):
            tile = board[cell]
            if tile == 0:
                continue
            board[cell] = 0
            if can_merge and board[line[filled - 1]] == tile:
                board[line[filled - 1]] = tile + 1
                points += 2 << tile
                can_merge, changed = False, True
            else:
                board[line[filled]] = tile
                changed |= filled != position
                filled, can_merge = filled + 1, tile < MAX_EXPONENT
    return points, changed


@jit()
def count_empty(board: np.ndarray) -> int:
    count = 0
    for tile in board:
        count += tile == 0
    return count


@jit()
def add_tile(board: np.ndarray, rank: int, draw: float) -> None:
    """Fill the empty cell that has ``rank`` empty ones before it. A uniform ``draw`` decides between 2 and 4."""
    for cell in range(N_CELLS):
        if board[cell] == 0:
            if rank == 0:
                board[cell] = 1 if draw > CHANCE_OF_FOUR else 2
                return
            rank -= 1


@jit()
def is_over(board: np.ndarray) -> bool:
    if count_empty(board):
        return False
    return not (slide(board.copy(), 0)[1] or slide(board.copy(), 1)[1])  # a full board merges both ways or neither


@jit()
def add_tiles(boards: np.ndarray, which: np.ndarray, draws: np.ndarray) -> None:
    """Add a tile to each board where ``which`` is true, from two uniform draws a board."""
    for i in np.flatnonzero(which):
        add_tile(boards[i], int(draws[i, 0] * count_empty(boards[i])), draws[i, 1])


@jit()
def play(boards: np.ndarray, moves: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take one turn on each board, in place. Return the points, which moves were legal, and which games are over."""
    points, legal, over = (
        np.empty(len(boards), np.int64),
        np.empty(len(boards), np.bool_),
        np.empty(len(boards), np.bool_),
    )
    for i, move in enumerate(moves):
        points[i], legal[i] = slide(boards[i], move)
    add_tiles(boards, legal, draws)
    for i in range(len(boards)):
        over[i] = is_over(boards[i])
    return points, legal, over
