"""Making ``--trained-agent`` go on with an unfinished run, and giving ``Checkpoints`` the run's folder."""

import functools
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch as th

from sb3_horizon.saving.checkpoints import NAME as CHECKPOINT
from sb3_horizon.saving.checkpoints import Checkpoints, read_header
from sb3_horizon.saving.files import replacing
from sb3_horizon.saving.models import Resumable, has_finished
from sb3_horizon.zoo.monitors import read_monitor
from sb3_horizon.zoo.runs import ENDED, import_packages, read_arguments

# A resumed run keeps these options of its first command.
FIXED_OPTIONS = ("env_kwargs", "eval_env_kwargs", "eval_episodes", "n_timesteps", "seed")
# It keeps these too, unless the new command changes them from these defaults of the zoo.
CHANGEABLE_OPTIONS = {
    "device": "auto",
    "eval_freq": 25_000,
    "log_interval": -1,
    "n_eval_envs": 1,
    "progress": False,
    "save_freq": -1,
    "save_replay_buffer": False,
    "tensorboard_log": "",
    "vec_env": "dummy",
    "verbose": 1,
}
MANAGER_NAMES = {"eval_episodes": "n_eval_episodes", "progress": "show_progress", "vec_env": "vec_env_type"}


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
    arguments["trained_agent"] = str(agent)
    _keep_options(arguments, read_arguments(settings))
    arguments["save_replay_buffer"] |= agent.with_name("replay_buffer.pkl").exists()  # or it would go stale
    import_packages(settings)
    print(f"Resuming {agent.parent} with its own folder, config, seed and budget. Only -params changes them.")
    return settings


def _keep_options(arguments: dict[str, Any], first_command: dict[str, Any]) -> None:
    for option in (*FIXED_OPTIONS, *CHANGEABLE_OPTIONS):
        name, default = MANAGER_NAMES.get(option, option), CHANGEABLE_OPTIONS.get(option)
        if option in FIXED_OPTIONS or arguments.get(name, default) == default:
            arguments[name] = first_command[option]
    if first_command["num_threads"] > 0 >= getattr(arguments["args"], "num_threads", 0):
        th.set_num_threads(first_command["num_threads"])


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
    def learn_and_mark_the_end(manager: Any, model: Any) -> None:
        """The zoo saves the same files after Ctrl-C as after a callback that ends training early."""
        train = _way_to_train(manager, model)

        def to_the_end(*args: Any, **kwargs: Any) -> None:
            train(*args, **kwargs)
            Path(manager.params_path, ENDED).touch()

        learn(manager, SimpleNamespace(learn=to_the_end, env=model.env, policy=model.policy))

    manager_class.create_callbacks = create_callbacks_in_run_folder
    manager_class._load_pretrained_agent = load_with_run
    manager_class.learn = learn_and_mark_the_end


def _way_to_train(manager: Any, model: Any) -> Callable[..., object]:
    """The model's ``learn``, or for an unfinished run one that trains only the rest."""
    if not (manager.continue_training and isinstance(model, Resumable)):
        return model.learn
    settings = _settings_beside(Path(manager.trained_agent), manager.env_name.gym_id)
    if settings and model._checkpoints:  # a branch from a complete run leaves that run's files alone
        model._checkpoints.folder = manager.save_path
    is_snapshot = settings and _is_complete(settings) and not model._checkpoints  # such as its best model
    if is_snapshot or (model.is_finished and not manager.resumes_in_place):
        return model.learn

    def go_on(n_timesteps: int, **kwargs: Any) -> None:
        print(f"Going on with the unfinished run from step {model.num_timesteps:,}")
        if model._checkpoints is not None or n_timesteps == model._total_timesteps:
            model.finish(**kwargs)
        else:
            model.learn(n_timesteps, reset_num_timesteps=False, **kwargs)

    return go_on


def _set_logs_aside(folder: Path, checkpoint_time: float) -> None:
    """Move Monitor's files out of the new ones' way, without the episodes that are about to be played again."""
    for path in [path for path in folder.glob("*.monitor.csv") if path.name.count(".") == 2]:
        try:
            log = read_monitor(path)
        except ValueError as error:  # a lost log is no reason to lose the run
            print(f"{error} It is kept as {path.replace(path.with_suffix('.damaged'))}")
            continue
        if log:
            kept = [f"{row}\n" for row, time in log.rows if log.start + time <= checkpoint_time]
            with replacing(path.with_name(path.name.replace(".", f".{log.start * 1000:.0f}.", 1)), "csv") as file:
                file.write("".join((log.comment, log.heading, *kept)).encode())
        path.unlink()
