"""Making the zoo's ``enjoy`` and ``record_video`` play a run as it was trained, and show the game's own score."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import rl_zoo3
import yaml
from rl_zoo3 import utils
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_horizon.envs.masks import keep_stacked_masks
from sb3_horizon.envs.vec_masks import VecActionMasks
from sb3_horizon.games import TASKS
from sb3_horizon.saving.files import reading
from sb3_horizon.zoo.configs import ALGORITHMS, as_list
from sb3_horizon.zoo.episodes import complete_wrappers
from sb3_horizon.zoo.runs import import_packages, read_arguments, read_config


class MonitorReturn(VecEnvWrapper):
    """Pays an episode's unshaped return at its end. ``enjoy`` adds up what it is paid, and prints that as the score."""

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, _, dones, infos = self.venv.step_wait()
        return observations, np.array([info.get("episode", {}).get("r", 0.0) for info in infos]), dones, infos


def register_playing() -> None:
    for patch in (get_model_path, get_saved_hyperparams, create_test_env):
        original = getattr(utils, patch.__name__)
        for module in (rl_zoo3, utils):
            setattr(module, patch.__name__, functools.wraps(original)(functools.partial(patch, original)))


def get_model_path(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Both scripts call this first, and ``record_video`` has no ``--gym-packages``."""
    result = *_, folder = original(*args, **kwargs)
    for arguments in Path(folder).glob("*/args.yml"):
        import_packages(arguments.parent)
    return result


def get_saved_hyperparams(original: Callable[..., Any], stats_path: str, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(stats_path, *args, **kwargs)
    except yaml.constructor.ConstructorError:  # a Python config's own class
        config = {"normalize": False} | read_config(Path(stats_path))
        return config | {"normalize_kwargs": config["normalize"]}, stats_path


def create_test_env(original: Callable[..., VecEnv], *args: Any, **kwargs: Any) -> VecEnv:
    call = inspect.signature(original).bind(*args, **kwargs)
    given = call.arguments
    config, settings = dict(given.get("hyperparams") or {}), Path(given.get("stats_path") or "")
    given["env_kwargs"] = (config.get("env_kwargs") or {}) | (given.get("env_kwargs") or {})
    is_ours = (settings / "args.yml").exists() and read_arguments(settings)["algo"] in ALGORITHMS
    may_be_shaped = config.get("env_wrapper") or config.get("vec_env_wrapper")
    given["hyperparams"] = config | {
        "env_wrapper": [*as_list(config.get("env_wrapper")), {_AsTrained: {"is_ours": is_ours}}]
    }
    env = original(*call.args, **call.kwargs)
    if is_ours:
        keep_stacked_masks(env)
    if may_be_shaped and (is_ours or given["env_id"] in TASKS):
        env = MonitorReturn(env)
    return VecActionMasks(env) if is_ours and _needs_masks(settings.parent) else env


class _AsTrained:
    """What training adds to a config's wrappers. The zoo takes a class there, but no function."""

    def __new__(cls, env: gym.Env, is_ours: bool) -> Any:
        return complete_wrappers(None, is_ours, env)


def _needs_masks(run: Path) -> bool:
    """The scripts build the environment before they load the model. All models of a run agree in this."""
    for path in run.glob("*.zip"):
        with contextlib.suppress(ValueError, KeyError), reading(path, "zip", "model") as archive:
            return json.loads(archive.read("data")).get("_needs_masks", False)
    return False
