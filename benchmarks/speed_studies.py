"""Time `evaluate` on a copy of a 2048 run beside SB3's evaluate_policy, and `report` on large logs made from it."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import torch as th
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from table import print_row

from sb3_horizon.studies import Run, evaluate

N_GAMES, N_PEER_GAMES, N_SEEDS = 1000, 20, 2
N_RUNS, N_EPISODES = 10, 100_000


def command(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("sb3-horizon"), *map(str, arguments)], check=True, capture_output=True
    )
    return time.perf_counter() - start


def race(run: Run, seed: int) -> list[float]:
    """Seconds for 1,000 games: ours from Python, ours as a command, and SB3's, scaled from the steps of fewer games."""
    start = time.perf_counter()
    n_steps = evaluate(run, N_GAMES, seed=seed).episodes["length"].sum()
    ours = time.perf_counter() - start
    model, game = ALGOS[run.algo].load(run.model_path()), Monitor(gym.make("sb3_horizon/2048-v0"))
    game.reset(seed=seed)
    start = time.perf_counter()
    _, lengths = evaluate_policy(model, game, N_PEER_GAMES, return_episode_rewards=True)
    theirs = (time.perf_counter() - start) * n_steps / sum(lengths)
    return [ours, command("evaluate", run.folder, "-n", N_GAMES, "--seed", seed), theirs]


def enlarge(run: Run, folder: Path, number: int) -> None:
    """A copy of a run, as a variant of its own, whose log has its episodes drawn again many times."""
    copy = Run(shutil.copytree(run.folder, folder / f"variant-{number}" / run.folder.name))
    config = copy.settings / "config.yml"
    config.write_text(config.read_text().replace("- - policy\n", f"- - variant\n    - {number}\n  - - policy\n"))
    log = run.log().sample(N_EPISODES, replace=True, random_state=number).sort_index()
    rows = pd.DataFrame({"r": log["return"], "l": log["length"], "t": np.arange(N_EPISODES) / 10, "max": log["max"]})
    for path in copy.folder.glob("*monitor.csv"):
        path.unlink()
    (copy.folder / "0.monitor.csv").write_text('#{"t_start": 0}\n' + rows.to_csv(index=False))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, help="such as logs/hdqn/sb3_horizon-2048-v0_1")
th.set_num_threads(1)
with tempfile.TemporaryDirectory() as scratch:
    source = parser.parse_args().run
    original = Run(shutil.copytree(source, Path(scratch, "original", source.name)))
    print_row("Seed", "evaluate(), s", "The command, s", "evaluate_policy, s", "Ratios")
    print_row(*["---"] * 5)
    for seed in range(N_SEEDS):
        *ours, theirs = race(original, seed)
        print_row(
            str(seed), *(f"{each:.1f}" for each in (*ours, theirs)), ", ".join(f"{theirs / each:.1f}" for each in ours)
        )
    for number in range(N_RUNS):
        enlarge(original, Path(scratch, "large"), number)
    page = Path(scratch, "report.html")
    seconds = command("report", Path(scratch, "large"), "--output", page)
    print(
        f"\nA report of {N_RUNS} runs of {N_EPISODES:,} episodes: {seconds:.1f} s, {page.stat().st_size / 1e6:.2f} MB"
    )
