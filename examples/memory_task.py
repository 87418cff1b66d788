"""A task that needs memory, and how to carry HDQN's recurrent state while playing."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import HDQN


class Corridor(gym.Env):
    """A sign at the entrance says which way to turn at the far end, five steps on."""

    observation_space = gym.spaces.Box(-1, 1, (2,), np.float32)  # the sign, and whether this is the end
    action_space = gym.spaces.Discrete(2)
    length = 5

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.position, self.way = 0, self.np_random.integers(2)
        return np.array([2 * self.way - 1, 0], np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        turns = self.position == self.length
        self.position += 1
        reward = float(turns and action == self.way)
        return np.array([0, self.position == self.length], np.float32), reward, turns, False, {}


corridors = make_vec_env(Corridor, 8)
model = HDQN("MlpPolicy", corridors, learning_rate=3e-3, gamma=0.9, train_freq=1, seed=0).learn(6_000)

observations, state, episode_starts, outcomes = corridors.reset(), None, None, []
while len(outcomes) < 200:
    actions, state = model.predict(observations, state, episode_starts, deterministic=True)
    observations, rewards, episode_starts, _ = corridors.step(actions)
    outcomes.extend(rewards[episode_starts])
print(f"Share of right turns: {np.mean(outcomes):.2f}. An agent without memory gets half.")
