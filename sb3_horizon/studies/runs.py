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
from sb3_horizon.studies.logs import read_log
from sb3_horizon.studies.text import did_you_mean
from sb3_horizon.zoo.runs import read_saved


class Run:
    """What the zoo wrote for one training run of any algorithm, such as ``logs/hdqn/sb3_horizon-2048-v0_1``."""

    def __init__(self, folder: "str | Path | Run") -> None:
        self.folder: Path = folder.folder if isinstance(folder, Run) else Path(folder)
        settings = next(self.folder.glob("*/args.yml"), None)
        if settings is None:
            example = find_runs([self.folder])[-1].folder
            raise ValueError(f"{self.folder} holds runs, but is not one. Name one of them, such as {example}")
        self.settings = settings.parent
        self.arguments = read_saved(settings)
        self.algo: str = self.arguments["algo"]
        self.env_id: str = self.arguments["env"]
        self._models = {"final": self.folder / f"{self.settings.name}.zip", "best": self.folder / "best_model.zip"}

    @property
    def name(self) -> str:
        return "/".join(self.folder.resolve().parts[-2:])

    @cached_property
    def config(self) -> dict[str, Any]:
        """The zoo config that it trained with, its command's ``--env-kwargs`` included."""
        config = read_saved(self.settings / "config.yml")
        return config | {"env_kwargs": self.arguments["env_kwargs"] or config.get("env_kwargs") or {}}

    @cached_property
    def task(self) -> Task:
        return load_task(TASKS.get(self.env_id))

    @property
    def has_ended(self) -> bool:
        return self._models["final"].exists()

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
        return hashlib.sha256(self.model_path(which).read_bytes()).hexdigest()

    def evaluation_path(self, name: str | None, suffix: str) -> Path:
        if name is not None and not name.replace("-", "").replace("_", "").isalnum():
            raise ValueError(f"An evaluation's name takes letters, digits, - and _, not {name!r}")
        return self.folder / (f"evaluation{suffix}" if name is None else f"evaluation-{name}{suffix}")

    def evaluation_settings(self, name: str | None = None) -> dict[str, Any] | None:
        """How a saved evaluation was played, or None if there is none or the model has changed since."""
        path = self.evaluation_path(name, ".json")
        if not (path.exists() and self.evaluation_path(name, ".csv").exists()):
            return None
        settings = json.loads(path.read_text())
        try:
            return settings if settings["digest"] == self.model_digest(settings["model"]) else None
        except FileNotFoundError:  # results outlive a deleted model
            return settings

    def evaluation(self, name: str | None = None) -> pd.DataFrame | None:
        if self.evaluation_settings(name) is None:
            return None
        episodes = pd.read_csv(path := self.evaluation_path(name, ".csv"))
        if "return" not in episodes:
            raise ValueError(f"{path} has no column 'return'. Evaluate the run again.")
        return episodes

    def forecasts(self, name: str | None = None) -> dict[str, np.ndarray] | None:
        path = self.evaluation_path(name, ".npz")
        if not path.exists():
            return None
        with np.load(path) as arrays:
            return dict(arrays)


def find_runs(paths: Iterable["str | Path | Run"]) -> list[Run]:
    """Each of these runs, and all the runs below those that are other folders."""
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
    return [Run(folder) for folder in folders.values()]
