"""Running jobs side by side."""

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from sb3_horizon.studies.jobs import Job
from sb3_horizon.studies.orders import LOG, Evaluations, is_done, write_order
from sb3_horizon.studies.runners import Runner


class Pool:
    """Leaving its ``with`` block stops the jobs under way.

    :param tell: is given a line as each job ends
    """

    def __init__(self, output: Path, runner: Runner, n_workers: int, tell: Callable[[str], object]) -> None:
        self.output, self.runner, self.n_workers, self.tell = output, runner, n_workers, tell
        self.failures: dict[str, str] = {}  # by the job's key
        self._threads = ThreadPoolExecutor(n_workers)
        self._futures: dict[str, Future[bool]] = {}
        self._is_closing = False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing = True
        self.runner.stop()
        self._threads.shutdown(cancel_futures=True)

    def submit(self, name: str, job: Job, evaluations: Evaluations) -> Future[bool]:
        """Whether it succeeds. Submit a job's source before it."""
        key = json.dumps([job.key, evaluations])
        if key not in self._futures:
            source = [future for other, future in self._futures.items() if job.source and job.source.key in other]
            self._futures[key] = self._threads.submit(self._run, f"{name}, seed {job.seed}", job, evaluations, source)
        return self._futures[key]

    def _run(self, name: str, job: Job, evaluations: Evaluations, source: list[Future[bool]]) -> bool:
        if is_done(job, evaluations, self.output):
            return True
        problem = (
            self._work(job, evaluations)
            if all(each.result() for each in source)
            else "The run that it starts from failed."
        )
        if problem and not self._is_closing:
            self.failures[job.key] = f"{name}: {problem}"
            self.tell(f"Failed: {self.failures[job.key]}")
        elif not problem:
            self.tell(f"Done: {name}")
        return not problem

    def _work(self, job: Job, evaluations: Evaluations) -> str | None:
        """Give what went wrong, if anything."""
        if changed := job.changed_modules():  # its result would pass for one of the earlier code
            return f"{', '.join(changed)} changed while the study was running. Run the study again."
        job.folder(self.output).mkdir(parents=True, exist_ok=True)
        status = self.runner.run(write_order(job, evaluations, self.output))
        if status == 0:
            return None
        if self._is_closing:
            return "The study was stopped."
        log = job.folder(self.output) / LOG
        lines = log.read_text(errors="replace").strip().splitlines()
        cause = f"Ended by signal {-status}." if status < 0 else "".join(lines[-1:])
        return f"{cause} (see {log})"
