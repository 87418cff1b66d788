"""Making ``--trained-agent`` go on with an unfinished run, and giving ``Checkpoints`` the run's folder."""

import functools
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import EvalCallback

from sb3_horizon.saving.checkpoints import Checkpoints, read_header
from sb3_horizon.saving.files import replacing
from sb3_horizon.saving.models import Resumable
from sb3_horizon.zoo.runs import read_saved

# What a resumed run keeps of its first command: the manager's names for them, and the command's.
KEPT_ARGUMENTS = {
    "env_kwargs": "env_kwargs",
    "eval_env_kwargs": "eval_env_kwargs",
    "eval_freq": "eval_freq",
    "n_eval_envs": "n_eval_envs",
    "n_eval_episodes": "eval_episodes",
    "n_timesteps": "n_timesteps",
    "seed": "seed",
}


def find_run_to_resume(arguments: dict[str, Any]) -> Path | None:
    """The folder of the zoo run that ``trained_agent`` is an unfinished checkpoint of."""
    agent = Path(arguments.get("trained_agent") or "")
    settings = agent.parent / arguments["env_id"].replace("/", "-")
    if not agent.is_file() or not (settings / "args.yml").exists():
        return None
    header = read_header(agent)
    is_complete = header and header["finished"] and (agent.parent / f"{settings.name}.zip").exists()
    return settings if header and not is_complete else None


def kept_arguments(settings: Path) -> dict[str, Any]:
    first_command = read_saved(settings / "args.yml")
    return {name: first_command[option] for name, option in KEPT_ARGUMENTS.items()}


def register_resuming(manager_class: Any) -> None:
    create_callbacks, load, learn = (
        manager_class.create_callbacks,
        manager_class._load_pretrained_agent,
        manager_class.learn,
    )

    @functools.wraps(create_callbacks)
    def create_callbacks_in_run_folder(manager: Any) -> None:
        for callback in manager.callbacks:
            if isinstance(callback, Checkpoints) and callback.folder is None:
                callback.folder = manager.save_path
        if manager.resumes_in_place:
            _set_logs_aside(Path(manager.save_path), read_header(manager.trained_agent)["time"])  # type: ignore[index]
        create_callbacks(manager)

    @functools.wraps(load)
    def load_with_run(manager: Any, *args: Any, **kwargs: Any) -> Any:
        model = load(manager, *args, **kwargs)
        if isinstance(model, Resumable) and read_header(manager.trained_agent):
            model.restore_run(manager.trained_agent)
            if model.is_finished:
                model.set_random_seed(manager.seed)
        return model

    @functools.wraps(learn)
    def learn_the_rest(manager: Any, model: Any) -> None:
        is_unfinished = manager.continue_training and isinstance(model, Resumable) and not model.is_finished
        if not (is_unfinished or manager.resumes_in_place):
            return learn(manager, model)
        for callback in manager.callbacks:
            callback.n_calls = model.num_timesteps // model.n_envs
            if isinstance(callback, EvalCallback) and manager.resumes_in_place:
                _restore_evaluations(callback, model.num_timesteps)

        def go_on(n_timesteps: int, **kwargs: Any) -> None:
            print(f"Going on with the unfinished run from step {model.num_timesteps:,}")
            if model._checkpoints is not None or n_timesteps == model._total_timesteps:
                model.finish(**kwargs)
            else:
                model.learn(n_timesteps, reset_num_timesteps=False, **kwargs)

        return learn(manager, SimpleNamespace(learn=go_on, env=model.env))

    manager_class.create_callbacks = create_callbacks_in_run_folder
    manager_class._load_pretrained_agent = load_with_run
    manager_class.learn = learn_the_rest


def _set_logs_aside(folder: Path, checkpoint_time: float) -> None:
    """Move Monitor's files out of the new ones' way, without the episodes that are about to be played again."""
    for path in [path for path in folder.glob("*.monitor.csv") if path.name.count(".") == 2]:
        lines = [line for line in path.read_bytes().splitlines(keepends=True) if line.endswith(b"\n")]
        if episodes := lines[2:]:
            start = json.loads(lines[0][1:])["t_start"]
            kept = [line for line in episodes if start + float(line.split(b",")[2]) <= checkpoint_time]
            with replacing(path.with_name(path.name.replace(".", f".{start * 1000:.0f}.", 1)), "csv") as file:
                file.writelines(lines[:2] + kept)
        path.unlink()


def _restore_evaluations(callback: EvalCallback, num_timesteps: int) -> None:
    path = Path(f"{callback.log_path}.npz")
    if path.exists():
        with np.load(path) as saved:
            kept = saved["timesteps"] <= num_timesteps
            callback.best_mean_reward = saved["results"].mean(axis=1).max()  # that of the best model's file
            callback.evaluations_timesteps = saved["timesteps"][kept].tolist()
            callback.evaluations_results = saved["results"][kept].tolist()
            callback.evaluations_length = saved["ep_lengths"][kept].tolist()
            callback.evaluations_successes = saved["successes"][kept].tolist() if "successes" in saved else []
