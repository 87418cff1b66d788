"""Draw the success rate of the zoo's RNDPPO and PPO runs on MiniGrid, and print its last value. See docs/rnd.md."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from stable_baselines3.common.monitor import load_results

ENV = "MiniGrid-MultiRoom-N4-S5-v1"
ALGORITHMS = {"rnd_ppo": ("RNDPPO", "tab:blue"), "ppo": ("SB3's PPO", "tab:orange")}
WINDOW = 20_000  # transitions
LAST_EPISODES = 1_000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("logs", type=Path, help="the zoo's log folder")
parser.add_argument("--output", default="minigrid.png")
args = parser.parse_args()

figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
for algo, (label, colour) in ALGORITHMS.items():
    for i, run in enumerate(sorted(args.logs.glob(f"{algo}/{ENV}_*"))):
        episodes = load_results(run)
        success, steps = episodes["r"] > 0, episodes["l"].cumsum()
        curve = success.groupby(np.ceil(steps / WINDOW) * WINDOW).mean().iloc[:-1]  # the last window is a stub
        axes.plot(curve.index / 1000, curve, color=colour, label=None if i else label)
        last = success.tail(LAST_EPISODES)
        print(f"{run}: {last.mean():.1%} of the last {len(last):,} episodes succeeded, and {success.sum():,} in all")
axes.set(title=f"{ENV}, one line a seed", xlabel="Thousands of transitions", ylabel="Share of episodes that succeed")
axes.legend()
figure.savefig(args.output, dpi=110)
