"""Time the batched 2048 VecEnv beside gymnasium-2048. Both go through SB3 and keep episode statistics."""

import time

import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from table import print_table

from sb3_horizon.games.game2048 import batch_games

N_SEEDS, N_SLICES = 3, 10
SLICE_STEPS = {"sb3_horizon/2048-v0": 20_480, "gymnasium_2048:gymnasium_2048/TwentyFortyEight-v0": 2_048}


def race(boards: str, seed: int) -> list[float]:
    """Each side's steps a second under random moves. They take turns, and ours takes ten times the steps."""
    n_envs, rng = int(boards), np.random.default_rng(seed)
    sides = {name: make_vec_env(name, n_envs, seed, vec_env_cls=batch_games) for name in SLICE_STEPS}
    seconds = dict.fromkeys(sides, 0.0)
    for games in sides.values():
        games.reset()
        games.step(np.zeros(n_envs, int))
    for _ in range(N_SLICES):
        for name, games in sides.items():
            moves = rng.integers(4, size=(SLICE_STEPS[name] // n_envs, n_envs))
            start = time.perf_counter()
            for actions in moves:
                games.step(actions)
            seconds[name] += time.perf_counter() - start
    return [N_SLICES * SLICE_STEPS[name] / total for name, total in seconds.items()]


print_table(["Game2048VecEnv", "gymnasium-2048"], ["8", "64", "256"], race, N_SEEDS)
