"""MountainCar with no bonus: random play never reaches the flag, but episodes that go on from an archive do."""

import argparse

import gymnasium as gym
import numpy as np
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from sb3_horizon import Rainbow, ReturnThenExplore


class SavableCar(gym.Wrapper):
    def save_state(self) -> np.ndarray:
        return np.array(self.unwrapped.state)

    def load_state(self, snapshot: np.ndarray) -> tuple[np.ndarray, dict]:
        self.env.reset()
        self.unwrapped.state = snapshot.copy()
        return snapshot.astype(np.float32), {}

    def archive_cell(self, observation: np.ndarray, info: dict) -> np.ndarray:
        return observation // [0.2, 0.02]


def make_env() -> gym.Env:
    """The time limit goes outside, so that it counts from each return."""
    return Monitor(gym.wrappers.TimeLimit(SavableCar(gym.make("MountainCar-v0", max_episode_steps=-1)), 200))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    for name, callback in {"With the archive": ReturnThenExplore(), "Without": None}.items():
        model = Rainbow("MlpPolicy", make_env(), seed=args.seed).learn(args.steps, callback)
        print(f"{name}: {evaluate_policy(model, make_env(), 50)[0]:.0f}")
