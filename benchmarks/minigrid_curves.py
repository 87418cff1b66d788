"""Draw the success rate of the zoo's RNDPPO and PPO runs on MiniGrid, and print its last value. See docs/rnd.md."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from stable_baselines3.common.monitor import load_results

ALGORITHMS = {"rnd_ppo": ("RNDPPO", "tab:blue"), "ppo": ("SB3's PPO", "tab:orange")}
WINDOW = 20_000  # transitions
LAST_EPISODES = 500

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("logs", type=Path, help="the zoo's log folder")
parser.add_argument("--output", default="minigrid.png")
args = parser.parse_args()

mazes = sorted({run.name.rpartition("_")[0] for run in args.logs.glob("*/MiniGrid-*")})
figure, panels = plt.subplots(
    1, len(mazes), figsize=(2.8 * len(mazes), 3), sharey=True, squeeze=False, layout="constrained"
)
for maze, axes in zip(mazes, panels[0], strict=True):
    for algo, (label, colour) in ALGORITHMS.items():
        for i, run in enumerate(sorted(args.logs.glob(f"{algo}/{maze}_*"))):
            episodes = load_results(run)
            success, steps = episodes["r"] > 0, episodes["l"].cumsum()
            curve = success.groupby(np.ceil(steps / WINDOW) * WINDOW).mean().iloc[:-1]  # the last window is a stub
            axes.plot(curve.index / 1000, curve, color=colour, label=None if i else label)
            print(f"{run}: {success.tail(LAST_EPISODES).mean():.1%} of the last {LAST_EPISODES} episodes succeeded")
    axes.set(title=maze.removeprefix("MiniGrid-"), xlabel="Thousands of transitions")
panels[0, 0].set_ylabel("Share of episodes that succeed")
panels[0, -1].legend()
figure.savefig(args.output, dpi=110)
