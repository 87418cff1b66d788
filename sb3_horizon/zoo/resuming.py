"""Making ``--trained-agent`` go on with an unfinished run, and giving ``Checkpoints`` the run's folder."""

import functools
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from sb3_horizon.saving.checkpoints import NAME as CHECKPOINT
from sb3_horizon.saving.checkpoints import Checkpoints, read_header
from sb3_horizon.saving.files import replacing
from sb3_horizon.saving.models import Resumable, has_finished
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


def plan_resuming(arguments: dict[str, Any]) -> Path | None:
    """If ``trained_agent`` stands for a zoo run that is not complete, make the manager's arguments that run's own.

    :return: the folder of its settings
    """
    agent = Path(arguments.get("trained_agent") or "")
    settings = _settings_beside(agent, arguments["env_id"])
    if settings is None or _is_complete(settings):
        return None
    if agent == _final_model(settings) and agent.with_name(CHECKPOINT).exists():  # both were saved at Ctrl-C
        agent = agent.with_name(CHECKPOINT)
    if read_header(agent) is None:
        return None
    first_command = read_saved(settings / "args.yml")
    arguments |= {name: first_command[option] for name, option in KEPT_ARGUMENTS.items()} | {
        "trained_agent": str(agent)
    }
    print(f"Resuming {agent.parent} with its own folder, config, seed and budget. Only -params changes them.")
    return settings


def _settings_beside(agent: Path, env_id: str) -> Path | None:
    settings = agent.parent / env_id.replace("/", "-")
    return settings if agent.is_file() and (settings / "args.yml").exists() else None


def _final_model(settings: Path) -> Path:
    return settings.with_name(f"{settings.name}.zip")


def _is_complete(settings: Path) -> bool:
    return _final_model(settings).exists() and has_finished(_final_model(settings))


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
        if not (manager.continue_training and isinstance(model, Resumable)):
            return learn(manager, model)
        settings = _settings_beside(Path(manager.trained_agent), manager.env_name.gym_id)
        if settings and model._checkpoints:  # a branch from a complete run leaves that run's files alone
            model._checkpoints.folder = manager.save_path
        is_snapshot = settings and _is_complete(settings) and not model._checkpoints  # such as its best model
        if is_snapshot or (model.is_finished and not manager.resumes_in_place):
            return learn(manager, model)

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
