"""A zoo run's folder."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sb3_horizon.analysis.task import Task, load_task
from sb3_horizon.games import TASKS
from sb3_horizon.saving.models import has_finished
from sb3_horizon.studies.logs import read_log
from sb3_horizon.studies.text import did_you_mean
from sb3_horizon.zoo.runs import ENDED, read_arguments, read_config

USUAL_PLAY = {"model": "final", "deterministic": None, "search_depth": 0, "opponent": None}  # of an evaluation


class Run:
    """What the zoo wrote for one training run of any algorithm, such as ``logs/hdqn/sb3_horizon-2048-v0_1``."""

    def __init__(self, folder: "str | Path | Run") -> None:
        self.folder: Path = folder.folder if isinstance(folder, Run) else Path(folder)
        settings = next(self.folder.glob("*/args.yml"), None)
        if settings is None:
            example = find_runs([self.folder])[-1]
            raise ValueError(f"{self.folder} holds runs, but is not one. Name one of them, such as {example}")
        self.settings = settings.parent
        self.arguments = read_arguments(self.settings)
        self.algo: str = self.arguments["algo"]
        self.env_id: str = self.arguments["env"]
        self._models = {"final": self.folder / f"{self.settings.name}.zip", "best": self.folder / "best_model.zip"}

    @property
    def name(self) -> str:
        return "/".join(self.folder.resolve().parts[-2:])

    @cached_property
    def config(self) -> dict[str, Any]:
        """The zoo config that it trained with, its command's ``--env-kwargs`` included."""
        config = read_config(self.settings)
        return config | {"env_kwargs": self.arguments["env_kwargs"] or config.get("env_kwargs") or {}}

    @cached_property
    def task(self) -> Task:
        return load_task(TASKS.get(self.env_id))

    @property
    def has_ended(self) -> bool:
        """Whether its training came to an end by itself. The zoo also saves the model at Ctrl-C."""
        model = self._models["final"]
        return model.exists() and ((self.settings / ENDED).exists() or has_finished(model))

    def log(self) -> pd.DataFrame:
        """The training episodes so far."""
        return self.task.read_log(read_log(self.folder))

    def model_path(self, which: str = "final") -> Path:
        paths = self._models
        if which not in paths:
            raise ValueError(f"model must be 'final' or 'best', not {which!r}")
        if not paths[which].exists():
            others = [name for name, path in paths.items() if path.exists()]
            fix = f"Try --model {others[0]}." if others else "Is it still training?"
            raise FileNotFoundError(f"{self.folder} has no {which} model. {fix}")
        return paths[which]

    def model_digest(self, which: str) -> str:
        with self.model_path(which).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def evaluation_path(self, name: str | None, suffix: str) -> Path:
        if name is not None and not name.replace("-", "").replace("_", "").isalnum():
            raise ValueError(f"An evaluation's name takes letters, digits, - and _, not {name!r}")
        return self.folder / (f"evaluation{suffix}" if name is None else f"evaluation-{name}{suffix}")

    def evaluation_settings(self, name: str | None = None) -> dict[str, Any] | None:
        """How a saved evaluation was played, or None if there is none or the model has changed since."""
        path = self.evaluation_path(name, ".json")
        if not (path.exists() and self.evaluation_path(name, ".csv").exists()):
            return None
        try:
            settings = json.loads(path.read_bytes())
            return settings if settings["digest"] == self.model_digest(settings["model"]) else None
        except FileNotFoundError:  # results outlive a deleted model
            return settings
        except (ValueError, KeyError, TypeError):  # it is damaged, and vouches for nothing
            return None

    def evaluation(self, name: str | None = None) -> pd.DataFrame | None:
        if self.evaluation_settings(name) is None:
            return None
        path = self.evaluation_path(name, ".csv")
        try:
            episodes = pd.read_csv(path, index_col=False, encoding_errors="replace").dropna(how="all")
            numbers = episodes[["episode", "return", "length"]].astype(float)
            if episodes.empty or numbers.isna().any(axis=None):
                raise ValueError("Some values are missing.")
        except (ValueError, KeyError) as error:
            raise ValueError(
                f"{path} needs a number for episode, return and length in each row, with commas between them. "
                "Evaluate the run again."
            ) from error
        if "run" in episodes and episodes["run"].nunique(dropna=False) > 1:
            raise ValueError(f"{path} has rows that are not this run's episodes, such as a total. Delete them.")
        return episodes

    def forecasts(self, name: str | None = None) -> dict[str, np.ndarray] | None:
        path = self.evaluation_path(name, ".npz")
        if not path.exists():
            return None
        with np.load(path) as arrays:
            return dict(arrays)


def find_runs(paths: Iterable["str | Path | Run"]) -> list[Path]:
    """The folders of these runs, and of all the runs below those that are other folders."""
    folders: dict[Path, Path] = {}
    for path in (each.folder if isinstance(each, Run) else Path(each) for each in paths):
        if not path.is_dir():
            beside = map(str, path.parent.glob("*"))
            raise FileNotFoundError(
                f"There is no folder {path}.{did_you_mean(path, beside, 'Runs are in logs/ALGO/.')}"
            )
        found = sorted(
            {file.parents[1] for file in path.glob("**/*/args.yml")}, key=lambda run: (run.parent, len(run.name), run)
        )
        if not found:
            raise ValueError(f"{path} holds no zoo run. A run's folder is like logs/hdqn/sb3_horizon-2048-v0_1.")
        folders |= {run.resolve(): run for run in found}
    return list(folders.values())
