"""Many games of 2048, stepped in one compiled call."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sb3_horizon.archive.cells import Archive
from sb3_horizon.games.game2048 import engine
from sb3_horizon.games.game2048.env import MAX_ILLEGAL_STREAK, Game2048Env, describe, make_spaces

CELL_WIDTH = 64  # boards whose tiles sum to within this share a cell of the archive


class Game2048VecEnv(VecEnv):
    """The rules of :class:`Game2048Env` on many boards. Wrap it in ``VecMonitor`` for episode statistics.

    All boards share one random generator, and ``info`` is filled only on a game's last step.

    :param n_envs: the number of boards
    :param render_mode: ``"rgb_array"`` or None
    """

    state_attributes = (
        "boards",
        "scores",
        "illegal_counts",
        "_illegal_streaks",
        "_rng",
        "_kept_boards",
        "_n_offered",
        "_is_late",
        "_reach",
    )
    late_share = 0.0  # of the games that start from the archive, while a LateStarts callback trains
    archive: Archive

    def __init__(self, n_envs: int, render_mode: str | None = None) -> None:
        if n_envs < 1:
            raise ValueError(f"n_envs must be at least 1, not {n_envs}")
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}")
        self.num_envs, self.render_mode = n_envs, render_mode
        super().__init__(n_envs, *make_spaces())
        self.metadata = {**Game2048Env.metadata, **self.metadata}
        self.boards = np.zeros((n_envs, engine.N_CELLS), np.uint8)
        self.scores, self.illegal_counts, self._illegal_streaks = (np.zeros(n_envs, np.int64) for _ in range(3))
        self._kept_boards, self._n_offered = np.zeros_like(self.boards), np.zeros(n_envs, np.int64)
        self._is_late, self._reach = np.zeros(n_envs, bool), 0  # the latter is the last cell of the best fresh game
        self._rng = np.random.default_rng()
        self._painter = Game2048Env("rgb_array")

    def reset(self) -> np.ndarray:
        if self._seeds[0] is not None:
            self._rng = np.random.default_rng(self._seeds[0])
        self._reset_seeds()
        self._reset_options()
        self._n_offered[:] = 0
        self._start_games(np.ones(self.num_envs, bool))
        return engine.observe(self.boards)

    def step_async(self, actions: np.ndarray) -> None:
        moves = np.asarray(actions)
        if moves.shape != (self.num_envs,) or moves.dtype.kind not in "iu" or (moves // engine.N_MOVES).any():
            raise ValueError(f"Expected {self.num_envs} integer moves from 0 to 3, not {actions!r}")
        self._moves = moves.astype(np.int64)

    def step_wait(self) -> VecEnvStepReturn:
        if self.late_share:
            self._keep_boards()
        points, legal, over = engine.play(self.boards, self._moves, self._rng.random((self.num_envs, 2)))
        self.scores += points
        self.illegal_counts += ~legal
        self._illegal_streaks = np.where(legal, 0, self._illegal_streaks + 1)
        dones = over | (self._illegal_streaks >= MAX_ILLEGAL_STREAK)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if dones.any():
            for i in np.flatnonzero(dones):
                infos[i] = describe(self.boards[i], points[i], self.scores[i], legal[i], self.illegal_counts[i])
                infos[i] |= {"terminal_observation": engine.observe(self.boards[i]), "TimeLimit.truncated": not over[i]}
                if self.late_share:
                    self._archive_board(int(i))
            self._start_games(dones)
        return engine.observe(self.boards), points.astype(np.float32), dones, infos

    def get_images(self) -> list[np.ndarray]:
        images = []
        for board, score in zip(self.boards, self.scores, strict=True):
            self._painter.board, self._painter.total_score = board.reshape(engine.SIDE, engine.SIDE), int(score)
            images.append(self._painter.render())
        return images

    def close(self) -> None:
        self._painter.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"Batched boards have no environments of their own to set {attr_name!r} on.")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        raise AttributeError(f"Batched boards have no environments of their own to call {method_name!r} on.")

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _keep_boards(self) -> None:
        """Reservoir sampling: each game keeps one of its boards so far, and all have the same chance."""
        self._n_offered += 1
        taken = self._rng.random(self.num_envs) * self._n_offered < 1
        self._kept_boards[taken] = self.boards[taken]

    def _archive_board(self, game: int) -> None:
        """Late games would otherwise lead, one from another, to boards that no fresh game comes near."""
        if not self._is_late[game]:
            self._reach = max(self._reach, _cell(self.boards[game]))
        if (cell := _cell(self._kept_boards[game])) <= self._reach:
            self.archive.put(cell, self._kept_boards[game].tolist())

    def _start_games(self, which: np.ndarray) -> None:
        self.boards[which] = self.scores[which] = self.illegal_counts[which] = self._illegal_streaks[which] = 0
        for _ in range(2):
            engine.add_tiles(self.boards, which, self._rng.random((self.num_envs, 2)))
        self._n_offered[which] = self._is_late[which] = 0
        for game in np.flatnonzero(which) if self.late_share and self.archive else ():
            if self._rng.random() < self.late_share:
                cell = self.archive.draw(self._rng)
                self.archive.count(cell, n_seen=1)
                self.boards[game], self._is_late[game] = self.archive.entries[cell].snapshot, True


def _cell(board: np.ndarray) -> int:
    return int(np.sum(2 ** board.astype(int), where=board > 0)) // CELL_WIDTH


def batch_games(env_fns: Sequence[Callable[[], gym.Env]]) -> VecEnv:
    """A ``vec_env_cls`` for ``make_vec_env`` and the zoo, which batches plain games of ``sb3_horizon/2048-v0``.

    All episodes go to the first game's Monitor file. Games with any other wrapper, a time limit included, or with a
    window get a ``DummyVecEnv``, since batching would drop those.
    """
    first = layer = env_fns[0]()
    monitor = None
    while type(layer) in (Monitor, OrderEnforcing, PassiveEnvChecker):
        monitor = layer if isinstance(layer, Monitor) else monitor
        layer = layer.env  # type: ignore[attr-defined]
    if type(layer) is not Game2048Env or layer.render_mode == "human":
        return DummyVecEnv([lambda: first, *env_fns[1:]])
    first.close()
    games = Game2048VecEnv(len(env_fns), layer.render_mode)
    games.spec = first.spec  # type: ignore[attr-defined]
    if monitor is None:
        return games
    writer = monitor.results_writer
    return VecMonitor(games, writer.file_handler.name if writer else None, monitor.info_keywords)
