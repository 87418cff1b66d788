"""Letting a resumed run's callbacks go on from where they were."""

from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, EvalCallback


def catch_up(callback: BaseCallback, num_timesteps: int, n_envs: int) -> None:
    """Give a new callback the count of the steps so far, and an ``EvalCallback`` the evaluations in its file."""
    if callback.n_calls:
        return
    callback.n_calls = num_timesteps // n_envs
    for child in callback.callbacks if isinstance(callback, CallbackList) else []:
        catch_up(child, num_timesteps, n_envs)
    if isinstance(callback, EvalCallback) and (path := Path(f"{callback.log_path}.npz")).exists():
        with np.load(path) as saved:
            kept = saved["timesteps"] <= num_timesteps
            callback.best_mean_reward = saved["results"].mean(axis=1).max()  # that of the best model's file
            callback.evaluations_timesteps = saved["timesteps"][kept].tolist()
            callback.evaluations_results = saved["results"][kept].tolist()
            callback.evaluations_length = saved["ep_lengths"][kept].tolist()
            callback.evaluations_successes = saved["successes"][kept].tolist() if "successes" in saved else []
