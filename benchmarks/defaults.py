"""Train each class with no config at all on small tasks, and score it. Arguments replace the tasks.

See docs/choosing.md.
"""

import sys

import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from table import print_row

from sb3_horizon import C51, HDQN, RNDPPO, Rainbow

TASKS = sys.argv[1:] or ["CartPole-v1", "Acrobot-v1"]
SEEDS = (1, 2, 3)
N_STEPS, N_EPISODES, N_EVALUATION_ENVS, EVALUATION_SEED = 50_000, 100, 25, 1000


def score(algorithm: type, task: str, seed: int) -> float:
    model = algorithm("MlpPolicy", task, seed=seed).learn(N_STEPS)
    return evaluate_policy(model, make_vec_env(task, N_EVALUATION_ENVS, seed=EVALUATION_SEED), N_EPISODES)[0]


if __name__ == "__main__":
    th.set_num_threads(1)
    print_row("Class", *TASKS)
    print_row(*["---"] * (1 + len(TASKS)))
    for algorithm in (Rainbow, C51, HDQN, RNDPPO):
        cells = (", ".join(f"{score(algorithm, task, seed):.3g}" for seed in SEEDS) for task in TASKS)
        print_row(algorithm.__name__, *cells)
