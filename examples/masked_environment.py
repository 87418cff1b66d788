"""Your own environment, in which not every action is legal: Nim, against an opponent who plays at random."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import Rainbow


class Nim(gym.Env):
    """Players take 1, 2 or 3 of 10 stones in turn. Whoever takes the last one wins."""

    observation_space = gym.spaces.Discrete(11)
    action_space = gym.spaces.Discrete(3, start=1)

    def action_masks(self) -> np.ndarray:
        return np.array([1, 2, 3]) <= self.stones

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.stones = 10
        return self.stones, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        if action > self.stones:
            raise ValueError(f"Cannot take {action} of {self.stones} stones")
        self.stones -= action
        won = self.stones == 0
        if not won:
            self.stones -= self.np_random.integers(1, min(self.stones, 3), endpoint=True)
        return self.stones, float(won), self.stones == 0, False, {}


# The model finds action_masks() by itself. Its own environment carries the masks to predict().
model = Rainbow("MlpPolicy", make_vec_env(Nim, 4), learning_rate=2e-3, train_freq=1, n_steps=1, seed=0).learn(4_000)
win_rate, _ = evaluate_policy(model, model.get_env(), n_eval_episodes=200)
print(f"Share of games won: {win_rate:.2f}")
