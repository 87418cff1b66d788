"""Score the final models of zoo runs over greedy games of gymnasium-2048. See docs/2048.md."""

import argparse
from pathlib import Path

import numpy as np
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

N_ENVS = 50
FIRST_SEED = 10_000  # apart from the seeds of training

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", type=Path, help="folders such as logs/hdqn/sb3_horizon-2048-v0_1")
parser.add_argument("--games", type=int, default=1000)
args = parser.parse_args()

print("| Run | Transitions | Mean score | Standard error | Median | Best |\n| --- | --- | --- | --- | --- | --- |")
for run in args.runs:
    model = ALGOS[run.resolve().parent.name].load(run / f"{run.name.rpartition('_')[0]}.zip", buffer_size=1)
    games = make_vec_env("gymnasium_2048/TwentyFortyEight-v0", N_ENVS, seed=FIRST_SEED)
    scores, _ = evaluate_policy(model, games, args.games, return_episode_rewards=True)
    error = np.std(scores, ddof=1) / len(scores) ** 0.5
    figures = model.num_timesteps, np.mean(scores), error, np.median(scores), max(scores)
    print("|", run, "|", " | ".join(f"{figure:,.0f}" for figure in figures), "|", flush=True)
