"""How a Mario agent does on each stage, and in the whole game. See docs/mario-results.md."""

import argparse
import csv
import sys
from typing import Any

import gymnasium as gym
import torch as th

from sb3_horizon import QLearner
from sb3_horizon.games.mario import STAGES
from sb3_horizon.studies.runs import Run

WAYS = {"fixed": {}, "random": {"noop_max": 30}, "sticky": {"noop_max": 30, "sticky": 0.25}}


def play(model: QLearner, env: gym.Env, seed: int) -> list[Any]:
    """One greedy episode: its flags, the stage that it ends in, the distance there, and the ticks of the clock."""
    (observation, first), n_flags, is_over = env.reset(seed=seed), 0, False
    while not is_over:
        observation, _, terminated, truncated, info = env.step(model.predict(observation, deterministic=True)[0])
        n_flags, is_over = n_flags + info["flag_get"], terminated or truncated
    return [n_flags, info["stage"], info["x_pos"], first["time"] - info["time"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Run)
    parser.add_argument("--stages", nargs="+", default=[*STAGES, "game"], metavar="STAGE")
    parser.add_argument("--episodes", nargs=3, type=int, default=[1, 10, 5], metavar=tuple(map(str.upper, WAYS)))
    args = parser.parse_args()
    th.set_num_threads(1)
    model, rows = QLearner.load(args.run.model_path()), csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["stage", "start", "seed", "flags", "last_stage", "distance", "ticks"])
    for stage in args.stages:
        for (way, options), n_episodes in zip(WAYS.items(), args.episodes, strict=True):
            env = gym.make(args.run.env_id, stages=stage, **options)
            rows.writerows([stage, way, seed, *play(model, env, seed)] for seed in range(n_episodes))
