"""Equal-work speed workloads, shared by all sides of the benchmark.

Each takes one gradient step for each `every` transitions. Vector inputs get two hidden layers of `width` units. Pixels
get the Nature CNN, whose layer of 512 units stands in each stream of a dueling head.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

WARM_UP_TRANSITIONS = 1_024
WARM_UP_UPDATES = 20
N_SLICES = 10
BUFFER_SIZE = 20_000
LEARNING_RATE = 1e-4
UPDATES_PER_TARGET_SYNC = 100


class Pixels(gym.Env):
    """Four stacked frames of 84 x 84 that cost almost nothing to produce."""

    observation_space = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = gym.spaces.Discrete(12)
    length = 200

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.film = self.np_random.integers(0, 255, (self.length + 5, 84, 84), dtype=np.uint8)
        self.t = 0
        return self.film[:4].copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.t += 1
        return self.film[self.t : self.t + 4].copy(), float(action == 1), self.t == self.length, False, {}


@dataclass(frozen=True)
class Workload:
    env: str
    n_envs: int
    batch: int
    every: int
    width: int
    slice_transitions: int

    def make_env(self) -> gym.Env:
        return Pixels() if self.env == "pixels" else gym.make(self.env)


WORKLOADS = {
    "small": Workload("CartPole-v1", n_envs=1, batch=32, every=4, width=64, slice_transitions=400),
    "wide": Workload("CartPole-v1", n_envs=16, batch=256, every=16, width=256, slice_transitions=480),
    "pixels": Workload("pixels", n_envs=8, batch=32, every=8, width=512, slice_transitions=80),
    "acrobot": Workload("Acrobot-v1", n_envs=4, batch=128, every=8, width=128, slice_transitions=400),
    "large": Workload("MountainCar-v0", n_envs=64, batch=512, every=64, width=512, slice_transitions=640),
    "medium": Workload("MountainCar-v0", n_envs=8, batch=64, every=8, width=192, slice_transitions=400),
    "broad": Workload("Acrobot-v1", n_envs=24, batch=48, every=24, width=384, slice_transitions=720),
    # Shapes that nothing was tuned on.
    "busy": Workload("MountainCar-v0", n_envs=2, batch=96, every=2, width=96, slice_transitions=120),
    "lanky": Workload("CartPole-v1", n_envs=12, batch=160, every=24, width=448, slice_transitions=480),
    "film": Workload("pixels", n_envs=4, batch=64, every=4, width=512, slice_transitions=20),
    "crowded": Workload("CartPole-v1", n_envs=128, batch=1024, every=128, width=320, slice_transitions=1280),
}


def read_arguments() -> tuple[str, Workload, int, int]:
    """A side is started with its own name, a workload's, the threads and the seed."""
    return sys.argv[1], WORKLOADS[sys.argv[2]], int(sys.argv[3]), int(sys.argv[4])


def serve(work: Workload, train: Callable[[int], object]) -> None:
    """Warm up, then train one slice of the workload for each line of input, and answer with the seconds it took."""
    train(WARM_UP_UPDATES * work.every)
    print("ready", flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        train(work.slice_transitions)
        print(time.perf_counter() - start, flush=True)
