"""Adding our algorithms, configs and the ``vec_env`` key to the zoo."""

import functools
import importlib.util
import inspect
import pkgutil
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_horizon.games import LOGGED_INFO
from sb3_horizon.q_learning.algorithms import C51, HDQN, Rainbow
from sb3_horizon.rnd.ppo import RNDPPO
from sb3_horizon.zoo.configs import default_config, find_config, read_numbers
from sb3_horizon.zoo.resuming import plan_resuming, register_resuming
from sb3_horizon.zoo.runs import read_saved

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {"c51": C51, "rainbow": Rainbow, "hdqn": HDQN, "rnd_ppo": RNDPPO}


def register() -> None:
    """Make the zoo know our algorithms. Importing ``rl_zoo3`` calls this by itself, and a second call is harmless."""
    from rl_zoo3.exp_manager import ExperimentManager
    from rl_zoo3.utils import ALGOS

    from sb3_horizon.zoo.tuning import register_tuning

    if ALGOS.get("hdqn") is HDQN:
        return
    _supply_configs(ExperimentManager)
    _read_environment_keys(ExperimentManager)
    register_resuming(ExperimentManager)
    register_tuning()
    ALGOS.update(ALGORITHMS)
    if importlib.util.find_spec("gymnasium_2048"):
        importlib.import_module("gymnasium_2048")  # registers its environment


def _supply_configs(manager_class: Any) -> None:
    initialise, read = manager_class.__init__, manager_class.read_hyperparameters

    @functools.wraps(initialise)
    def with_our_configs(*args: Any, **kwargs: Any) -> None:
        call = inspect.signature(initialise).bind(*args, **kwargs)
        if config := call.arguments.get("config"):
            call.arguments["config"] = find_config(config)
        elif call.arguments["algo"] in ALGORITHMS:
            call.arguments["config"] = str(default_config(call.arguments["algo"]))
        settings = plan_resuming(call.arguments) if call.arguments["algo"] in ALGORITHMS else None
        initialise(*call.args, **call.kwargs)
        manager = call.args[0]
        manager.resumes_in_place = settings is not None
        if settings:
            manager.save_path, manager.params_path = str(settings.parent), str(settings)
            manager._save_config = lambda _: print(f"Log path: {manager.save_path}")

    @functools.wraps(read)
    def with_numbers(manager: Any) -> Any:
        if manager.resumes_in_place:
            config = read_saved(Path(manager.params_path) / "config.yml") | (manager.custom_hyperparams or {})
            return read_numbers(config), config
        return tuple(map(read_numbers, read(manager))) if manager.algo in ALGORITHMS else read(manager)

    manager_class.__init__, manager_class.read_hyperparameters = with_our_configs, with_numbers


def _read_environment_keys(manager_class: Any) -> None:
    preprocess = manager_class._preprocess_hyperparams

    @functools.wraps(preprocess)
    def with_environment_keys(manager: Any, hyperparams: dict[str, Any]) -> Any:
        name = hyperparams.pop("vec_env", None)
        if name and manager.vec_env_class is DummyVecEnv:  # --vec-env subproc wins
            manager.vec_env_class = pkgutil.resolve_name(name)
        if manager.algo in ALGORITHMS and manager._eval_env_kwargs_args is None:
            # The zoo gives a config's env_kwargs to training alone, and so would evaluate on another task.
            manager.eval_env_kwargs = hyperparams.get("env_kwargs", manager.eval_env_kwargs)
        result = preprocess(manager, hyperparams)
        if keys := LOGGED_INFO.get(manager.env_name.gym_id):  # for reports
            listed = manager.monitor_kwargs.get("info_keywords", ())
            manager.monitor_kwargs = manager.monitor_kwargs | {"info_keywords": tuple(dict.fromkeys((*listed, *keys)))}
        return result

    manager_class._preprocess_hyperparams = with_environment_keys
