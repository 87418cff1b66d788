"""Time Mario's steps in threads, in processes and in one loop. See docs/mario.md."""

import time

import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv
from table import print_table

from sb3_horizon.threads import ThreadVecEnv

SIDES = {"ThreadVecEnv": ThreadVecEnv, "SubprocVecEnv": SubprocVecEnv, "DummyVecEnv": DummyVecEnv}
N_ENVS, N_SEEDS, N_SLICES, SLICE_STEPS, RIGHTWARD_ACTIONS = 8, 3, 4, 10, 5
VIEWS = ["Tiles", "Pixels"]


def make_sides(view: str, sides: dict[str, type]) -> list[VecEnv]:
    name = f"sb3_horizon:sb3_horizon/Mario{view}-v0"
    return [make_vec_env(name, N_ENVS, vec_env_cls=side) for side in sides.values()]


def race(envs: list[VecEnv], seed: int) -> list[float]:
    """Each side's steps a second. They take turns, with the same actions."""
    for env in envs:
        env.reset()
        env.step(np.zeros(N_ENVS, int))
    seconds = [0.0] * len(envs)
    for actions in np.random.default_rng(seed).integers(RIGHTWARD_ACTIONS, size=(N_SLICES, SLICE_STEPS, N_ENVS)):
        for i, env in enumerate(envs):
            start = time.perf_counter()
            for step in actions:
                env.step(step)
            seconds[i] += time.perf_counter() - start
    return [N_SLICES * SLICE_STEPS * N_ENVS / total for total in seconds]


if __name__ == "__main__":
    envs = {view: make_sides(view, SIDES) for view in VIEWS}
    print_table(list(SIDES), VIEWS, lambda view, seed: race(envs[view], seed), N_SEEDS)
