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
import torch as th

WARM_UP_TRANSITIONS = 1_024
WARM_UP_UPDATES = 20
N_SLICES = 8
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

    @property
    def name(self) -> str:
        return f"{'cnn' if self.env == 'pixels' else f'mlp{self.width}'}-batch{self.batch}"


def by_name(*workloads: Workload) -> dict[str, Workload]:
    return {workload.name: workload for workload in workloads}


WORKLOADS = by_name(
    Workload("CartPole-v1", n_envs=1, batch=32, every=4, width=64, slice_transitions=400),
    Workload("MountainCar-v0", n_envs=2, batch=96, every=2, width=96, slice_transitions=120),
    Workload("Acrobot-v1", n_envs=4, batch=128, every=8, width=128, slice_transitions=400),
    Workload("MountainCar-v0", n_envs=8, batch=64, every=8, width=192, slice_transitions=400),
    Workload("CartPole-v1", n_envs=16, batch=256, every=16, width=256, slice_transitions=480),
    Workload("CartPole-v1", n_envs=128, batch=1024, every=128, width=320, slice_transitions=1280),
    Workload("Acrobot-v1", n_envs=24, batch=48, every=24, width=384, slice_transitions=720),
    Workload("CartPole-v1", n_envs=12, batch=160, every=24, width=448, slice_transitions=480),
    Workload("MountainCar-v0", n_envs=64, batch=512, every=64, width=512, slice_transitions=640),
    Workload("pixels", n_envs=8, batch=32, every=8, width=512, slice_transitions=40),
    Workload("pixels", n_envs=4, batch=64, every=4, width=512, slice_transitions=12),
    # Shapes that nothing was tuned on.
    Workload("Acrobot-v1", n_envs=3, batch=40, every=6, width=80, slice_transitions=360),
    Workload("CartPole-v1", n_envs=10, batch=200, every=10, width=160, slice_transitions=300),
    Workload("MountainCar-v0", n_envs=32, batch=384, every=32, width=288, slice_transitions=640),
)
GPU_WORKLOADS = by_name(
    Workload("pixels", n_envs=64, batch=256, every=64, width=512, slice_transitions=640),
    *(WORKLOADS[name] for name in ("cnn-batch32", "mlp64-batch32", "mlp256-batch256", "mlp512-batch512")),
)


def serve(build: Callable[[Workload, int, str], Callable[[int], object]]) -> None:
    """Be one side of a race. Its arguments are its name, the threads and the device.

    A line of input names a workload and a seed to warm up on, or is empty to train one slice. The answer is seconds.

    :param build: takes a workload, a seed and the device, and gives a function that trains on so many transitions
    """
    threads, device = int(sys.argv[2]), sys.argv[3]
    th.set_num_threads(threads)
    for line in sys.stdin:
        start = time.perf_counter()
        if line.strip():
            name, seed = line.split()
            work, train = (WORKLOADS | GPU_WORKLOADS)[name], None
            train = build(work, int(seed), device)
            train(WARM_UP_UPDATES * work.every)
        else:
            train(work.slice_transitions)
        if device == "cuda":
            th.cuda.synchronize()
        print("seconds", time.perf_counter() - start, flush=True)
