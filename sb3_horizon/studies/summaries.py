"""A run's figures, as one row of a table."""

from typing import Any

from sb3_horizon.studies.runs import Run
from sb3_horizon.studies.text import spreadsheet_text

TOTALS = ("steps", "episodes", "seconds")
DECIMALS = 4


def summarize(run: Run, variant: str, evaluation: str | None) -> dict[str, Any]:
    """What its training took, and each measure of its evaluation. The first measure, its mean, has its interval."""
    row = {"variant": spreadsheet_text(variant), "seed": run.arguments["seed"]}
    if len(log := run.log()):
        row |= {name: round(log[name].iloc[-1]) for name in TOTALS}
    if (episodes := run.evaluation(evaluation)) is not None:
        mean, *others = run.task.measures(episodes)
        figures = {mean.name: mean.value, "low": mean.low, "high": mean.high} | {
            each.name: each.value for each in others
        }
        row["evaluated_episodes"] = len(episodes)
        row |= {name: round(value, DECIMALS) for name, value in figures.items()}
    return row
