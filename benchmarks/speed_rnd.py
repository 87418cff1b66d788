"""Time RNDPPO beside SB3's PPO on vector observations. They take turns, a rollout each. See docs/benchmarks.md."""

import argparse
import time

import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from table import print_table

from sb3_horizon import RNDPPO

# The environment, how many, and the arguments of both sides.
WORKLOADS = {
    "defaults": ("CartPole-v1", 1, {}),
    "batched": ("Acrobot-v1", 16, {"n_steps": 128, "batch_size": 512, "n_epochs": 4}),
    "continuous": ("Pendulum-v1", 8, {"n_steps": 256, "batch_size": 128, "policy_kwargs": {"net_arch": [256, 256]}}),
    "short": ("CartPole-v1", 8, {"n_steps": 32, "batch_size": 256, "n_epochs": 20}),
}
WARM_UP_TRANSITIONS, SLICE_TRANSITIONS, N_SLICES = 2048, 2048, 6


def race(name: str, seed: int) -> list[float]:
    """RNDPPO's transitions a second, and PPO's."""
    env, n_envs, arguments = WORKLOADS[name]
    sides = [
        algorithm("MlpPolicy", make_vec_env(env, n_envs), seed=seed, device="cpu", **arguments).learn(
            WARM_UP_TRANSITIONS
        )
        for algorithm in (RNDPPO, PPO)
    ]
    seconds = [0.0] * len(sides)
    for _ in range(N_SLICES):
        for i, model in enumerate(sides):
            start = time.perf_counter()
            model.learn(SLICE_TRANSITIONS, reset_num_timesteps=False)
            seconds[i] += time.perf_counter() - start
    return [N_SLICES * SLICE_TRANSITIONS / total for total in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    th.set_num_threads(args.threads)
    print_table(["RNDPPO", "PPO"], WORKLOADS, race, args.seeds)


if __name__ == "__main__":
    main()
