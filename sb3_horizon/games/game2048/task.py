"""2048's statistics and charts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.vec_env import VecEnv, is_vecenv_wrapped

from sb3_horizon.analysis import charts
from sb3_horizon.analysis.charts import Chart
from sb3_horizon.analysis.groups import Group, evaluated
from sb3_horizon.analysis.measures import Measure, mean_of, share_of
from sb3_horizon.analysis.task import Recorder, Task
from sb3_horizon.backends.jit import jit
from sb3_horizon.games import IDS_2048
from sb3_horizon.games.game2048.engine import MAX_EXPONENT, N_CELLS, N_EXPONENTS, SIDE
from sb3_horizon.games.game2048.rules import Rules2048
from sb3_horizon.games.game2048.survival import SurvivalReward
from sb3_horizon.games.game2048.vec_env import Game2048VecEnv

MOVES = ("up", "right", "down", "left")
# Shares of a game's turns, or means over them.
TRAITS = {"corner": "Largest tile in a corner", "occupancy": "Occupancy", "monotonicity": "Monotonicity"}
N_PAIRS = 2 * SIDE * (SIDE - 1)


@jit()
def board_traits(boards: np.ndarray) -> np.ndarray:
    """(boards, 4, 4) gives (boards, 3), in the order of ``TRAITS``.

    Monotonicity is the share of neighbouring pairs that are in order toward whichever corner gives the most.
    """
    traits = np.empty((len(boards), 3))
    for i, board in enumerate(boards):
        left = right = up = down = 0
        for line in range(SIDE):
            for j in range(SIDE - 1):
                left, right = (
                    left + (board[line, j] >= board[line, j + 1]),
                    right + (board[line, j] <= board[line, j + 1]),
                )
                up, down = up + (board[j, line] >= board[j + 1, line]), down + (board[j, line] <= board[j + 1, line])
        traits[i, 0] = max(board[0, 0], board[0, -1], board[-1, 0], board[-1, -1]) == board.max()
        traits[i, 1] = np.count_nonzero(board) / N_CELLS
        traits[i, 2] = (max(left, right) + max(up, down)) / N_PAIRS
    return traits


class Recorder2048(Recorder):
    def __init__(self, env: VecEnv) -> None:
        super().__init__(env.unwrapped)
        self.sums = np.zeros((env.num_envs, len(MOVES) + len(TRAITS)))

    def before_step(self, rows: np.ndarray, actions: np.ndarray) -> None:
        boards = self.env.boards if isinstance(self.env, Game2048VecEnv) else np.array(self.env.get_attr("board"))
        self.sums[rows, actions] += 1
        self.sums[rows, len(MOVES) :] += board_traits(boards[rows].reshape(-1, SIDE, SIDE))

    def end_episode(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        means = self.sums[row] / self.sums[row, : len(MOVES)].sum()
        self.sums[row] = 0
        tiles = [1 << int(exponent) if exponent else 0 for exponent in info["board"].flat]
        shares = dict(zip((*MOVES, *TRAITS), means.round(4), strict=True))
        return {"largest_tile": max(tiles), **shares, "board": " ".join(map(str, tiles))}


class Task2048(Task):
    recorder_class = Recorder2048
    n_envs = 1000
    max_steps = None
    idle_action = 0
    action_names = MOVES
    return_label = "Score"

    def for_evaluation(self, env_id: str, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """Whole games from fresh boards, with no shaping, on the batched engine. Its rules are gymnasium-2048's."""
        wrappers = config.get("env_wrapper") or []
        wrappers = [
            each
            for each in (wrappers if isinstance(wrappers, list) else [wrappers])
            if "MonotonicityBonus" not in str(each)
        ]
        options = {name: value for name, value in config.get("env_kwargs", {}).items() if name != "max_episode_steps"}
        changes = {
            "env_wrapper": wrappers or None,
            "env_kwargs": options,
            "vec_env": "sb3_horizon.games.game2048.batch_games",
        }
        if options.pop("size", SIDE) != SIDE or options.pop("max_pow", N_EXPONENTS) != N_EXPONENTS:
            raise ValueError("Only runs on the standard board of 2048 can be played. Use the zoo's enjoy for others.")
        return IDS_2048[0], config | changes

    def rules(self, env: VecEnv) -> Rules2048:
        return Rules2048(counts_moves=is_vecenv_wrapped(env, SurvivalReward))

    def read_log(self, log: pd.DataFrame) -> pd.DataFrame:
        return log.assign(largest_tile=2.0 ** pd.to_numeric(log["max"], errors="coerce")) if "max" in log else log

    def trim(self, episodes: pd.DataFrame) -> pd.DataFrame:
        return episodes.assign(board=episodes["board"].where(episodes["return"] == episodes["return"].max()))

    def measures(self, episodes: pd.DataFrame) -> list[Measure]:
        tiles = episodes["largest_tile"]
        return [
            *super().measures(episodes),
            *(share_of(f"Largest tile {tile}", tiles == tile) for tile in sorted(tiles.unique())),
            *(mean_of(f"Moves {move}", episodes[move], is_share=True) for move in MOVES),
            *(mean_of(label, episodes[trait], is_share=True) for trait, label in TRAITS.items()),
        ]

    def charts(self, groups: list[Group]) -> Iterator[Chart]:
        yield from charts.curves("Largest tile by episode", groups, "largest_tile", "Largest tile", by=["episodes"])
        if games := evaluated(groups):
            tiles = pd.DataFrame(
                {name: each["largest_tile"].value_counts(normalize=True) for name, each in games.items()}
            )
            moves = pd.DataFrame({name: {move: each[move].mean() for move in MOVES} for name, each in games.items()})
            caption = "The share of evaluation games that end with each."
            yield charts.shares("Largest tiles", caption, tiles.sort_index().fillna(0).T, "Largest tile")
            yield charts.shares("Moves", "The share of each move in evaluation games.", moves.T, "Move")
            yield _best_board(games)


def _best_board(games: dict[str, pd.DataFrame]) -> Chart:
    name = max(games, key=lambda name: games[name]["return"].max())
    best = games[name].iloc[games[name]["return"].argmax()]
    tiles = np.array(best["board"].split(), int).reshape(SIDE, SIDE)
    figure = charts.new_figure(3.6, width=3.8)
    axes = figure.subplots()
    exponents = np.log2(np.maximum(tiles, 1))
    axes.pcolormesh(exponents, cmap=charts.RAMP, vmin=0, vmax=MAX_EXPONENT, edgecolors="white", linewidth=3)
    for (row, column), tile in np.ndenumerate(tiles):
        colour = "white" if exponents[row, column] > 0.6 * MAX_EXPONENT else "black"
        axes.text(column + 0.5, row + 0.5, str(tile or ""), ha="center", va="center", color=colour, fontsize=13)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.arange(SIDE) + 0.5, [str(line + 1) for line in range(SIDE)])
    axes.set(xlabel="Column", ylabel="Row", aspect="equal", ylim=(SIDE, 0))
    return Chart("Best final board", f"{best['return']:,.0f} points, by {name}.", figure)
