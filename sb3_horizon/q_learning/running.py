"""Choosing how a run's steps are run, from its arguments alone. So a resumed run chooses as it did before."""

import threading
from typing import Any

from stable_baselines3.common.type_aliases import TrainFrequencyUnit

from sb3_horizon.backends.compiler import has_compiler
from sb3_horizon.backends.steps import Backend

# Compiling takes about 30 seconds. It saves about a millisecond an update, and as much again for each of this many
# products of a weight with a trained step.
MIN_UPDATES_TO_COMPILE = 30_000
PRODUCTS_PER_UPDATE = 2e7
ASSUMED_EPISODE_LENGTH = 200


def choose_backend(model: Any) -> Backend:
    captures = model.cuda_graphs and model.device.type == "cuda"
    if model.torch_compile != "auto":
        return Backend(model.torch_compile, captures)
    is_alone = threading.current_thread() is threading.main_thread()  # and no trial among several in one process
    compiles = model.device.type == "cpu" and is_alone and _is_long(model) and has_compiler()
    return Backend(compiles, captures, traces_users_code=captures)


def transitions_per_round(model: Any) -> int:
    """Those that are collected between two rounds of updates."""
    frequency, unit = model.train_freq
    return frequency * (model.n_envs if unit == TrainFrequencyUnit.STEP else ASSUMED_EPISODE_LENGTH)


def _is_long(model: Any) -> bool:
    n_transitions, per_round = model._total_timesteps, transitions_per_round(model)
    if model._total_episodes:
        n_transitions = min(n_transitions, ASSUMED_EPISODE_LENGTH * model._total_episodes)
    n_rounds = (n_transitions - model.learning_starts) / per_round
    n_updates = n_rounds * (per_round if model.gradient_steps < 0 else model.gradient_steps)
    n_products = model.batch_size * sum(weight.numel() for weight in model.q_net.parameters())
    return n_updates * (1 + n_products / PRODUCTS_PER_UPDATE) >= MIN_UPDATES_TO_COMPILE
