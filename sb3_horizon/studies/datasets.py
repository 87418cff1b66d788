"""Writing the episodes of an evaluation as a Minari dataset."""

import warnings
from typing import Any

import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.storage.datasets_root_dir import get_dataset_path
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.observations import get_rows, map_parts


class DatasetWriter:
    """Keeps episodes as ``add_demonstrations`` takes them: as the model sees them, but before any normalising."""

    def __init__(self, dataset_id: str, env: VecEnv) -> None:
        parse_dataset_id(dataset_id)  # which refuses a bad one before any play
        if get_dataset_path(dataset_id).exists():
            raise ValueError(f"The Minari dataset {dataset_id} exists already. Choose another id.")
        self.id, self.env, self.normalization = dataset_id, env, Normalization(unwrap_vec_normalize(env))
        self.steps: list[list[tuple[Any, ...]]] = [[] for _ in range(env.num_envs)]
        self.episodes: list[EpisodeBuffer] = []

    def before_step(self, rows: np.ndarray, observations: Any, actions: np.ndarray) -> None:
        self._before = rows, map_parts(np.copy, self.normalization.raw_observations(observations)), actions

    def after_step(self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]) -> None:
        rows, observations, actions = self._before
        for row in rows:
            is_cut = bool(infos[row].get("TimeLimit.truncated"))
            self.steps[row].append(
                (get_rows(observations, row), actions[row], rewards[row], dones[row] > is_cut, is_cut)
            )
            if dones[row]:
                final = map_parts(lambda part: np.asarray(part)[None], infos[row]["terminal_observation"])
                seen, *fields = zip(*self.steps[row], strict=True)
                last = get_rows(self.normalization.raw_observations(final, latest=False), 0)
                stacked = map_parts(lambda *parts: np.stack(parts), *seen, last)
                self.episodes.append(EpisodeBuffer(None, None, None, stacked, *map(np.array, fields)))
                self.steps[row] = []

    def write(self, description: str) -> None:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about each field that it is not given
            minari.create_dataset_from_buffers(
                self.id,
                self.episodes,
                observation_space=self.env.observation_space,
                action_space=self.env.action_space,
                description=description,
                jpeg_encoding=False,  # which is lossy
            )
