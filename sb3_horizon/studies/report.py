"""One page that compares runs."""

import base64
import ctypes
import io
import math
import os
import platform
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd

from sb3_horizon.analysis import charts
from sb3_horizon.analysis.groups import Group, evaluated
from sb3_horizon.analysis.measures import Measure, over_runs
from sb3_horizon.analysis.task import Task
from sb3_horizon.saving.files import replacing
from sb3_horizon.studies.runs import USUAL_PLAY, Run, find_runs
from sb3_horizon.studies.summaries import summarize
from sb3_horizon.studies.text import spreadsheet_text, write_csv
from sb3_horizon.zoo.runs import describe_config

LAST_SHARE, MOST_LAST = 0.1, 1000  # the training episodes that score a run with no evaluation
MOST_FORECASTS = 10_000  # of all seeds together, which is plenty for a histogram
DPI = 110
LARGE_GAP = 0.2  # between greedy play and the end of training, as a share of the larger


@dataclass(frozen=True)
class Entry:
    """A line of a report: the seeds of one variant.

    :param evaluation: the name of the evaluation to read
    :param with_logs: whether their training belongs to this line, unlike in a zero-shot test
    """

    name: str
    runs: list[Run]
    evaluation: str | None = None
    with_logs: bool = True


def report(
    runs: str | Path | Iterable[str | Path | Run],
    output: str | Path,
    evaluation: str | None = None,
    tell: Callable[[str], object] = print,
) -> pd.DataFrame:
    """Write a page that needs no other file, and beside it a folder with figures and tables. Return the summary.

    :param runs: zoo runs, or folders to find them in. Those that differ only in their seeds are one variant.
    :param output: the page, such as ``report.html``
    :param evaluation: the name of the evaluations to read, if they have one
    :param tell: is given a line for each run that cannot be read. Those are left out, and listed in the page.
    """
    folders = find_runs([runs] if isinstance(runs, str | Path) else runs)
    variants: dict[tuple, list[Run]] = defaultdict(list)
    repeats: Counter[tuple] = Counter()
    unreadable: list[str] = []
    for folder in folders:
        with _noting_errors(folder, unreadable):
            run = Run(folder)
            command = [run.arguments[name] for name in ("algo", "env", "n_timesteps", "trained_agent", "env_kwargs")]
            kind = (repr(command), describe_config(run.settings)), tuple(_remarks(run, evaluation))
            _check(run, evaluation)
            repeats[kind, run.arguments["seed"]] += 1  # a seed counts once in a variant
            variants[(*kind, repeats[kind, run.arguments["seed"]])].append(run)
    found = [run for seeds in variants.values() for run in seeds]
    if not found:
        raise ValueError(" ".join(unreadable) or "A report needs at least one run.")
    if evaluation is not None and not any(run.evaluation_settings(evaluation) for run in found):
        raise ValueError(f"No run has an evaluation named {evaluation!r}. Make one with evaluate --name.")
    root = Path(os.path.commonpath([run.folder.resolve().parents[1] for run in found]))
    entries = []
    for (_, remarks, _), seeds in variants.items():
        name = seeds[0].folder.resolve().relative_to(root).as_posix()
        remarks = [f"+{len(seeds) - 1}"] * (len(seeds) > 1) + list(remarks)
        entries.append(Entry(f"{name} ({', '.join(remarks)})" if remarks else name, seeds, evaluation))
    for line in unreadable:
        tell(line)
    return write_report(entries, Path(output), failures=unreadable)


