"""The tasks of benchmarks/defaults.py."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import bsuite
import gymnasium as gym
import numpy as np
import popgym  # noqa: F401 (it registers its environments)
from business import Factory, Inventory, Maintenance, Seats
from gymnasium import spaces
from minigrid.wrappers import ImgObsWrapper


class Bsuite(gym.Env):
    """One of bsuite's experiments. Its random numbers follow the seed, and its mapping of actions stays as it is."""

    def __init__(self, experiment: str, **settings: Any) -> None:
        self.make = partial(bsuite.bsuite.EXPERIMENT_NAME_TO_ENVIRONMENT[experiment], **settings)
        self.env = self.make()
        self.observation_space = spaces.Box(-np.inf, np.inf, self.env.observation_spec().shape)
        self.action_space = spaces.Discrete(self.env.action_spec().num_values)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        if seed is not None:
            for layer in (self.env, getattr(self.env, "raw_env", self.env)):
                layer._rng = np.random.RandomState(self.np_random.integers(2**32))
        return self.env.reset().observation.astype(np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        step = self.env.step(int(action))
        return step.observation.astype(np.float32), float(step.reward), step.last(), False, {}


def minigrid(name: str) -> gym.Env:
    return gym.wrappers.FlattenObservation(ImgObsWrapper(gym.make(f"MiniGrid-{name}")))


def deep_sea(size: int) -> gym.Env:
    return Bsuite("deep_sea", size=size, mapping_seed=42)


@dataclass(frozen=True)
class Task:
    """An environment and its budget.

    :param is_sparse: whether our classes get ``rnd=True``
    :param goal: a score at which a run stops
    :param counts_successes: whether the score is the share of episodes with a reward, in place of the mean return
    :param settings: the Q-learners', on a task that is no part of the study of defaults
    """

    make_env: Callable[[], gym.Env]
    n_steps: int
    is_sparse: bool = False
    needs_memory: bool = False
    goal: float = math.inf
    counts_successes: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


def maze(name: str, n_steps: int, goal: float) -> Task:
    return Task(partial(minigrid, name), n_steps, is_sparse=True, goal=goal, counts_successes=True)


TUNED_ON = {
    "CartPole": Task(partial(gym.make, "CartPole-v1"), 50_000),
    "Acrobot": Task(partial(gym.make, "Acrobot-v1"), 50_000),
    "MountainCar": Task(partial(gym.make, "MountainCar-v0"), 150_000, is_sparse=True),
    "CliffWalking": Task(partial(gym.make, "CliffWalking-v1"), 50_000),
    "FrozenLake": Task(partial(gym.make, "FrozenLake-v1"), 30_000),
    "DeepSea10": Task(partial(deep_sea, 10), 20_000, is_sparse=True),
    "Memory25": Task(partial(Bsuite, "memory_len", memory_length=25), 40_000, needs_memory=True),
    "CatchScale": Task(partial(Bsuite, "catch_scale", reward_scale=0.001, seed=0), 20_000),
    "Umbrella10": Task(partial(Bsuite, "umbrella_length", chain_length=10, n_distractor=20), 30_000),
    "DoorKey5x5": Task(partial(minigrid, "DoorKey-5x5-v0"), 30_000, is_sparse=True),
    "Inventory": Task(Inventory, 30_000),
}
HELD_OUT = {
    "Taxi": Task(partial(gym.make, "Taxi-v4"), 60_000),
    "LunarLander": Task(partial(gym.make, "LunarLander-v3"), 60_000),
    "CatchNoise": Task(partial(Bsuite, "catch_noise", noise_scale=1.0, seed=0), 30_000),
    "RepeatFirst": Task(partial(gym.make, "popgym-RepeatFirstEasy-v0"), 30_000, needs_memory=True),
    "LavaGap": Task(partial(minigrid, "LavaGapS6-v0"), 30_000, is_sparse=True),
    "Seats": Task(Seats, 30_000),
}
# These take long, so they run only when named.
LARGE = {
    "DeepSea20": Task(partial(deep_sea, 20), 200_000, is_sparse=True, goal=0.98),
    "DeepSea30": Task(partial(deep_sea, 30), 300_000, is_sparse=True, goal=0.98),
    "Memory50": Task(partial(Bsuite, "memory_len", memory_length=50), 510_000, needs_memory=True, goal=1),
    "DoorKey8x8": maze("DoorKey-8x8-v0", 500_000, goal=0.95),
    "DoorKey16x16": maze("DoorKey-16x16-v0", 2_000_000, goal=0.9),
    "KeyCorridorS3R3": maze("KeyCorridorS3R3-v0", 2_000_000, goal=0.9),
    "MultiRoomN6": maze("MultiRoom-N6-v0", 2_000_000, goal=0.9),
}
BUSY = {"batch_size": 128, "learning_rate": 1e-3, "torch_compile": True}
CONTINUOUS = BUSY | {"train_freq": 1, "gamma": 0.98}
OTHER_ACTIONS = {
    "Maintenance": Task(Maintenance, 50_000),
    "Factory": Task(Factory, 200_000),
    "FactoryQuarter": Task(Factory, 50_000, settings=BUSY | {"exploration_final_eps": 0.02}),
    "Pendulum": Task(partial(gym.make, "Pendulum-v1"), 20_000, settings=CONTINUOUS),
    "LunarLanderContinuous": Task(partial(gym.make, "LunarLanderContinuous-v3"), 60_000, settings=CONTINUOUS),
}
TASKS = TUNED_ON | HELD_OUT | LARGE | OTHER_ACTIONS
