"""Charts that stay legible for any number of groups, and for colour-blind readers."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from sb3_horizon.analysis.groups import Group
from sb3_horizon.analysis.measures import Measure

# Okabe and Ito's palette, without the yellow that is faint on white. Dashes tell lines apart too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
RAMP = colormaps["Blues"]
STYLE = {"text.parse_math": False, "font.size": 10, "axes.spines.top": False, "axes.spines.right": False}
WIDTH, ROW_HEIGHT = 11, 0.32  # inches
N_POINTS, N_WINDOWS, LONGEST_WINDOW = 300, 25, 1000
N_BINS = 30
NAME_WIDTH = 44
X_LABELS = {"steps": "Steps", "episodes": "Episodes", "seconds": "Wall time (minutes)"}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure


def shorten(name: str) -> str:
    """Keep both ends, where names differ."""
    name = " ".join(name.split())
    return name if len(name) <= NAME_WIDTH else f"{name[: NAME_WIDTH // 2 - 1]}…{name[-NAME_WIDTH // 2 :]}"


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def rows_figure(names: Sequence[str], row_label: str = "Variant") -> tuple[Figure, Axes]:
    """A chart with a row for each name, the first at the top."""
    figure = new_figure(1.3 + ROW_HEIGHT * len(names))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [shorten(name) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), ylabel=row_label)
    return figure, axes


def curves(
    title: str, groups: list[Group], column: str, label: str, by: Sequence[str] = tuple(X_LABELS)
) -> Iterator[Chart]:
    """A training column's rolling mean, in as many charts as it takes for each line to have its own colour."""
    drawn = {group.name: logs for group in groups if (logs := [log for log in group.logs if column in log])}
    if not drawn:
        return
    window = min(max(max(len(log) for logs in drawn.values() for log in logs) // N_WINDOWS, 1), LONGEST_WINDOW)
    caption = (
        f"Rolling means over {window:,} training episodes. A line is the mean of the seeds, and a band their range."
    )
    pages = np.array_split(np.array(list(drawn), object), math.ceil(len(drawn) / len(COLOURS)))
    panels = []
    for names in pages:
        figure = new_figure(3.4 + 0.22 * math.ceil(len(names) / 2))
        panels.append(figure.subplots(1, len(by), sharey=True, squeeze=False)[0])
        for axes, x in zip(panels[-1], by, strict=True):
            for name, colour, dashes in zip(names, COLOURS, cycle(DASHES), strict=False):
                _draw_band(axes, drawn[name], x, column, window, colour, dashes)
            axes.set_xlabel(X_LABELS[x])
            axes.xaxis.set_major_locator(MaxNLocator(4 if len(by) > 1 else 8))
            if x != "seconds":
                axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(alpha=0.25)
        panels[-1][0].set_ylabel(label)
        labels = [f" {shorten(name)}" for name in names]  # matplotlib hides a label that starts with an underscore
        figure.legend(panels[-1][0].lines, labels, loc="outside lower center", ncols=2, frameon=False, handlelength=3)
    limits = np.array([row[0].get_ylim() for row in panels])
    for number, row in enumerate(panels, start=1):
        row[0].set_ylim(limits.min(), limits.max())
        yield Chart(title if len(pages) == 1 else f"{title}, {number} of {len(pages)}", caption, row[0].figure)


def _draw_band(
    axes: Axes, logs: list[pd.DataFrame], x: str, column: str, window: int, colour: str, dashes: str
) -> None:
    grid = np.linspace(min(log[x].iloc[0] for log in logs), max(log[x].iloc[-1] for log in logs), N_POINTS)
    means = [log[column].astype(float).rolling(window, min_periods=1).mean() for log in logs]
    lines = pd.DataFrame([np.interp(grid, log[x], mean, np.nan, np.nan) for log, mean in zip(logs, means, strict=True)])
    grid = grid / 60 if x == "seconds" else grid
    marker = "o" if grid[0] == grid[-1] else ""  # a run of one episode so far
    axes.plot(grid, lines.mean(), color=colour, linestyle=dashes, marker=marker)
    axes.fill_between(grid, lines.min(), lines.max(), color=colour, alpha=0.18, linewidth=0)


def intervals(title: str, caption: str, measures: dict[str, Measure], label: str) -> Chart:
    figure, axes = rows_figure(list(measures))
    values, lows, highs = np.array([(each.value, each.low, each.high) for each in measures.values()]).T
    axes.hlines(range(len(measures)), lows, highs, color=COLOURS[0], linewidth=3, alpha=0.5)
    axes.plot(values, range(len(measures)), "o", color=COLOURS[0])
    axes.set_xlabel(label)
    axes.grid(axis="x", alpha=0.25)
    return Chart(title, caption, figure)


def shares(title: str, caption: str, table: pd.DataFrame, label: str) -> Chart:
    """A table of shares, with a row for each group. Each cell has its number, so colour is only an aid."""
    figure, axes = rows_figure(list(table.index))
    axes.imshow(table, cmap=RAMP, vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(table.to_numpy()):
        text = "" if share == 0 else "<1%" if share <= 0.005 else f"{share:.0%}"
        axes.text(column, row, text, ha="center", va="center", color="white" if share > 0.6 else "black")
    axes.set_xticks(range(table.shape[1]), [str(name) for name in table.columns])
    axes.set_xlabel(label)
    return Chart(title, caption, figure)


def forecasts(groups: list[Group]) -> Iterator[Chart]:
    """Each distributional agent's predictions, beside the returns that followed them."""
    groups = [group for group in groups if group.forecasts]
    if not groups:
        return
    n_columns = min(len(groups), 3)
    n_rows = math.ceil(len(groups) / n_columns)
    figure = new_figure(0.5 + 2.6 * n_rows)
    for number, group in enumerate(groups, start=1):
        axes = figure.add_subplot(n_rows, n_columns, number)
        predicted, real = (
            np.concatenate([each[key].ravel() for each in group.forecasts]) for key in ("predicted", "real")
        )
        bins = np.histogram_bin_edges(np.concatenate((predicted, real)), N_BINS).tolist()
        style: dict[str, Any] = {"histtype": "step", "linewidth": 2, "color": COLOURS[1], "label": "Predicted"}
        axes.hist(real, bins, weights=np.full(len(real), 1 / len(real)), color=COLOURS[0], alpha=0.45, label="Real")
        axes.hist(predicted, bins, weights=np.full(len(predicted), 1 / len(predicted)), **style)
        axes.set_title(textwrap.fill(shorten(group.name), 34), fontsize=10)
        axes.set(xlabel="Discounted return", ylabel="Share of steps")
        axes.xaxis.set_major_locator(MaxNLocator(4))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    caption = (
        "At steps of the evaluation: the distributions predicted for the chosen actions, and the returns that followed."
    )
    yield Chart("Predicted and real returns", caption, figure)
