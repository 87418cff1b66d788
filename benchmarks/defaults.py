"""Train with no config on many small tasks, beside SB3's DQN and PPO with none. See docs/defaults.md.

Each run adds a row to a CSV file, and those that it already holds are not run again.
"""

import argparse
import csv
import statistics
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch as th
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_with_masks
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from table import print_row
from tasks import HELD_OUT, TASKS, TUNED_ON

from sb3_horizon import C51, HDQN, RNDPPO, QLearner, Rainbow

ALGORITHMS = {algorithm.__name__: algorithm for algorithm in (Rainbow, C51, HDQN, RNDPPO, DQN, PPO, SAC, MaskablePPO)}
BASELINES = ("DQN", "PPO")
N_EPISODES, N_EVALUATION_ENVS, EVALUATION_SEED, LONGEST_EPISODE = 100, 20, 1000, 3000
N_POINTS = 10  # of a learning curve


def chosen_for(task: str) -> str:
    """The class that docs/choosing.md names."""
    return "HDQN" if TASKS[task].needs_memory else "Rainbow"


def score(model: Any, task: str, n_episodes: int) -> float:
    """The mean return of greedy play. A policy gradient may also sample, and gets the better of the two."""

    def make_env() -> gym.Env:
        env = TASKS[task].make_env()
        env = gym.wrappers.TimeLimit(env, 100 if task == "CliffWalking" else LONGEST_EPISODE)
        if TASKS[task].counts_successes:
            env = gym.wrappers.TransformReward(env, lambda reward: float(reward > 0))
        return env

    envs = make_vec_env(make_env, N_EVALUATION_ENVS, seed=EVALUATION_SEED)
    envs = model.adapt_env(envs) if hasattr(model, "adapt_env") else envs
    ways = [True, False] if isinstance(model, PPO | MaskablePPO) else [True]
    evaluate = evaluate_with_masks if isinstance(model, MaskablePPO) else evaluate_policy
    with th.random.fork_rng(devices=[]):
        return max(evaluate(model, envs, n_episodes, deterministic=way)[0] for way in ways)


class Curve(BaseCallback):
    def __init__(self, task: str) -> None:
        super().__init__()
        self.task, self.scores = task, []

    def _on_step(self) -> bool:
        task = TASKS[self.task]
        if self.num_timesteps % (task.n_steps // N_POINTS) or len(self.scores) == N_POINTS - 1:
            return True
        rough = score(self.model, self.task, N_EVALUATION_ENVS)
        if rough >= task.goal and score(self.model, self.task, N_EPISODES) >= task.goal:
            return False
        self.scores.append(rough)
        return True


def run(task: str, name: str, seed: int, **settings: Any) -> list[Any]:
    """Give a row of the file: the run's names, then its score after each tenth of its steps, up to any goal."""
    th.set_num_threads(1)
    env, algorithm, curve = TASKS[task].make_env(), ALGORITHMS[name], Curve(task)
    if issubclass(algorithm, QLearner):
        settings = {"rnd": TASKS[task].is_sparse} | TASKS[task].settings | settings
    policy = "MultiInputPolicy" if isinstance(env.observation_space, gym.spaces.Dict) else "MlpPolicy"
    model = algorithm(policy, env, seed=seed, device="cpu", **settings).learn(TASKS[task].n_steps, curve)
    return [task, name, seed, *(f"{each:.6g}" for each in (*curve.scores, score(model, task, N_EPISODES)))]


def read(path: Path) -> dict[tuple[str, str], dict[int, list[float]]]:
    curves: dict[tuple[str, str], dict[int, list[float]]] = {}
    for task, name, seed, *scores in list(csv.reader(path.read_text().splitlines()))[1:]:
        curves.setdefault((task, name), {})[int(seed)] = list(map(float, scores))
    return curves


def rounded(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 10 else f"{score:.2g}"


def report(curves: dict[tuple[str, str], dict[int, list[float]]], tasks: list[str]) -> None:
    """The last column is the share of the steps that our mean curve took to reach the better baseline's final mean."""
    print_row("Task", "Steps", "Class", "Its seeds", *BASELINES, "Share of the steps")
    print_row(*["---"] * 7)
    for task in tasks:
        sides = [list(curves.get((task, name), {}).values()) for name in (chosen_for(task), *BASELINES)]
        finals = [", ".join(rounded(curve[-1]) for curve in side) for side in sides]
        ours, *others = ([statistics.fmean(point) for point in zip(*side, strict=True)] for side in sides)
        bar = max((curve[-1] for curve in others if curve), default=float("inf"))
        share = next((f"{(i + 1) / N_POINTS}" for i, mean in enumerate(ours) if mean >= bar), "Not reached")
        print_row(task, f"{TASKS[task].n_steps:,}", f"`{chosen_for(task)}`", *finals, share)


def report_runs(curves: dict[tuple[str, str], dict[int, list[float]]], tasks: list[str], names: list[str]) -> None:
    print_row("Task", "Class", "Each seed's last score, and its steps")
    print_row(*["---"] * 3)
    for (task, name), runs in curves.items():
        if task in tasks and name in names:
            tenth = TASKS[task].n_steps // N_POINTS
            ends = (f"{rounded(curve[-1])} at {len(curve) * tenth:,}" for curve in runs.values())
            print_row(task, f"`{name}`", "; ".join(ends))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=TASKS, metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--classes", nargs="+", choices=ALGORITHMS, help="in place of ours and the two baselines")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--output", type=Path, default=Path("logs/defaults.csv"))
    args = parser.parse_args()
    tasks = args.tasks or [*TUNED_ON, *HELD_OUT]
    if not args.output.exists():
        args.output.parent.mkdir(parents=True, exist_ok=True)
        args.output.write_text(",".join(["task", "class", "seed", *map(str, range(1, N_POINTS + 1))]) + "\n")
    done, n_failed = read(args.output), 0
    runs = [
        partial(run, task, name, seed)
        for task in tasks
        for name in args.classes or (chosen_for(task), *BASELINES)
        for seed in args.seeds
        if seed not in done.get((task, name), {})
    ]
    with ProcessPoolExecutor(args.jobs) as pool, args.output.open("a", buffering=1) as file:
        for future in as_completed(map(pool.submit, runs)):
            if error := future.exception():
                traceback.print_exception(error)
                n_failed += 1
            else:
                csv.writer(file, lineterminator="\n").writerow(future.result())
    if args.classes:
        report_runs(read(args.output), tasks, args.classes)
    else:
        report(read(args.output), tasks)
    if n_failed:
        raise SystemExit(f"{n_failed} runs failed, and are missing above.")
