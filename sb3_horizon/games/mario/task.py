"""Mario's statistics and charts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from stable_baselines3.common.vec_env import VecEnv

from sb3_horizon.analysis import charts
from sb3_horizon.analysis.charts import Chart
from sb3_horizon.analysis.groups import Group, evaluated
from sb3_horizon.analysis.measures import Measure, mean_of, share_of
from sb3_horizon.analysis.task import Recorder, Task

IDLE_FRAMES = 30
STRETCH = 64  # pixels: deaths are counted together within one
N_DEADLIEST = 3
MOST_ROWS = 40


class MarioRecorder(Recorder):
    """In the whole game, an episode's stage is the one that it ends in."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env.unwrapped)
        self.first_clocks = [info["time"] for info in self.env.reset_infos]
        self.flags = [0] * env.num_envs

    def after_step(self, rows: np.ndarray, infos: list[dict[str, Any]]) -> None:
        for row in rows:
            self.flags[row] += infos[row]["flag_get"]

    def end_episode(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        world, level = info["stage"].split("-")  # a spreadsheet would read 1-1 as a date
        columns = {
            "world": int(world),
            "level": int(level),
            "flag": info["flag_get"],
            "flags": self.flags[row],
            "died": info["lives"] == 0,
            "distance": info["x_pos"],
            "clear_ticks": self.first_clocks[row] - info["time"] if info["flag_get"] and self.flags[row] == 1 else None,
        }
        self.first_clocks[row], self.flags[row] = self.env.reset_infos[row]["time"], 0
        return columns


class MarioTask(Task):
    recorder_class = MarioRecorder
    n_envs = 4
    action_names = (
        *("nothing", "right", "right A", "right B", "right A B", "A"),
        *("left", "left A", "left B", "left A B", "down", "up"),
    )

    def for_evaluation(self, env_id: str, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The game is deterministic, so without random starts every episode would be the same one."""
        options = config.get("env_kwargs", {})
        if not (options.get("noop_max") or options.get("sticky")):
            options = options | {"noop_max": IDLE_FRAMES}
        return env_id, config | {"env_kwargs": options, "vec_env": "sb3_horizon.threads.ThreadVecEnv"}

    def describe_starts(self, config: dict[str, Any]) -> str:
        idle, sticky = (config["env_kwargs"].get(name, 0) for name in ("noop_max", "sticky"))
        return f"Episodes start after up to {idle} idle frames, and buttons stick with a chance of {sticky}."

    def measures(self, episodes: pd.DataFrame) -> list[Measure]:
        found = super().measures(episodes)
        if (episodes["flags"] > episodes["flag"]).any():
            found.append(mean_of("Stages cleared in a game", episodes["flags"]))
        for stage, played in episodes.groupby(_stages(episodes)):
            found += [share_of(f"{stage}: flag", played["flag"]), mean_of(f"{stage}: distance", played["distance"])]
            if len(ticks := played["clear_ticks"].dropna()):
                found.append(mean_of(f"{stage}: ticks to clear", ticks))
            stretches = (played["distance"] // STRETCH * STRETCH).where(played["died"])
            for x in stretches.value_counts().index[:N_DEADLIEST]:
                found.append(share_of(f"{stage}: dies at x {x:.0f} to {x + STRETCH - 1:.0f}", stretches == x))
        return found

    def read_log(self, log: pd.DataFrame) -> pd.DataFrame:
        return log.assign(flag=100 * log["flag_get"].astype(str).eq("True")) if "flag_get" in log else log

    def charts(self, groups: list[Group]) -> Iterator[Chart]:
        yield from charts.curves("Flags reached", groups, "flag", "Episodes that reach the flag (%)")
        if games := evaluated(groups):
            yield _deaths(games)


def _stages(episodes: pd.DataFrame) -> pd.Series:
    return episodes["world"].astype(str) + "-" + episodes["level"].astype(str)


def _deaths(games: dict[str, pd.DataFrame]) -> Chart:
    """A row for each stage and group, or for each stage alone where that would be too many."""
    episodes = pd.concat([each.assign(group=name) for name, each in games.items()], ignore_index=True)
    names = _stages(episodes) + ", " + episodes["group"]
    rows = dict(list(episodes.groupby(names if names.nunique() <= MOST_ROWS else _stages(episodes))))
    edges = np.arange(0, episodes["distance"].max() + STRETCH + 1, STRETCH)
    shares = [100 * np.histogram(each["distance"][each["died"]], edges)[0] / len(each) for each in rows.values()]
    figure, axes = charts.rows_figure(list(rows), "Stage")
    # A root scale keeps rare deaths visible.
    cells = axes.pcolormesh(
        edges, np.arange(len(rows) + 1) - 0.5, shares, cmap=charts.RAMP, norm=PowerNorm(0.5, 0, 100)
    )
    figure.colorbar(cells, label="Episodes (%)", ticks=[0, 25, 100], aspect=4 + len(rows))
    axes.set_xlabel("Distance along the stage (pixels)")
    return Chart(
        "Deaths along the stage", "The share of evaluation episodes that end in a death at each place.", figure
    )
