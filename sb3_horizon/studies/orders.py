"""What a study and its workers agree on."""

from pathlib import Path
from typing import Any

from sb3_horizon.studies.evaluation import SEED, USUAL_PLAY
from sb3_horizon.studies.jobs import Job
from sb3_horizon.studies.runs import Run

TRAINED = "trained"  # an empty file in a job's folder
Evaluations = list[dict[str, Any]]  # the name, episodes and env_kwargs of each


def write_order(job: Job, evaluations: Evaluations, output: Path) -> dict[str, Any]:
    source = job.source and str(Run(job.source.run_folder(output)).model_path())
    places = {"folder": str(job.folder(output)), "run": str(job.run_folder(output)), "source": source}
    return (
        {name: getattr(job, name) for name in ("algo", "env", "config", "seed", "gym_packages")}
        | places
        | {"evaluations": evaluations}
    )


def missing_evaluations(run: Path, evaluations: Evaluations) -> Evaluations:
    def is_saved(wanted: dict[str, Any]) -> bool:
        saved = Run(run).evaluation_settings(wanted["name"]) or {}
        expected = {"episodes": wanted["episodes"], "env_kwargs": wanted["env_kwargs"], "seed": SEED}
        return (expected | USUAL_PLAY).items() <= saved.items()

    return [wanted for wanted in evaluations if not is_saved(wanted)]


def is_done(job: Job, evaluations: Evaluations, output: Path) -> bool:
    return (job.folder(output) / TRAINED).exists() and not missing_evaluations(job.run_folder(output), evaluations)
