"""What all our algorithms add to SB3's saving and loading."""

import json
import time
import warnings
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, Self
from zipfile import ZipFile

import numpy as np
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.utils import get_device

from sb3_horizon.archive.cells import Archive
from sb3_horizon.backends.modules import uncompiled
from sb3_horizon.envs.vec_envs import seed_environments
from sb3_horizon.saving import environments, generators
from sb3_horizon.saving.arguments import ARGUMENTS, check_names, constructor_arguments, read_changes
from sb3_horizon.saving.checkpoints import Checkpoints, find_checkpoint, naming_earlier_checkpoints
from sb3_horizon.saving.contents import STAMP, SavedModel, explain
from sb3_horizon.saving.files import FORMAT, Target, reading, replacing
from sb3_horizon.saving.logs import catch_up
from sb3_horizon.saving.migrations import migrate_run
from sb3_horizon.saving.trees import get_attributes, read_tree, set_attributes, write_tree


def has_finished(path: Path) -> bool:
    """Whether a saved model had spent its budget. It unpickles nothing."""
    with reading(path, "zip", "model") as archive:
        return json.loads(archive.read("data"))["_current_progress_remaining"] <= 0


class Resumable(BaseAlgorithm):
    """Saves whole or not at all, checks what it loads, and goes on from checkpoints.

    A checkpoint is a saved model with one more part, the run: all that lives outside the weights and the arguments.
    """

    family: ClassVar[str]  # classes of one family load each other's files
    _implied_arguments: ClassVar[dict[str, Any]] = {}  # what a file means by lacking one, if not its default
    # Attributes that say where the environments are. They only hold together with the environments' own state.
    _episode_attributes: ClassVar[tuple[str, ...]] = ("_last_obs", "_last_episode_starts", "_last_original_obs")
    _run_id: str | None = None  # tells this run's checkpoints from another's
    _checkpoints: Checkpoints | None = None  # those under way, or those that the model came from
    _archive: Archive | None = None  # the states that training episodes return to
    _missing: dict[str, str]  # why each argument that its file held could not be restored
    _during_learn: ExitStack

    @classmethod
    def resume(
        cls,
        path: str | Path,
        env: GymEnv | str,
        callback: MaybeCallback = None,
        progress_bar: bool = False,
        device: th.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Go on from a checkpoint to the end of its run's budget, and keep checkpointing as that run did.

        :param path: the checkpoint, or its folder
        :param env: an environment like the run's, wrappers included, or its id
        :param callback: any other callbacks
        :param progress_bar: whether to show one
        :param device: the device to go on with
        :param custom_objects: as for ``load``
        :param kwargs: arguments of the constructor to change, as for ``load``. Another ``seed`` starts other episodes.
        """
        path = find_checkpoint(path)
        with naming_earlier_checkpoints(path):
            saved = cls._check_file(path)
            arguments = {name: value for name, value in kwargs.items() if name != "print_system_info"}
            changes = read_changes(cls, saved.data, custom_objects, arguments)
            check_names(
                cls,
                changes,
                constructor_arguments(cls) | (saved.data.keys() - {"num_timesteps", *cls._episode_attributes}),
            )
            if changes.get("n_episodes", budget := saved.data.get("n_episodes")) != budget:
                raise ValueError("n_episodes is the run's budget, which stays. Add to it afterwards with learn().")
            model = cls.load(path, maybe_make_env(env, verbose=0), device, custom_objects, **kwargs)
            model.restore_run(path)
        if model.seed not in (None, saved.data.get("seed")):
            model.set_random_seed(model.seed)
            model._last_obs = None
        return model.finish(callback, progress_bar=progress_bar)

    def restore_run(self, path: str | Path) -> None:
        """After ``load`` from a checkpoint, bring back the rest: replay, statistics, generators and environments."""
        path = find_checkpoint(path)
        with reading(path, "zip", "checkpoint") as archive:
            header, run = read_tree(archive, "checkpoint"), read_tree(archive, "run")
            number = json.loads(archive.read("data"))[STAMP]["format"] if run else FORMAT
        if run is None:
            raise ValueError(f"{path} is a model without its run. Use load(), or a file written by Checkpoints.")
        if "symmetries" in getattr(self, "_missing", {}):  # replay holds a recurrent state for each
            self._check_nothing_missing()
        self._set_run_state(migrate_run(run, number))
        self._run_id = header["run_id"]
        if self.tensorboard_log and run["log_folder"] and Path(run["log_folder"]).parent == Path(self.tensorboard_log):
            # SB3 would go on in the newest folder there, which may be another run's.
            self.set_logger(configure(run["log_folder"], ["tensorboard"] + ["stdout"] * bool(self.verbose)))
        self._checkpoints = Checkpoints(path.parent, **header["settings"])

    def finish(self, callback: MaybeCallback = None, **kwargs: Any) -> Self:
        """Train for what is left of the last ``learn``'s budget, with its schedules. ``kwargs`` go to ``learn``."""
        if self.is_finished:
            return self
        callbacks = callback if isinstance(callback, list) else [] if callback is None else [callback]
        callbacks = [each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in callbacks]
        if self._checkpoints is not None and not any(isinstance(each, Checkpoints) for each in callbacks):
            callbacks.append(self._checkpoints)
        for each in callbacks:
            catch_up(each, self.num_timesteps, self.n_envs)
        return self.learn(**self._budget_left(), callback=callbacks, reset_num_timesteps=False, **kwargs)

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        self._check_nothing_missing()
        return super().learn(*args, **kwargs)  # type: ignore[safe-super]

    def _check_nothing_missing(self) -> None:
        if getattr(self, "_missing", None):
            raise ValueError(f"The model plays, but it cannot train as it is. {explain(self._missing)}")

    @property
    def is_finished(self) -> bool:
        """Whether the last ``learn`` spent its budget."""
        return self._current_progress_remaining <= 0 or self._total_timesteps == 0

    def save(self, path: Target, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None) -> None:
        setattr(self, STAMP, {"format": FORMAT, "family": self.family})
        with replacing(path, "zip") as file:
            super().save(file, exclude, include)

    @classmethod
    def load(
        cls,
        path: Target,
        env: GymEnv | None = None,
        device: th.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """As in SB3, but each of ``kwargs`` and ``custom_objects`` takes effect or is refused.

        Code that another version of Python pickled is never run. A model that lacks some for that reason still plays,
        if its network can be built. To train it, pass the argument again.
        """
        saved = cls._check_file(path)
        changes = read_changes(cls, saved.data, custom_objects, kwargs)
        if env is not None and changes.get("n_envs", n_envs := getattr(env, "num_envs", 1)) != n_envs:
            raise ValueError(f"n_envs follows the environment, which has {n_envs}. Leave it out.")
        if "policy_kwargs" in kwargs:
            saved.check_policy_kwargs(changes["policy_kwargs"])
        attributes = cls._implied_arguments | saved.attributes(changes)
        if saved.missing:
            warnings.warn(f"{path} was loaded in part. {explain(saved.missing)}", stacklevel=2)
        if missing := {name: why for name, why in saved.missing.items() if name in constructor_arguments(cls)}:
            attributes["_missing"] = missing

        # Weights are read on the CPU, and then moved: older files hold counts in float64, which Apple's GPUs lack.
        attributes["device"] = get_device(device)
        file = saved.without_pickles(attributes)
        try:
            model = super().load(file, env, "cpu", attributes, print_system_info, force_reset)
        except RuntimeError as error:
            changed = [ARGUMENTS.get(name, name) for name in changes if saved.differs(name, changes[name])]
            if not changed or "loading state_dict" not in str(error):
                raise
            raise ValueError(f"The saved weights do not fit the network with this {' or '.join(changed)}.") from error
        model._apply_over_saved_state(changes)
        return model

    def _apply_over_saved_state(self, changes: dict[str, Any]) -> None:
        """Some arguments live on in objects that the file has just replaced."""
        if "_stats_window_size" in changes and self.ep_info_buffer is not None:
            self.ep_info_buffer = deque(self.ep_info_buffer, self._stats_window_size)
            self.ep_success_buffer = deque(self.ep_success_buffer or (), self._stats_window_size)
        if "policy_kwargs" in changes:
            for group in self.policy.optimizer.param_groups:
                if not self.policy.optimizer.defaults.keys() <= group.keys():
                    raise ValueError("The saved optimiser is of another class than that of policy_kwargs.")
                group.update(self.policy_kwargs.get("optimizer_kwargs") or {})

    def set_parameters(self, load_path_or_dict: Any, *args: Any, **kwargs: Any) -> None:
        if not isinstance(load_path_or_dict, dict):
            self._check_file(load_path_or_dict)
        policy = self.policy
        self.policy = uncompiled(policy)  # SB3 saves a compiled policy's weights under plain names
        try:
            super().set_parameters(load_path_or_dict, *args, **kwargs)
        finally:
            self.policy = policy

    @classmethod
    def _check_file(cls, path: Target) -> SavedModel:
        """Read a file, or refuse one that this class cannot load."""
        saved = SavedModel(path)
        if saved.family != cls.family:
            raise ValueError(f"{path} holds a model of the {saved.family} family, which {cls.__name__} is not in.")
        return saved

    def _write_checkpoint(self, file: Any, settings: dict[str, Any]) -> None:
        if not all(weight.isfinite().all() for weight in self.policy.parameters()):
            raise ValueError("The weights are not finite, so the last checkpoint was kept. Lower the learning rate.")
        run = self._run_state()
        self.save(file)
        with ZipFile(file, "a") as archive:
            header = {"run_id": self._run_id, "time": run["time"], "finished": self.is_finished, "settings": settings}
            write_tree(archive, "checkpoint", header)
            write_tree(archive, "run", run)

    def _run_state(self) -> dict[str, Any]:
        assert self.env is not None
        return {
            "time": time.time(),
            "log_folder": self.logger.dir if self.tensorboard_log else None,
            "n_envs": self.n_envs,
            "num_timesteps": self.num_timesteps,
            "episodes": deepcopy(get_attributes(self, self._episode_attributes)),
            "environments": environments.get_state(self.env),
            "statistics": environments.get_statistics(self._vec_normalize_env),
            "generators": generators.get_state(self.device),
            "archive": None if self._archive is None else self._archive.get_state(),
        }

    def _set_run_state(self, run: dict[str, Any]) -> None:
        assert self.env is not None
        self.num_timesteps = run["num_timesteps"]
        self._archive = Archive.from_state(run["archive"]) if run.get("archive") else None
        is_exact = run["n_envs"] == self.n_envs and environments.set_state(self.env, run["environments"])
        environments.set_statistics(self._vec_normalize_env, run["statistics"])
        generators.set_state(run["generators"], self.device)
        if is_exact:
            set_attributes(self, run["episodes"])
        else:  # the next learn starts new episodes, which should not repeat the run's first ones
            self._last_obs = None
            seed_environments(self.env, np.random.randint(2**31 - self.n_envs))

    def _budget_left(self) -> dict[str, Any]:
        return {"total_timesteps": self._total_timesteps - self.num_timesteps}

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "lr_schedule", "_checkpoints", "_during_learn", "_run_id", "_archive"]
