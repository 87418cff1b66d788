"""The callback that starts training episodes from an archive."""

import math
from functools import partial
from operator import setitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecMonitor, VecNormalize, VecTransposeImage

from sb3_horizon.archive.cells import MAX_CELLS, Archive
from sb3_horizon.archive.wrapper import N_SEEDS, CellFunction, Returning, find_cell_function, saves_state
from sb3_horizon.checks import check_ranges
from sb3_horizon.envs.vec_masks import VecActionMasks

MOST_SHARE = 0.99  # some episodes must be fresh, or the real start would be forgotten
RANGES = {"share": (0, MOST_SHARE), "max_cells": (1, math.inf), "max_demonstrations": (0, math.inf)}
# Outside these, a learner stores what the environment gave.
TRANSPARENT = (
    Monitor,
    OrderEnforcing,
    PassiveEnvChecker,
    TimeLimit,
    VecActionMasks,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
)


class ArchiveCallback(BaseCallback):
    """Keeps an archive on the model, where checkpoints find it. Only training environments ever return to it."""

    model: Any

    def __init__(self, share: float, max_cells: int = MAX_CELLS, max_demonstrations: int = 0) -> None:
        super().__init__()
        self.share, self.max_cells, self.max_demonstrations = share, max_cells, max_demonstrations
        check_ranges(self, RANGES, counts={"max_cells", "max_demonstrations"})

    def _open_archive(self) -> Archive:
        if self.locals["reset_num_timesteps"] or getattr(self.model, "_archive", None) is None:
            self.model._archive = Archive()
        self.model._archive.max_cells = self.max_cells
        return self.model._archive

    def _on_step(self) -> bool:
        return True


class ReturnThenExplore(ArchiveCallback):
    """Starts a share of the training episodes from states that were rarely seen, or often failed from.

    The environment needs ``save_state()``, and ``load_state(snapshot)``, which gives what ``reset`` does.

    :param cell: a function of ``(observation, info)`` that is equal for states that are alike, or its import path. By
        default it is the environment's ``archive_cell``.
    :param share: the chance that an episode starts so
    :param max_cells: the most snapshots to keep
    :param max_demonstrations: the most successes, each better than the last, that a Q-learner gets as demonstrations
    """

    def __init__(
        self,
        cell: CellFunction | str | None = None,
        share: float = 0.7,
        max_cells: int = MAX_CELLS,
        max_demonstrations: int = 100,
    ) -> None:
        super().__init__(share, max_cells, max_demonstrations)
        self.cell = cell
        self._wrappers: list[Returning] = []

    def _on_training_start(self) -> None:
        if not hasattr(self.model, "resume"):
            raise ValueError(f"ReturnThenExplore takes sb3-horizon's algorithms, not {type(self.model).__name__}.")
        games = self.training_env.unwrapped
        if not isinstance(games, DummyVecEnv):
            raise ValueError(
                f"Snapshots stay in one process: use DummyVecEnv or ThreadVecEnv, not {type(games).__name__}."
            )
        n_to_record = self.max_demonstrations if hasattr(self.model, "add_demonstrations") else 0
        archive, self._wrappers = self._open_archive(), []
        for index, env in enumerate(games.envs):
            outer: list[gym.Wrapper] = []
            while isinstance(env, gym.Wrapper) and not saves_state(env):
                outer, env = [*outer, env], env.env
            cell = find_cell_function(env, self.cell)
            if n_to_record:
                self._check_transparent(outer)
            wrapper = Returning(env, archive, cell, self.share, np.random.randint(N_SEEDS), n_to_record)
            self._wrappers.append(wrapper)
            put = partial(setattr, outer[-1], "env") if outer else partial(setitem, games.envs, index)
            put(wrapper)
            self.model._during_learn.callback(put, env)

    def _on_step(self) -> bool:
        archive = self.model._archive
        for wrapper in self._wrappers:
            if episodes := wrapper.commit():
                self.model.add_demonstrations(episodes)
        self.logger.record("archive/cells", len(archive))
        self.logger.record("archive/records", archive.n_records)
        self.logger.record("archive/replayed_steps", sum(wrapper.n_replayed for wrapper in self._wrappers))
        return True

    def _check_transparent(self, outer: list[Any]) -> None:
        layer = self.training_env
        while isinstance(layer, VecEnvWrapper):
            outer, layer = [*outer, layer], layer.venv
        if others := [type(each).__name__ for each in outer if not isinstance(each, TRANSPARENT)]:
            raise ValueError(
                f"Demonstrations would miss what {others[0]} does. Pass max_demonstrations=0, or put save_state() "
                "and load_state() on a wrapper outside it."
            )
