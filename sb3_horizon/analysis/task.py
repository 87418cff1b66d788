"""What is particular to an environment when it is evaluated and charted."""

import pkgutil
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.vec_env import VecEnv

from sb3_horizon.analysis.charts import Chart
from sb3_horizon.analysis.groups import Group
from sb3_horizon.analysis.measures import Measure, mean_of, share_of
from sb3_horizon.search import Rules


class Recorder:
    """Follows episodes as they are played, for the columns that a game adds to their rows."""

    def __init__(self, env: VecEnv) -> None:
        self.env = env

    def before_step(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """:param rows: the environments whose episodes count. ``actions`` are theirs."""

    def after_step(self, rows: np.ndarray, infos: list[dict[str, Any]]) -> None:
        """``infos`` are those of all environments."""

    def end_episode(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        return {"success": bool(info["is_success"])} if "is_success" in info else {}


class Task:
    """Any environment: returns and lengths. A game's subclass adds its own statistics."""

    recorder_class = Recorder
    n_envs = 16
    max_steps: int | None = 100_000  # ends an episode that never would
    idle_action: int | None = None  # one that is always safe, for environments that have played their share
    action_names: tuple[str, ...] = ()
    return_label = "Return"

    def for_evaluation(self, env_id: str, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The environment and the zoo config to evaluate on, from those of training."""
        return env_id, config

    def describe_starts(self, config: dict[str, Any]) -> str:
        return ""

    def rules(self, env: VecEnv) -> Rules:
        raise ValueError("Search needs the game's rules: pass --rules MODULE:CLASS, or leave --search-depth out.")

    def read_log(self, log: pd.DataFrame) -> pd.DataFrame:
        """Add columns to the training episodes, from what Monitor logged."""
        return log

    def trim(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """Leave out of an evaluation whatever is large, and needed by neither ``measures`` nor ``charts``."""
        return episodes

    def measures(self, episodes: pd.DataFrame) -> list[Measure]:
        name, returns = self.return_label.lower(), episodes["return"]
        found = [
            mean_of(f"Mean {name}", returns),
            Measure(f"Best {name}", returns.max()),
            mean_of("Mean length", episodes["length"]),
        ]
        return [*found, share_of("Successes", episodes["success"].eq(True))] if "success" in episodes else found

    def charts(self, groups: list[Group]) -> Iterator[Chart]:
        return iter(())


def load_task(path: str | None) -> Task:
    return Task() if path is None else pkgutil.resolve_name(path)()
