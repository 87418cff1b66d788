"""Running a study file, from its runs to its report."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sb3_horizon.checks import check_number
from sb3_horizon.studies.designs import BASE, Line, comparison_lines, make_line
from sb3_horizon.studies.orders import Evaluations, is_done
from sb3_horizon.studies.pool import Pool
from sb3_horizon.studies.report import Entry, readable, write_report
from sb3_horizon.studies.runners import LocalRunner, Runner
from sb3_horizon.studies.runs import Run
from sb3_horizon.studies.searches import BEST_CONFIG, descend_coordinates, search, with_values
from sb3_horizon.studies.study_file import Range, StudyFile, read_study

MOST_WORKERS = 1024


@dataclass(frozen=True)
class StudyResult:
    """:param summary: the report's table, or for a dry run the list of runs
    :param failures: a line for each run that failed
    :param report: the page, if any run succeeded
    :param best_config: what a search found
    """

    summary: pd.DataFrame
    failures: list[str]
    report: Path | None = None
    best_config: Path | None = None


def run_study(
    file: str | Path,
    output: str | Path | None = None,
    *,
    workers: int | None = None,
    runner: Runner | None = None,
    dry_run: bool = False,
    tell: Callable[[str], object] = print,
) -> StudyResult:
    """Train and evaluate whatever of a study is not done yet, and write its report.

    :param file: the study file
    :param output: the folder for its runs and its report, by default ``logs/studies/NAME``
    :param workers: the runs at a time. By default there is one for each core.
    :param runner: where they run: on this machine, or with a ``RayRunner`` on a cluster
    :param dry_run: whether only to list the runs
    :param tell: is given a line as each run ends
    """
    study = read_study(file)
    output = Path("logs", "studies", Path(file).stem) if output is None else Path(output)
    planned = _plan(study)  # which finds mistakes before any training
    for line in {repr((line.jobs[0].key, line.env_kwargs)): line for line in planned}.values():
        line.jobs[0].check_environment(line.env_kwargs)
    if dry_run:
        return StudyResult(_list_runs(study, planned, output), [])
    runner = runner or LocalRunner()
    runner.start()
    n_workers = check_number(
        "workers", workers or min(runner.count_places(), MOST_WORKERS), 1, MOST_WORKERS, is_count=True
    )
    if study.is_search:
        (output / BEST_CONFIG).unlink(missing_ok=True)
    with Pool(output, runner, n_workers, tell) as pool:
        if study.optuna:
            lines = search(make_line(BASE, study, study), study.optuna, pool)
        elif study.coordinate_descent:
            lines = descend_coordinates(make_line(BASE, study, study), study.coordinate_descent, pool)
        else:
            lines = _compare(planned, pool)
    entries = []
    for line in lines:
        runs = [Run(job.run_folder(output)) for job in line.jobs if is_done(job, line.evaluations, output)]
        entries += [Entry(line.name, runs, line.evaluation_name, with_logs=not line.env_kwargs)] * bool(runs)
    entries, unreadable = readable(entries)
    for problem in unreadable:
        tell(problem)
    failures, page, best = [*pool.failures.values(), *unreadable], output / "report.html", output / BEST_CONFIG
    if not entries:
        page.unlink(missing_ok=True)  # an earlier one would pass for this study's
        return StudyResult(pd.DataFrame(), failures)
    summary = write_report(entries, page, Path(file).stem, failures)
    return StudyResult(summary, failures, page, best if study.is_search and best.exists() else None)


def _compare(lines: list[Line], pool: Pool) -> list[Line]:
    evaluations: dict[str, Evaluations] = defaultdict(list)  # one process does all of a job's
    for line in lines:
        for job in line.jobs:
            evaluations[job.key] += [each for each in line.evaluations if each not in evaluations[job.key]]
    for future in [pool.submit(line.name, job, evaluations[job.key]) for line in lines for job in line.jobs]:
        future.result()
    return lines


def _plan(study: StudyFile) -> list[Line]:
    """For a search, lines like those that it will run."""
    if study.optuna:
        base, ranges = make_line(BASE, study, study), study.optuna.ranges
        example = {key: each.low if isinstance(each, Range) else each[0] for key, each in ranges.items()}
        line = with_values(Line(BASE, base.jobs[:1], 0), study.optuna.params | example)
        return [Line(f"trial {number}", line.jobs, 0) for number in range(study.optuna.trials)]
    if study.coordinate_descent:
        base = make_line(BASE, study, study)
        return [with_values(base, {key: value}) for key, values in study.coordinate_descent.items() for value in values]
    return comparison_lines(study)


def _list_runs(study: StudyFile, lines: list[Line], output: Path) -> pd.DataFrame:
    rows = []
    for line in lines:
        for job in line.jobs:
            row = {"variant": line.name, "seed": job.seed, "algo": job.algo, "env": job.env}
            if not study.is_search:  # whose runs depend on results
                state = "begun" if job.folder(output).exists() else "to do"
                if is_done(job, line.evaluations, output):
                    state = "done"
                row |= {"state": state, "folder": str(job.folder(output))}
            rows.append(row)
    return pd.DataFrame(rows)
