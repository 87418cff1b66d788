"""Replay's bytes for a stack of frames, and its time to sample as it grows. See docs/benchmarks.md."""

import statistics
import time

import gymnasium as gym
import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack
from table import print_row
from workloads import Pixels

from sb3_horizon import HDQN, QLearner, Rainbow
from sb3_horizon.games.game2048 import OneHotBoardPolicy, batch_games
from sb3_horizon.replay.state import get_state

FRAMES_STORED, SIZES, N_TURNS, N_DRAWS = 4_000, (10_000, 1_000_000), 15, 100


def newest_frame(shape: tuple[int, ...]) -> gym.Env:
    space = gym.spaces.Box(0, 255, shape, np.uint8)
    return gym.wrappers.TransformObservation(Pixels(), lambda stack: stack[-1].reshape(shape), space)


STACKS = {
    "VecFrameStack": lambda: VecFrameStack(make_vec_env(lambda: newest_frame((84, 84, 1)), 4), 4),
    "FrameStackObservation": lambda: make_vec_env(
        lambda: gym.wrappers.FrameStackObservation(newest_frame((84, 84)), 4), 4
    ),
    "The environment": lambda: make_vec_env(Pixels, 4),
}


def filled(algorithm: type, policy: object, env: VecEnv, size: int, **arguments: object) -> QLearner:
    """A model whose buffer has gone round more than once."""
    return algorithm(policy, env, buffer_size=size, learning_starts=2 * size, **arguments).learn(1.2 * size)


def array_bytes(*tables: dict) -> int:
    return sum(value.nbytes for table in tables for value in table.values() if isinstance(value, np.ndarray))


print_row("Stacked by", "Rainbow, bytes a transition", "DQN")
print_row(*["---"] * 3)
for name, make_env in STACKS.items():
    ours, theirs = (filled(each, "CnnPolicy", make_env(), FRAMES_STORED).replay_buffer for each in (Rainbow, DQN))
    state = get_state(ours)
    sizes = array_bytes(state["steps"], *state["stores"]), array_bytes(vars(theirs))
    print_row(name, *(f"{size / FRAMES_STORED:,.0f}" for size in sizes))

print()
print_row("Sampling 2048's boards", *(f"µs from {size:,}" for size in SIZES), "Ratio (range)")
print_row(*["---"] * 4)
for algorithm in (Rainbow, HDQN):
    games = make_vec_env("sb3_horizon/2048-v0", 250, vec_env_cls=batch_games)
    models = [filled(algorithm, OneHotBoardPolicy, games, size, policy_kwargs={"net_arch": [8]}) for size in SIZES]
    for batch_size in (32, 256):
        times = [[] for _ in models]
        models[0].replay_buffer.sample(batch_size, models[0]._sampling())  # compiles
        for _ in range(N_TURNS):
            for model, own in zip(models, times, strict=True):
                sampling, start = model._sampling(), time.perf_counter()
                for _ in range(N_DRAWS):
                    model.replay_buffer.sample(batch_size, sampling)
                own.append((time.perf_counter() - start) / N_DRAWS * 1e6)
        ratios = np.divide(*times[::-1])
        spread = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        print_row(
            f"{algorithm.__name__}, batch {batch_size}", *(f"{statistics.median(own):.0f}" for own in times), spread
        )
