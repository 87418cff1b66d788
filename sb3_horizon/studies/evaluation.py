"""Playing many episodes with a run's model."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from sb3_horizon.analysis.measures import Measure
from sb3_horizon.analysis.task import Task
from sb3_horizon.checks import check_number
from sb3_horizon.envs.vec_envs import has_attr
from sb3_horizon.replay.observations import get_rows
from sb3_horizon.saving.files import replacing
from sb3_horizon.search import Rules
from sb3_horizon.studies.forecasts import Forecasts
from sb3_horizon.studies.players import Player, State
from sb3_horizon.studies.runs import Run
from sb3_horizon.studies.text import spreadsheet_text, write_csv

SEED = 0
MOST_EPISODES, MOST_ENVS = 10_000_000, 10_000


@dataclass(frozen=True)
class Evaluation:
    """:param episodes: a row for each, as in the CSV file at ``path``
    :param starts: how episodes differ, for a game that is deterministic
    """

    episodes: pd.DataFrame
    measures: list[Measure]
    path: Path
    starts: str


def evaluate(
    run: str | Path | Run,
    episodes: int = 100,
    *,
    seed: int = SEED,
    model: str = "final",
    env_kwargs: dict[str, Any] | None = None,
    deterministic: bool | None = None,
    n_envs: int | None = None,
    name: str | None = None,
    search_depth: int = 0,
    rules: Rules | str | None = None,
    opponent: Any = None,
    dataset: str | None = None,
    device: str = "auto",
    progress_bar: bool = False,
) -> Evaluation:
    """Play episodes, and write a row for each to ``evaluation.csv`` in the run's folder.

    :param run: a zoo run's folder
    :param episodes: how many
    :param seed: that of the environments, and of play that is not greedy
    :param model: ``"final"``, or ``"best"`` for the best in the zoo's evaluations during training
    :param env_kwargs: changes to the environment's arguments
    :param deterministic: whether to play greedily. By default it does except on Atari and MiniGrid, as the zoo does.
    :param n_envs: the environments to play at once. Results depend on it as they do on the seed.
    :param name: writes ``evaluation-NAME.csv`` instead
    :param search_depth: the moves to look ahead
    :param rules: the game's, or their import path. Those of 2048 are known.
    :param opponent: in a game of two, ``"random"``, which is the default, another run's folder, a model or a function
    :param dataset: the id of a Minari dataset to write the episodes to
    :param device: that of the model
    :param progress_bar: whether to show one
    """
    run = Run(run)
    path = run.evaluation_path(name, ".csv")
    episodes = check_number("episodes", episodes, 1, MOST_EPISODES, is_count=True)
    n_envs = min(check_number("n_envs", n_envs or run.task.n_envs, 1, MOST_ENVS, is_count=True), episodes)
    digest = run.model_digest(model)
    player = Player(
        run,
        model,
        n_envs,
        check_number("seed", seed, 0, 2**31, is_count=True),
        env_kwargs,
        deterministic,
        device,
        search_depth,
        rules,
        opponent,
    )
    forecasts = Forecasts(player) if player.is_distributional and not has_attr(player.env, "opponent") else None
    with closing(player.env):
        writer = None if dataset is None else _dataset_writer(dataset, player)
        playing = play(player, run.task, episodes, forecasts, writer)
        rows = list(track(playing, "Episodes", episodes, console=Console(stderr=True), disable=not progress_bar))
    if writer:
        writer.write(f"{run.name} on {run.env_id}")
    table = pd.DataFrame(rows).sort_values("episode", ignore_index=True)
    table.insert(0, "run", spreadsheet_text(run.name))

    settings_path, forecasts_path = run.evaluation_path(name, ".json"), run.evaluation_path(name, ".npz")
    settings_path.unlink(missing_ok=True)  # written last, so that it vouches for the others
    forecasts_path.unlink(missing_ok=True)
    write_csv(table, path)
    if forecasts:
        arrays = forecasts.result()
        np.savez_compressed(forecasts_path, predicted=arrays["predicted"], real=arrays["real"])
    settings = {"episodes": episodes, "seed": seed, "model": model, "env_kwargs": env_kwargs or {}, "n_envs": n_envs}
    settings |= {"search_depth": search_depth, "is_greedy": player.deterministic}
    if opponent not in (None, "random"):
        settings["opponent"] = opponent
    with replacing(settings_path, "json") as file:
        file.write(json.dumps(settings | {"deterministic": deterministic, "digest": digest}, default=str).encode())
    return Evaluation(table, run.task.measures(table), path, run.task.describe_starts(player.config))


def _dataset_writer(dataset: str, player: Player) -> Any:
    from sb3_horizon.studies.datasets import DatasetWriter

    if has_attr(player.env, "opponent"):
        raise ValueError("A dataset would hold only one side's moves of a game of two. Leave --dataset out.")
    return DatasetWriter(dataset, player.env)


def play(
    player: Player, task: Task, n_episodes: int, forecasts: Forecasts | None, writer: Any = None
) -> Iterator[dict[str, Any]]:
    """Each environment plays a fixed share, since keeping the first episodes to end would favour short ones."""
    env, n_envs = player.env, player.env.num_envs
    observations, state, starts = env.reset(), None, np.ones(n_envs, bool)
    recorder = task.recorder_class(env)
    numbers = np.arange(n_envs)  # of the episodes under way
    lengths = np.zeros(n_envs, int)
    while len(rows := np.flatnonzero(numbers < n_episodes)):
        actions, next_state = _act(player, task, rows, observations, state, starts)
        recorder.before_step(rows, actions[rows])
        if forecasts:
            forecasts.before_step(rows, observations, state, actions)
        if writer:
            writer.before_step(rows, observations, actions)
        observations, rewards, starts, infos = env.step(actions)
        if writer:
            writer.after_step(rewards, starts, infos)
        state = next_state and tuple(part * ~starts[:, None] for part in next_state)
        recorder.after_step(rows, infos)
        if forecasts:
            forecasts.after_step(rewards, starts, infos)
        lengths += 1
        for row in rows[starts[rows]]:
            # Monitor sits inside the wrappers, so it has the game's own score, and knows a lost life from the end.
            if ended := infos[row].get("episode"):
                columns = {"episode": numbers[row], "return": float(ended["r"]), "length": int(ended["l"])}
                yield columns | recorder.end_episode(row, infos[row])
                numbers[row], lengths[row] = numbers[row] + n_envs, 0
        if task.max_steps and lengths[rows].max() >= task.max_steps:
            raise ValueError(
                f"An episode has not ended after {task.max_steps:,} steps. "
                "Give it a limit: --env-kwarg max_episode_steps=N"
            )


def _act(
    player: Player, task: Task, rows: np.ndarray, observations: Any, state: State, starts: np.ndarray
) -> tuple[np.ndarray, State]:
    """Actions for all environments. Where a task allows it, the model only sees those that still count."""
    if task.idle_action is None or len(rows) == len(starts):
        return player.predict(observations, state, starts)
    chosen, own_state = player.predict(
        get_rows(observations, rows), state and tuple(part[:, rows] for part in state), starts[rows]
    )
    actions, next_state = np.full(len(starts), task.idle_action), state and tuple(np.zeros_like(part) for part in state)
    actions[rows] = chosen
    for part, own in zip(next_state or (), own_state or (), strict=True):
        part[:, rows] = own
    return actions, next_state
