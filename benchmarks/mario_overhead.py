"""Time the Mario environments beside the bare emulator, on the same frames. See docs/mario.md."""

import statistics
import time

import gymnasium as gym
import numpy as np

from sb3_horizon.games.mario.emulator import find_rom
from sb3_horizon.games.mario.env import BUTTONS
from sb3_horizon.games.mario.game import Game

N_STEPS, N_SEEDS, FRAME_SKIP = 600, 3, 4
RIGHTWARD_ACTIONS = 5


def overhead(env_id: str, seed: int) -> tuple[float, float]:
    """The emulator's frames a second, and the share that an environment adds. The two take turns, a step each."""
    env, bare = gym.make(env_id), Game(find_rom("standard"), "1-1")
    nes = bare.emulator._nes
    env.reset(), env.step(0), env.reset(), bare.restart()  # the first step compiles
    ours = theirs = frames = 0.0
    for action in np.random.default_rng(seed).integers(RIGHTWARD_ACTIONS, size=N_STEPS):
        start = time.perf_counter()
        _, _, terminated, truncated, _ = env.step(action)
        middle = time.perf_counter()
        for _ in range(FRAME_SKIP):
            nes._frame_advance(BUTTONS[action])
        if terminated or truncated:  # that step may have been short
            env.reset(), bare.restart()
        else:
            ours, theirs = ours + middle - start, theirs + time.perf_counter() - middle
            frames += FRAME_SKIP
    return frames / theirs, ours / theirs - 1


print("| Environment | Emulator's frames a second | Added time | Range over seeds |\n| --- | --- | --- | --- |")
for view in ("Pixels", "Tiles", "Features"):
    speeds, shares = zip(*(overhead(f"sb3_horizon/Mario{view}-v0", seed) for seed in range(N_SEEDS)), strict=True)
    spread = f"{min(shares):.1%} to {max(shares):.1%}"
    print(f"| {view} | {statistics.median(speeds):,.0f} | {statistics.median(shares):.1%} | {spread} |", flush=True)
