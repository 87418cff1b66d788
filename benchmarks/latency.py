"""Time what users wait for around training, beside SB3's DQN. See docs/benchmarks.md."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch as th
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from table import print_row
from workloads import WORKLOADS

from sb3_horizon import QLearner

N_TURNS = 3
FILLED = {"mlp64-batch32": 200_000, "cnn-batch32": 8_000}  # transitions
IMPORTS = "from sb3_horizon import Rainbow as Agent", "from stable_baselines3 import DQN as Agent"
FIRST_UPDATE = "Agent('MlpPolicy', 'CartPole-v1').learn(104)"


def race(name: str, jobs: list[Callable[[], object]], calls: int = 1) -> None:
    """Print our milliseconds, DQN's, and how many times as fast ours is. The two take turns."""
    turns = []
    for _ in range(1 + N_TURNS):
        turns.append([])
        for job in jobs:
            start = time.perf_counter()
            for _ in range(calls):
                job()
            turns[-1].append(1000 * (time.perf_counter() - start) / calls)
    ratios = [theirs / ours for ours, theirs in turns[1:]]
    medians = (f"{statistics.median(side):,.4g}" for side in zip(*turns[1:], strict=True))
    print_row(name, *medians, f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


def python(*lines: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True, capture_output=True)


def race_models(name: str, folder: Path) -> None:
    work, size = WORKLOADS[name], FILLED[name]
    policy = "CnnPolicy" if work.env == "pixels" else "MlpPolicy"
    models = [
        agent(policy, make_vec_env(work.make_env, 16), buffer_size=size, learning_starts=size, seed=0).learn(size)
        for agent in (QLearner, DQN)
    ]
    observation, _ = work.make_env().reset(seed=0)

    def each(job: Callable[[BaseAlgorithm, Path], object]) -> list[Callable[[], object]]:
        return [lambda model=model: job(model, folder / type(model).__name__) for model in models]

    def evaluate(model: BaseAlgorithm, _: Path) -> None:
        """Equally many steps for both: 200 on each of 8 environments."""
        env = make_vec_env(work.make_env if work.env == "pixels" else "MountainCar-v0", 8)
        evaluate_policy(model if work.env == "pixels" else type(model)(policy, env, buffer_size=8), env, 8)

    race(f"{name}: predict", each(lambda model, _: model.predict(observation, deterministic=True)), calls=200)
    race(f"{name}: evaluate_policy", each(evaluate))
    race(f"{name}: save", each(lambda model, path: model.save(path.with_suffix(".zip"))))
    race(f"{name}: load", each(lambda model, path: type(model).load(path.with_suffix(".zip"))))
    race(f"{name}: save {size:,} transitions", each(lambda model, path: model.save_replay_buffer(path)))
    race(f"{name}: load them", each(lambda model, path: model.load_replay_buffer(path)))


th.set_num_threads(1)
print_row("Job", "Ours, ms", "DQN, ms", "Ratio (range)")
print_row(*["---"] * 4)
race("import", [python(line) for line in IMPORTS])
race("start to the first update", [python(line, FIRST_UPDATE) for line in IMPORTS])
with tempfile.TemporaryDirectory() as scratch:
    for workload in FILLED:
        race_models(workload, Path(scratch))
