"""Adding our algorithms, configs and the keys ``vec_env`` and ``max_evaluations`` to the zoo."""

import functools
import importlib.util
import inspect
import math
import pkgutil
import shutil
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_horizon.checks import check_number
from sb3_horizon.games import LOGGED_INFO
from sb3_horizon.zoo.atari import emulator_arguments
from sb3_horizon.zoo.configs import ALGORITHMS, default_config, find_config, read_numbers
from sb3_horizon.zoo.episodes import complete_wrappers
from sb3_horizon.zoo.resuming import CHANGEABLE_OPTIONS, plan_resuming, register_resuming
from sb3_horizon.zoo.runs import SOURCE, read_config


def register() -> None:
    """Make the zoo know our algorithms. Importing ``rl_zoo3`` calls this by itself, and a second call is harmless."""
    from rl_zoo3.exp_manager import ExperimentManager
    from rl_zoo3.utils import ALGOS

    from sb3_horizon.zoo.maskable import ZooMaskablePPO
    from sb3_horizon.zoo.playing import register_playing
    from sb3_horizon.zoo.tuning import register_tuning

    if ALGOS.get("hdqn") is ALGORITHMS["hdqn"]:
        return
    _supply_configs(ExperimentManager)
    _read_environment_keys(ExperimentManager)
    register_resuming(ExperimentManager)
    register_tuning()
    register_playing()
    ALGOS.update(ALGORITHMS, maskable_ppo=ZooMaskablePPO)
    if importlib.util.find_spec("gymnasium_2048"):
        importlib.import_module("gymnasium_2048")  # registers its environment


def _supply_configs(manager_class: Any) -> None:
    initialise, read, save = manager_class.__init__, manager_class.read_hyperparameters, manager_class._save_config

    @functools.wraps(initialise)
    def with_our_configs(*args: Any, **kwargs: Any) -> None:
        call = inspect.signature(initialise).bind(*args, **kwargs)
        if config := call.arguments.get("config"):
            call.arguments["config"] = find_config(config)
        elif call.arguments["algo"] in (*ALGORITHMS, "maskable_ppo"):
            call.arguments["config"] = str(default_config(call.arguments["algo"]))
        settings = plan_resuming(call.arguments) if call.arguments["algo"] in ALGORITHMS else None
        initialise(*call.args, **call.kwargs)
        manager = call.args[0]
        manager.resumes_in_place = settings is not None
        if settings:
            manager.save_path, manager.params_path = str(settings.parent), str(settings)

    @functools.wraps(read)
    def with_numbers(manager: Any) -> Any:
        if manager.resumes_in_place:
            config = read_config(Path(manager.params_path)) | (manager.custom_hyperparams or {})
            return read_numbers(config), config
        if manager.algo not in ALGORITHMS:
            return read(manager)
        return tuple(map(read_numbers, for_atari(manager) if manager._is_atari else read(manager)))

    def for_atari(manager: Any) -> Any:
        """The command's arguments add to the emulator's. The zoo would let them replace those that make the game."""
        given, manager.env_kwargs = manager.env_kwargs, {}
        config, saved = read(manager)
        emulator = emulator_arguments(config)
        config["env_kwargs"] = saved["env_kwargs"] = emulator | given
        if given:
            manager.args.env_kwargs = emulator | given
        if manager._eval_env_kwargs_args:
            manager.eval_env_kwargs = manager.args.eval_env_kwargs = emulator | manager.eval_env_kwargs
        return config, saved

    @functools.wraps(save)
    def with_source(manager: Any, config: dict[str, Any]) -> None:
        if manager.resumes_in_place:
            print(f"Log path: {manager.save_path}")
            return
        save(manager, config)
        if manager.config.endswith(".py"):
            shutil.copyfile(manager.config, Path(manager.params_path, SOURCE))

    manager_class.__init__, manager_class.read_hyperparameters = with_our_configs, with_numbers
    manager_class._save_config = with_source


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
        most_evaluations = hyperparams.pop("max_evaluations", None)
        arguments, wrap, *rest = preprocess(manager, hyperparams)
        if most_evaluations is not None:
            _thin_evaluations(manager, check_number("max_evaluations", most_evaluations, 1, math.inf, is_count=True))
        if keys := LOGGED_INFO.get(manager.env_name.gym_id):  # for reports
            listed = manager.monitor_kwargs.get("info_keywords", ())
            manager.monitor_kwargs = manager.monitor_kwargs | {"info_keywords": tuple(dict.fromkeys((*listed, *keys)))}
        return arguments, functools.partial(complete_wrappers, wrap, manager.algo in ALGORITHMS), *rest

    manager_class._preprocess_hyperparams = with_environment_keys


def _thin_evaluations(manager: Any, most: int) -> None:
    """Space them out, and play each one's episodes side by side, unless the command says otherwise."""
    if manager.eval_freq == CHANGEABLE_OPTIONS["eval_freq"]:
        manager.eval_freq = max(manager.eval_freq, manager.n_timesteps // most)
    if manager.n_eval_envs == CHANGEABLE_OPTIONS["n_eval_envs"]:
        manager.n_eval_envs = manager.n_eval_episodes
