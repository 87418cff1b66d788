"""Tune Rainbow with Optuna from Python, over the search space that the zoo's -optimize uses. Needs the zoo extra."""

import argparse

import optuna
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import Rainbow
from sb3_horizon.zoo.search_spaces import SEARCH_SPACES

N_ENVS = 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=10)
parser.add_argument("--steps", type=int, default=10_000, help="the transitions in a trial")
args = parser.parse_args()


def objective(trial: optuna.Trial) -> float:
    arguments = SEARCH_SPACES["rainbow"].sample(trial, N_ENVS)
    model = Rainbow("MlpPolicy", make_vec_env("CartPole-v1", N_ENVS), seed=0, **arguments).learn(args.steps)
    return evaluate_policy(model, make_vec_env("CartPole-v1", 10, seed=100), n_eval_episodes=10)[0]


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, args.trials)
print("Best arguments:", SEARCH_SPACES["rainbow"].convert(study.best_params))
print(f"Their mean return: {study.best_value:.0f}")
