"""Play the final models of zoo runs greedily on Mario, from a fixed start and from varied ones. See docs/mario.md."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon.threads import ThreadVecEnv

N_ENVS = 4
FIRST_SEED = 10_000  # apart from the seeds of training
VARIED = {"Random start": {"noop_max": 30}, "Also sticky actions": {"noop_max": 30, "sticky": 0.25}}


def count_flags(model: BaseAlgorithm, env_id: str, n_episodes: int, **env_kwargs: float) -> int:
    flags = []
    envs = make_vec_env(env_id, min(N_ENVS, n_episodes), FIRST_SEED, env_kwargs=env_kwargs, vec_env_cls=ThreadVecEnv)
    evaluate_policy(model, envs, n_episodes, callback=lambda step, _: flags.append(step["info"]["flag_get"]))
    envs.close()
    return sum(flags)


def record(model: BaseAlgorithm, env_id: str, path: Path) -> None:
    env = gym.make(env_id, render_mode="rgb_array")
    (observation, _), state, frames, is_over = env.reset(), None, [], False
    while not is_over:
        action, state = model.predict(observation, state, deterministic=True)
        observation, _, terminated, truncated, _ = env.step(action)
        frames.append(Image.fromarray(env.render()))
        is_over = terminated or truncated
    frames[0].save(path, save_all=True, append_images=frames[2::2], duration=2000 // env.metadata["render_fps"], loop=0)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", type=Path, help="folders such as logs/rainbow/sb3_horizon-MarioTiles-v0_1")
parser.add_argument("--episodes", type=int, default=40)
parser.add_argument("--gif", type=Path, help="where to record the first run's model")
args = parser.parse_args()

print("| Run | First greedy clear | Fixed start |", " | ".join(VARIED), "|\n|" + " --- |" * (3 + len(VARIED)))
for run in args.runs:
    name = run.name.rpartition("_")[0]
    model, env_id = ALGOS[run.resolve().parent.name].load(run / f"{name}.zip"), name.replace("-", "/", 1)
    evaluations = np.load(run / "evaluations.npz")
    cleared = evaluations["timesteps"][evaluations["successes"].any(axis=1)]
    figures = [f"{cleared[0]:,}" if len(cleared) else "none", "clears" if count_flags(model, env_id, 1) else "fails"]
    figures += [f"{count_flags(model, env_id, args.episodes, **way)} of {args.episodes}" for way in VARIED.values()]
    print("|", run, "|", " | ".join(figures), "|", flush=True)
    if args.gif and run == args.runs[0]:
        record(model, env_id, args.gif)
