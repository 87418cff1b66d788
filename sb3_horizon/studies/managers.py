"""Borrowing the zoo's own code for reading configs and building environments."""

import contextlib
import importlib
import io
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.utils import ALGOS

from sb3_horizon.studies.text import did_you_mean
from sb3_horizon.zoo import register


@contextlib.contextmanager
def quiet_manager(algo: str, env_id: str, gym_packages: Iterable[str] = (), **arguments: Any) -> Iterator[Any]:
    """An ``ExperimentManager`` whose prints go nowhere within the block. It writes no file unless it trains."""
    register()
    for package in gym_packages:
        importlib.import_module(package)
    if env_id.startswith("gymnasium_2048/"):  # which needs no naming, so its absence has to be explained
        importlib.import_module("gymnasium_2048")
    if algo not in ALGOS:
        raise ValueError(f"The zoo has no algorithm {algo!r}.{did_you_mean(algo, ALGOS)}")
    if env_id not in gym.registry:
        fix = did_you_mean(env_id, gym.registry, "Install the package that registers it, and name it in gym_packages.")
        raise ValueError(f"There is no environment {env_id!r}.{fix}")
    with contextlib.redirect_stdout(io.StringIO()):
        yield ExperimentManager(Namespace(), algo, env_id, log_folder="", verbose=0, **arguments)
