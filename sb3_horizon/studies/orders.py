"""What a study and its workers agree on."""

from pathlib import Path
from typing import Any, NamedTuple

from sb3_horizon.studies.evaluation import SEED
from sb3_horizon.studies.jobs import Job
from sb3_horizon.studies.runs import USUAL_PLAY, Run

TRAINED = "trained"  # an empty file in a job's folder
LOG, LOCK = "log.txt", ".lock"
Evaluations = list[dict[str, Any]]  # the name, episodes, env_kwargs and deterministic of each


class Order(NamedTuple):
    """All that a worker is told. See :class:`Job` for the first five.

    :param folder: the job's
    :param run: where the zoo puts the run within that
    :param source: the model to start from
    """

    algo: str
    env: str
    config: dict[str, Any]
    seed: int
    gym_packages: list[str]
    folder: str
    run: str
    source: str | None
    evaluations: Evaluations
    threads: int = 1


def write_order(job: Job, evaluations: Evaluations, output: Path) -> Order:
    source = str(Run(job.source.run_folder(output)).model_path()) if job.source else None
    folder, run = job.folder(output), job.run_folder(output).relative_to(job.folder(output)).as_posix()
    return Order(job.algo, job.env, job.config, job.seed, job.gym_packages, str(folder), run, source, evaluations)


def missing_evaluations(run: Path, evaluations: Evaluations) -> Evaluations:
    def is_saved(wanted: dict[str, Any]) -> bool:
        saved = Run(run).evaluation_settings(wanted["name"])
        expected = USUAL_PLAY | {"seed": SEED} | {key: value for key, value in wanted.items() if key != "name"}
        return saved is not None and expected.items() <= (USUAL_PLAY | saved).items()

    return [wanted for wanted in evaluations if not is_saved(wanted)]


def is_done(job: Job, evaluations: Evaluations, output: Path) -> bool:
    return (job.folder(output) / TRAINED).exists() and not missing_evaluations(job.run_folder(output), evaluations)
