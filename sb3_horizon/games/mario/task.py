"""Mario's statistics and charts."""

import io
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
    """An episode is one attempt at a stage, or in the whole game several. Each has an outcome."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env.unwrapped)
        self.firsts, self.latest = list(self.env.reset_infos), list(self.env.reset_infos)  # of the attempts under way
        self.attempts: list[list[str]] = [[] for _ in self.firsts]

    def after_step(self, rows: np.ndarray, infos: list[dict[str, Any]]) -> None:
        for row in rows:
            info, before = infos[row], self.latest[row]
            is_last, died = "episode" in info, info["lives"] < before["lives"]
            if is_last or died or info["flag_get"] or info["stage"] != before["stage"]:
                end = info if is_last else before  # within the whole game, `info` is already of the next attempt
                outcome = "flag" if info["flag_get"] else "death" if died else "cut"
                ticks = self.firsts[row]["time"] - end["time"]
                self.attempts[row].append(f"{outcome} {self.firsts[row]['stage']} {end['x_pos']} {ticks}")
                self.firsts[row] = info = self.env.reset_infos[row] if is_last else info
            self.latest[row] = info

    def end_episode(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        attempts, self.attempts[row] = self.attempts[row], []
        outcome, stage, distance, ticks = attempts[-1].split()
        world, level = stage.split("-")  # a spreadsheet would read 1-1 as a date
        return {
            "world": int(world),
            "level": int(level),
            "outcome": outcome,
            "distance": int(distance),
            "ticks": int(ticks),
            "flags": sum(attempt.startswith("flag") for attempt in attempts),
            "attempts": "; ".join(attempts),
        }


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

    def trim(self, episodes: pd.DataFrame) -> pd.DataFrame:
        return episodes.drop(columns=["world", "level", "outcome", "distance", "ticks"])  # all are in `attempts`

    def measures(self, episodes: pd.DataFrame) -> list[Measure]:
        found = super().measures(episodes)
        if episodes["attempts"].str.contains(";").any():
            found.append(mean_of("Stages cleared in a game", episodes["flags"]))
        for stage, played in _attempts(episodes).groupby("stage"):
            cleared = played["outcome"] == "flag"
            found += [share_of(f"{stage}: flag", cleared), mean_of(f"{stage}: distance", played["distance"])]
            if cleared.any():
                found.append(mean_of(f"{stage}: ticks to clear", played["ticks"][cleared]))
            stretches = (played["distance"] // STRETCH * STRETCH).where(played["outcome"] == "death")
            for x in stretches.value_counts().index[:N_DEADLIEST]:
                found.append(share_of(f"{stage}: dies at x {x:.0f} to {x + STRETCH - 1:.0f}", stretches == x))
        return found

    def read_log(self, log: pd.DataFrame) -> pd.DataFrame:
        return log.assign(flag=100 * log["flag_get"].astype(str).eq("True")) if "flag_get" in log else log

    def charts(self, groups: list[Group]) -> Iterator[Chart]:
        yield from charts.curves("Flags reached", groups, "flag", "Episodes that end at a flag (%)")
        if games := evaluated(groups):
            yield _deaths(games)


def _attempts(episodes: pd.DataFrame) -> pd.DataFrame:
    lines = io.BytesIO("\n".join(episodes["attempts"]).replace("; ", "\n").encode())
    kinds = {"outcome": "category", "stage": "category", "distance": "int32", "ticks": "int32"}
    return pd.read_csv(lines, sep=" ", names=list(kinds), dtype=kinds)


def _deaths(games: dict[str, pd.DataFrame]) -> Chart:
    """A row for each stage and group, or for each stage alone where that would be too many."""
    played = {
        (stage, name): each for name, episodes in games.items() for stage, each in _attempts(episodes).groupby("stage")
    }
    rows: dict[str, list[pd.DataFrame]] = {}
    for stage, name in sorted(played):
        rows.setdefault(f"{stage}, {name}" if len(played) <= MOST_ROWS else stage, []).append(played[stage, name])
    edges = np.arange(0, max(each["distance"].max() for each in played.values()) + STRETCH + 1, STRETCH)
    shares = [
        100 * np.histogram(each["distance"][each["outcome"] == "death"], edges)[0] / len(each)
        for each in map(pd.concat, rows.values())
    ]
    figure, axes = charts.rows_figure(list(rows), "Stage")
    # A root scale keeps rare deaths visible.
    cells = axes.pcolormesh(
        edges, np.arange(len(rows) + 1) - 0.5, shares, cmap=charts.RAMP, norm=PowerNorm(0.5, 0, 100)
    )
    figure.colorbar(cells, label="Attempts (%)", ticks=[0, 25, 100], aspect=4 + len(rows))
    axes.set_xlabel("Distance along the stage (pixels)")
    return Chart(
        "Deaths along the stage", "The share of attempts in evaluation that end in a death at each place.", figure
    )
