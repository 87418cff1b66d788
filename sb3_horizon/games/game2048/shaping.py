"""The Horizon-DQN paper's monotonicity bonus."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor


def monotonicity(board: np.ndarray) -> float:
    """The share of a board's neighbouring pairs in which the left or upper tile is not the smaller."""
    across, down = board[:, :-1] >= board[:, 1:], board[:-1] >= board[1:]
    return float((np.count_nonzero(across) + np.count_nonzero(down)) / (across.size + down.size))


class MonotonicityBonus(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds ``weight`` times the new board's monotonicity to each reward, on either 2048 environment.

    It keeps a ``Monitor`` inside itself, adding one if need be, so that reported scores stay the game's own.
    """

    state_attributes = ()

    def __init__(self, env: gym.Env, weight: float = 0.01) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, weight=weight)
        gym.Wrapper.__init__(self, env if is_wrapped(env, Monitor) else Monitor(env))
        self.weight = weight

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, points, terminated, truncated, info = self.env.step(action)
        reward = float(points) + self.weight * monotonicity(observation.argmax(axis=-1))
        return observation, reward, terminated, truncated, info
