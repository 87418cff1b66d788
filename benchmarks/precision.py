"""Learning curves in bfloat16 beside float32, on networks large enough to be rounded. See docs/benchmarks.md."""

import argparse
import multiprocessing
from typing import Any

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from table import print_row

from sb3_horizon import QLearner, Rainbow
from sb3_horizon.games.game2048 import ConvBoardPolicy, batch_games

N_PARTS = 4


class Catch(gym.Env):
    """Move a paddle under a falling ball, on a screen of 84 x 84. A catch earns 1."""

    observation_space = gym.spaces.Box(0, 255, (1, 84, 84), np.uint8)
    action_space = gym.spaces.Discrete(3)
    side = 7

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.height, (self.ball, self.paddle) = 0, self.np_random.integers(self.side, size=2)
        return self._screen(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.height, self.paddle = self.height + 1, np.clip(self.paddle + action - 1, 0, self.side - 1)
        landed = self.height == self.side - 1
        return self._screen(), float(landed and self.ball == self.paddle), landed, False, {}

    def _screen(self) -> np.ndarray:
        cells = np.zeros((1, self.side, self.side), np.uint8)
        cells[0, -1, self.paddle], cells[0, self.height, self.ball] = 128, 255
        return cells.repeat(12, axis=1).repeat(12, axis=2)


WIDE = {"batch_size": 256, "policy_kwargs": {"net_arch": [256, 256]}}
# The class, the policy, the environment, how many, the steps, and other arguments.
TASKS = {
    "Acrobot, Rainbow": (Rainbow, "MlpPolicy", "Acrobot-v1", 16, 40_000, WIDE),
    "Acrobot, scalar": (QLearner, "MlpPolicy", "Acrobot-v1", 16, 40_000, WIDE),
    "2048, Rainbow": (Rainbow, ConvBoardPolicy, "sb3_horizon/2048-v0", 64, 128_000, {"batch_size": 256}),
    "Catch, Rainbow": (Rainbow, "CnnPolicy", Catch, 8, 5_000, {"target_update_interval": 200}),
}


def curve(task: str, precision: str, seed: int) -> list[float]:
    """The mean return of the episodes that end in each part of a run."""
    th.set_num_threads(1)
    algorithm, policy, env, n_envs, n_steps, arguments = TASKS[task]
    common = {"learning_rate": 5e-4, "target_update_interval": 1000, "train_freq": 1, "buffer_size": n_steps}
    envs = make_vec_env(env, n_envs, vec_env_cls=batch_games)
    model = algorithm(policy, envs, precision=precision, seed=seed, **common | arguments)
    returns: list[list[float]] = [[] for _ in range(N_PARTS)]

    def record(step: dict[str, Any], _: Any) -> bool:
        part = returns[N_PARTS * (model.num_timesteps - 1) // n_steps]
        part += [info["episode"]["r"] for info in step["infos"] if "episode" in info]
        return True

    model.learn(n_steps, record)
    return [np.mean(part) for part in returns]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print_row("Task", "Precision", *(f"Quarter {part + 1}" for part in range(N_PARTS)))
    print_row(*["---"] * (2 + N_PARTS))
    with multiprocessing.Pool() as pool:
        for task in args.tasks:
            for precision in ("float32", "bfloat16"):
                curves = np.array(pool.starmap(curve, [(task, precision, seed) for seed in range(args.seeds)], 1))
                errors = curves.std(axis=0, ddof=1) / args.seeds**0.5
                digits = 2 * (np.abs(curves).max() <= 1)
                cells = (
                    f"{mean:,.{digits}f} ± {error:.{digits}f}"
                    for mean, error in zip(curves.mean(axis=0), errors, strict=True)
                )
                print_row(task, precision, *cells)
