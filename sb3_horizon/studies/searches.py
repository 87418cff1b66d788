"""Searches for hyperparameters, in which each run depends on those before it."""

import hashlib
import json
import statistics
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from sb3_horizon.saving.files import replacing
from sb3_horizon.studies.designs import Line
from sb3_horizon.studies.jobs import Job
from sb3_horizon.studies.pool import Pool
from sb3_horizon.studies.runs import Run
from sb3_horizon.studies.study_file import Range, Search

BEST_CONFIG = "best.yml"


def with_values(base: Line, params: dict[str, Any], name: str | None = None) -> Line:
    name = name or ", ".join(f"{key}={value}" for key, value in params.items())
    return replace(base, name=name, jobs=[job.with_params(params) for job in base.jobs])


def descend_coordinates(base: Line, values: dict[str, list[Any]], pool: Pool) -> list[Line]:
    """Try each parameter's values in turn, and keep the one with the best mean evaluation for the later parameters."""
    lines = []
    for key, choices in values.items():
        tried = [with_values(base, {key: choice}) for choice in choices]
        results = [[pool.submit(line.name, job, line.evaluations) for job in line.jobs] for line in tried]
        complete = [line for line, own in zip(tried, results, strict=True) if all([each.result() for each in own])]  # noqa: C419
        base = max(complete, key=lambda line: _mean_return(line, pool.output), default=base)
        lines += tried
    save_config(base.jobs[0], pool.output)
    return lines


def search(base: Line, settings: Search, pool: Pool) -> list[Line]:
    """Optuna's TPE. A trial is one seed's run, scored by the mean of a column over its last training episodes."""
    preview = with_values(replace(base, jobs=base.jobs[:1], episodes=0), settings.params, "preview")
    distributions = {
        key: _distribution(each, base.jobs[0].takes_whole_numbers(key)) for key, each in settings.ranges.items()
    }
    study = _open_study(preview.jobs[0], settings, pool.output)

    def params(trial: Any) -> dict[str, Any]:
        return {key: json.loads(value) if isinstance(value, str) else value for key, value in trial.params.items()}

    def line(trial: Any) -> Line:
        return with_values(preview, params(trial), f"trial {trial.number}")

    unfinished = [
        trial for trial in study.get_trials(states=[TrialState.RUNNING]) if trial.params.keys() == distributions.keys()
    ]
    under_way: dict[int, tuple[Any, Line]] = {}
    while under_way or unfinished or len(study.trials) < settings.trials:
        while len(under_way) < pool.n_workers and (unfinished or len(study.trials) < settings.trials):
            own = line(trial := unfinished.pop() if unfinished else study.ask(distributions))
            under_way[trial.number] = pool.submit(own.name, own.jobs[0], []), own
        wait([future for future, _ in under_way.values()], return_when=FIRST_COMPLETED)
        for number, (future, own) in list(under_way.items()):
            if future.done():
                if future.result():  # one that failed stays open, so that the next call tries it again
                    score = _score(own.jobs[0], settings, pool.output)
                    study.tell(number, score, TrialState.FAIL if score is None else TrialState.COMPLETE)
                del under_way[number]
    complete = study.get_trials(states=[TrialState.COMPLETE])
    if complete:
        pool.tell(f"Best: trial {study.best_trial.number}, with a {settings.score} of {study.best_value:,.6g}")
        save_config(base.jobs[0].with_params(params(study.best_trial)), pool.output)
    study.trials_dataframe(("number", "value", "params", "state")).to_csv(pool.output / "trials.csv", index=False)
    return [line(trial) for trial in complete]


def save_config(job: Job, output: Path) -> None:
    with replacing(output / BEST_CONFIG, "yml") as file:
        file.write(f"# python -m rl_zoo3.train --algo {job.algo} --env {job.env} --conf-file {BEST_CONFIG}\n".encode())
        file.write(yaml.safe_dump({job.env: job.config}, sort_keys=False).encode())


def _distribution(values: Range | list[Any], is_whole: bool) -> BaseDistribution:
    if not isinstance(values, Range):  # as JSON, since Optuna stores only plain values
        return CategoricalDistribution([json.dumps(choice) for choice in values])
    if is_whole:
        return IntDistribution(int(values.low), int(values.high), values.log)
    return FloatDistribution(values.low, values.high, values.log)


def _open_study(job: Job, settings: Search, output: Path) -> optuna.Study:
    """Trials are kept for as long as nothing but their number changes."""
    output.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256((job.key + settings.model_dump_json(exclude={"trials"})).encode()).hexdigest()[:12]
    journal = str(output / "optuna.log")
    lock = JournalFileOpenLock(journal)  # the default is a symlink, which takes privileges on Windows
    storage = optuna.storages.JournalStorage(JournalFileBackend(journal, lock))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)
    study.sampler = optuna.samplers.TPESampler(seed=job.seed + len(study.trials), constant_liar=True)
    return study


def _mean_return(line: Line, output: Path) -> float:
    evaluations: list[Any] = [Run(job.run_folder(output)).evaluation(line.evaluation_name) for job in line.jobs]
    return statistics.fmean(episodes["return"].mean() for episodes in evaluations)


def _score(job: Job, settings: Search, output: Path) -> float | None:
    log = Run(job.run_folder(output)).log()
    if len(log) and settings.score not in log:
        raise ValueError(f"{job.env} has no {settings.score!r} to score trials by. Use 'return'.")
    return log[settings.score].tail(settings.last_episodes).mean() if len(log) else None
