"""2048 as a Gymnasium environment."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3_horizon.checks import check_render_mode
from sb3_horizon.games.game2048 import engine

if TYPE_CHECKING:
    from sb3_horizon.games.game2048.rendering import Screen

# An illegal move changes nothing, so a greedy agent that knows no masks would repeat it for ever.
MAX_ILLEGAL_STREAK = 100


def make_spaces() -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(0, 1, engine.OBSERVATION_SHAPE, np.uint8), spaces.Discrete(engine.N_MOVES)


def describe(board: np.ndarray, points: int, score: int, legal: bool, illegal_count: int) -> dict[str, Any]:
    """A step's ``info``, with gymnasium-2048's keys. ``board`` and ``max`` are exponents."""
    return {
        "board": board.reshape(engine.SIDE, engine.SIDE).copy(),
        "step_score": int(points),
        "total_score": int(score),
        "max": max(board.flat).item(),
        "is_legal": bool(legal),
        "illegal_count": int(illegal_count),
    }


class Game2048Env(gym.Env[np.ndarray, Any]):
    """The spaces and rules of gymnasium-2048, and for the same seed the same tiles.

    Observations are one-hot boards of (4, 4, 16), actions are up, right, down and left, and the reward is the points
    of a move. A game is truncated after 100 illegal moves in a row.

    :param render_mode: ``"human"`` or ``"rgb_array"``. Both need pygame, from the ``2048`` extra.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 8}  # noqa: RUF012
    state_attributes = ("board", "total_score", "illegal_count", "_illegal_streak")

    def __init__(self, render_mode: str | None = None) -> None:
        check_render_mode(render_mode)
        self.observation_space, self.action_space = make_spaces()
        self.render_mode = render_mode
        self.board = np.zeros((engine.SIDE, engine.SIDE), np.uint8)
        self.total_score = self.illegal_count = self._illegal_streak = 0
        self._screen: Screen | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.board = np.zeros_like(self.board)
        self.total_score = self.illegal_count = self._illegal_streak = 0
        self._add_tile()
        self._add_tile()
        return self._observe(), describe(self.board, 0, 0, True, 0)

    def step(self, action: int) -> tuple[np.ndarray, int, bool, bool, dict[str, Any]]:
        if not 0 <= action < engine.N_MOVES or action != int(action):
            raise ValueError(f"The moves are 0 (up), 1 (right), 2 (down) and 3 (left), not {action!r}")
        cells = self.board.reshape(-1)
        points, legal = engine.slide(cells, int(action))
        if legal:
            self._add_tile()
        self.total_score += points
        self.illegal_count += not legal
        self._illegal_streak = 0 if legal else self._illegal_streak + 1
        info = describe(self.board, points, self.total_score, legal, self.illegal_count)
        return self._observe(), points, engine.is_over(cells), self._illegal_streak >= MAX_ILLEGAL_STREAK, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._screen is None:
            from sb3_horizon.games.game2048.rendering import Screen

            self._screen = Screen()
        image = self._screen.image(self.board, self.total_score)
        return (
            image if self.render_mode == "rgb_array" else self._screen.window.show(image, self.metadata["render_fps"])
        )

    def close(self) -> None:
        if self._screen is not None and self.render_mode == "human":
            self._screen.window.close()

    def _add_tile(self) -> None:
        cells = self.board.reshape(-1)
        engine.add_tile(cells, int(self.np_random.integers(engine.count_empty(cells))), self.np_random.random())

    def _observe(self) -> np.ndarray:
        if self.render_mode == "human":
            self.render()
        return engine.observe(self.board.reshape(-1))
