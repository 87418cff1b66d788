"""The runs that compare variants: named ones, ablations and transfer."""

import hashlib
import json
from dataclasses import dataclass, field, replace

from sb3_horizon.studies.jobs import Job, make_job
from sb3_horizon.studies.orders import Evaluations
from sb3_horizon.studies.study_file import StudyFile, Variant

BASE = "base"


@dataclass(frozen=True)
class Line:
    """A line of a study's report: a job for each seed, and which of their evaluations scores it.

    :param env_kwargs: for a zero-shot test, where the jobs are evaluated
    :param deterministic: whether they play greedily, or None for the zoo's choice
    """

    name: str
    jobs: list[Job]
    episodes: int
    env_kwargs: dict = field(default_factory=dict)
    deterministic: bool | None = None

    @property
    def evaluation_name(self) -> str | None:
        """Lines that share their jobs differ in it."""
        place = hashlib.sha256(json.dumps(self.env_kwargs, sort_keys=True).encode()).hexdigest()[:8]
        play = {True: "greedy", False: "sampled", None: ""}[self.deterministic]
        return "-".join(filter(None, (self.env_kwargs and place, play))) or None  # type: ignore[arg-type]

    @property
    def evaluations(self) -> Evaluations:
        settings = {"episodes": self.episodes, "env_kwargs": self.env_kwargs, "deterministic": self.deterministic}
        return [{"name": self.evaluation_name, **settings}] if self.episodes else []


def make_line(name: str, variant: Variant, study: StudyFile) -> Line:
    job = make_job(variant, study.gym_packages)
    jobs = [replace(job, seed=seed) for seed in study.seeds]
    return Line(name, jobs, variant.evaluation_episodes, deterministic=variant.deterministic)


def comparison_lines(study: StudyFile) -> list[Line]:
    variants = [(name, study.changed(variant)) for name, variant in study.variants.items()]
    if study.add or study.leave_out or not variants:
        variants.insert(0, (BASE, study))
    so_far: Variant = study
    for part, params in study.add.items():
        so_far = (so_far if study.cumulative else study).changed(Variant(params=params))
        variants.append((f"+ {part}", so_far))
    variants += [(f"no {part}", study.changed(Variant(params=params))) for part, params in study.leave_out.items()]
    trained = [make_line(name, variant, study) for name, variant in variants]

    lines = list(trained)
    for line in trained:
        for target, transfer in study.transfer.items():
            lines.append(replace(line, name=f"{line.name} on {target}, zero-shot", env_kwargs=transfer.env_kwargs))
            if transfer.fine_tune is not None:
                jobs = [
                    replace(job.with_params(transfer.fine_tune, transfer.env_kwargs), source=job) for job in line.jobs
                ]
                lines.append(replace(line, name=f"{line.name} on {target}, fine-tuned", jobs=jobs))
    names = [line.name for line in lines]
    for name in {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Two variants would both be named {name!r}. Rename one.")
    first_lines: dict[tuple, Line] = {}
    for line in filter(lambda line: line.episodes, lines):
        first = first_lines.setdefault((line.jobs[0].key, line.evaluation_name), line)
        if first.episodes != line.episodes:  # one evaluation would replace the other
            raise ValueError(f"{first.name!r} and {line.name!r} differ only in evaluation_episodes. Keep one.")
    return lines