def readable(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """The entries without the runs that cannot be read, and a line for each of those."""
    kept, unreadable = [], list[str]()
    for entry in entries:
        runs = []
        for run in entry.runs:
            with _noting_errors(run.folder, unreadable):
                _check(run, entry.evaluation)
                runs.append(run)
        kept += [replace(entry, runs=runs)] * bool(runs)
    return kept, unreadable


def _check(run: Run, evaluation: str | None) -> None:
    summarize(run, "", evaluation)
    run.forecasts(evaluation)


@contextmanager
def _noting_errors(folder: Path, lines: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # however one run's files are damaged, the others get their report
        cause = str(error) if isinstance(error, ValueError | OSError) else repr(error)
        lines.append(f"{folder} cannot be read, and is left out: {' '.join(cause.split())}")


def _remarks(run: Run, evaluation: str | None) -> Iterator[str]:
    """What sets a run apart from other seeds of its variant."""
    if not run.has_ended:
        yield "unfinished"
    settings = run.evaluation_settings(evaluation) or {}
    yield from (f"{name}={value}" for name, value in settings.get("env_kwargs", {}).items())
    for name, usual in USUAL_PLAY.items():
        if settings.get(name, usual) != usual:
            yield f"{name}={settings[name]}"


def write_report(
    entries: list[Entry], output: Path, title: str = "Report", failures: Iterable[str] = ()
) -> pd.DataFrame:
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The output is a page, so its name has to end in .html, unlike {output}")
    by_env = defaultdict(list)
    for entry in entries:
        by_env[entry.runs[0].env_id].append(entry)
    folder = output.with_name(f"{output.stem}_files")
    with matplotlib.rc_context(charts.STYLE):  # type: ignore[arg-type]
        sections = [_section(env_id, own, folder) for env_id, own in by_env.items()]
    table = pd.DataFrame([row["figures"] for section in sections for row in section["rows"]])
    write_csv(
        table.assign(variant=table["variant"].map(spreadsheet_text), runs=table["runs"].map(spreadsheet_text)),
        folder / "summary.csv",
    )
    write_csv(pd.DataFrame([row for section in sections for row in section["runs"]]), folder / "runs.csv")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    with replacing(output, "html") as file:
        file.write(
            templates.get_template("report.html")
            .render(title=title, sections=sections, failures=list(failures))
            .encode()
        )
    if platform.libc_ver()[0] == "glibc":  # which would keep the episodes' memory, under the 120 MB of torch's exit
        ctypes.CDLL(None).malloc_trim(0)
    return table


def _section(env_id: str, entries: list[Entry], folder: Path) -> dict[str, Any]:
    task, groups = entries[0].runs[0].task, [_read(entry) for entry in entries]
    rows = [_row(entry, group) for entry, group in zip(entries, groups, strict=True)]
    scores = {row["figures"]["variant"]: row["iqm"] for row in rows if row["iqm"]}
    figures = []
    for chart in _charts(task, groups, scores):
        image = io.BytesIO()
        chart.figure.savefig(image, format="png", dpi=DPI)
        with replacing(folder / f"{re.sub('[^a-z0-9]+', '-', f'{env_id} {chart.title}'.lower())}.png", "png") as file:
            file.write(image.getvalue())
        figures.append(
            {"title": chart.title, "caption": chart.caption, "png": base64.b64encode(image.getvalue()).decode()}
        )
    details = {name: task.measures(episodes) for name, episodes in evaluated(groups).items()}
    runs = [summarize(run, entry.name, entry.evaluation) for entry in entries for run in entry.runs]
    return {"env_id": env_id, "rows": rows, "runs": runs, "figures": figures, "details": details}


def _charts(task: Task, groups: list[Group], scores: dict[str, Measure]) -> Iterator[charts.Chart]:
    if len(scores) > 1:
        label = f"{task.return_label}, interquartile mean"
        yield charts.intervals("Comparison", "With 95% bootstrap intervals, as in the table.", scores, label)
    yield from charts.curves("Learning curves", groups, "return", task.return_label)
    yield from task.charts(groups)
    yield from charts.forecasts(groups)


def _read(entry: Entry) -> Group:
    """In as little memory as the tables and the charts allow, since there may be millions of episodes."""
    group, n_forecasts = Group(entry.name), MOST_FORECASTS // len(entry.runs) + 1
    for run in entry.runs:
        if (episodes := run.evaluation(entry.evaluation)) is not None:
            group.evaluations.append(_narrowed(run.task.trim(episodes.drop(columns="run", errors="ignore"))))
            if forecasts := run.forecasts(entry.evaluation):  # which are in a random order
                group.forecasts.append({key: array[:n_forecasts].copy() for key, array in forecasts.items()})
    if group.evaluations:  # each becomes a view of the pooled table, so that no episode is held twice
        ends = np.cumsum([0, *map(len, group.evaluations)])
        group.evaluations = [group.pooled.iloc[start:end] for start, end in pairwise(ends)]
    for run in entry.runs:
        if entry.with_logs and len(log := run.log()):
            group.logs.append(_narrowed(log.select_dtypes(["number", "bool"])))
    return group


def _narrowed(table: pd.DataFrame) -> pd.DataFrame:
    """Returns keep all their digits."""
    floats = table.select_dtypes("float").columns.drop("return", errors="ignore")
    counts = {name: pd.to_numeric(column, downcast="integer") for name, column in table.select_dtypes("int").items()}
    return table.astype(dict.fromkeys(floats, "float32")).assign(**counts).copy()


def _row(entry: Entry, group: Group) -> dict[str, Any]:
    """A variant is scored by its evaluations if all its runs have one, and otherwise by the end of its training."""
    is_evaluated = len(group.evaluations) == len(entry.runs)
    ends = [log["return"].tail(min(int(LAST_SHARE * len(log)) + 1, MOST_LAST)).to_numpy(float) for log in group.logs]
    returns = [episodes["return"].to_numpy(float) for episodes in group.evaluations] if is_evaluated else ends
    iqm, mean = over_runs(returns) if returns else (None, None)
    totals = (
        pd.DataFrame([log.iloc[-1] for log in group.logs], columns=["steps", "episodes", "seconds"])
        .astype(float)
        .mean()
    )
    figures = {
        "variant": entry.name,
        "environment": entry.runs[0].env_id,
        "seeds": len(entry.runs),
        **totals.round().to_dict(),
        "scored_on": "evaluation" if is_evaluated else "training",
        "scored_episodes": sum(map(len, returns)),
    }
    for measure in filter(None, (iqm, mean)):
        name = measure.name.lower()
        figures |= {name: measure.value, f"{name}_low": measure.low, f"{name}_high": measure.high}
    figures |= {"best": max(map(max, returns), default=None), "runs": "; ".join(str(run.folder) for run in entry.runs)}
    training = over_runs(ends)[1] if ends and is_evaluated else mean if ends else None
    settings = (is_evaluated and entry.runs[0].evaluation_settings(entry.evaluation)) or {}
    is_greedy = settings.get("is_greedy", settings.get("deterministic") is not False)
    figures["play"] = ("greedy" if is_greedy else "sampled") if is_evaluated else ""
    figures["training_mean"], figures["note"] = training.value if training else math.nan, ""
    if is_evaluated and is_greedy and not settings.get("env_kwargs") and mean and training:
        figures["note"] = _note_gap(entry.name, mean, training)
    best = returns and Measure("Best", figures["best"])
    return {"figures": figures, "iqm": iqm, "mean": mean, "best": best, "training": training}


def _note_gap(name: str, greedy: Measure, training: Measure) -> str:
    """A policy that relies on its randomness can get stuck when it always takes its likeliest action."""
    gap = training.value - greedy.value
    if gap <= LARGE_GAP * max(abs(training.value), abs(greedy.value)):
        return ""
    return (
        f"{name} has a mean of {greedy.value_text} in greedy play, but its training ended near {training.value_text}. "
        "For sampled play, set 'deterministic: false' in a study, or evaluate with --stochastic."
    )
