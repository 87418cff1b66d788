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


def choose_backend(model: Any, n_updates: float | None = None) -> Backend:
    """:param n_updates: those to come, if they are not the run's"""
    captures = model.cuda_graphs and model.device.type == "cuda"
    if model.torch_compile != "auto":
        return Backend(model.torch_compile, captures)
    is_alone = threading.current_thread() is threading.main_thread()  # and no trial among several in one process
    compiles = (
        model.device.type == "cpu"
        and is_alone
        and _is_long(model, n_updates or _planned_updates(model))
        and has_compiler()
    )
    return Backend(compiles, captures, traces_users_code=captures)


def transitions_per_round(model: Any) -> int:
    """Those that are collected between two rounds of updates."""
    frequency, unit = model.train_freq
    return frequency * (model.n_envs if unit == TrainFrequencyUnit.STEP else ASSUMED_EPISODE_LENGTH)


def updates_per_target(model: Any) -> int:
    """Those that ``learn`` makes between two updates of the target network."""
    return max(round(model.target_update_interval * _updates_per_transition(model)), 1)


def _updates_per_transition(model: Any) -> float:
    return 1 if model.gradient_steps < 0 else model.gradient_steps / transitions_per_round(model)


def _planned_updates(model: Any) -> float:
    n_transitions = model._total_timesteps
    if model._total_episodes:
        n_transitions = min(n_transitions, ASSUMED_EPISODE_LENGTH * model._total_episodes)
    return (n_transitions - model.learning_starts) * _updates_per_transition(model)


def _is_long(model: Any, n_updates: float) -> bool:
    n_products = model.batch_size * sum(weight.numel() for weight in model.q_net.parameters())
    return n_updates * (1 + n_products / PRODUCTS_PER_UPDATE) >= MIN_UPDATES_TO_COMPILE
