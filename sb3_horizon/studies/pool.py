"""Running jobs side by side, each in a process of its own."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from sb3_horizon.studies.jobs import Job
from sb3_horizon.studies.orders import Evaluations, is_done, write_order

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Pool:
    """Leaving its ``with`` block stops the jobs under way, which write checkpoints if they can.

    :param tell: is given a line as each job ends
    """

    def __init__(self, output: Path, n_workers: int, tell: Callable[[str], object]) -> None:
        self.output, self.n_workers, self.tell = output, n_workers, tell
        self.failures: dict[str, str] = {}  # by the job's key
        self._threads = ThreadPoolExecutor(n_workers)
        self._futures: dict[str, Future[bool]] = {}
        self._processes: list[subprocess.Popen] = []
        self._lock, self._is_closing = threading.Lock(), False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_closing = True
            for process in self._processes:
                process.terminate()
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
        log = job.folder(self.output) / "log.txt"
        log.parent.mkdir(parents=True, exist_ok=True)
        order = json.dumps(write_order(job, evaluations, self.output)).encode()
        command = [sys.executable, "-u", "-m", "sb3_horizon.studies.worker"]
        with self._lock, log.open("ab") as file:
            if self._is_closing:
                return "The study was stopped."
            # In a session of its own, a worker gets Ctrl-C only through the study, and so only once.
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                env=os.environ | ONE_THREAD,
                start_new_session=True,
            )
            self._processes.append(process)
        process.communicate(order)
        if process.returncode == 0:
            return None
        lines = log.read_text(errors="replace").strip().splitlines()
        cause = f"Ended by signal {-process.returncode}." if process.returncode < 0 else "".join(lines[-1:])
        return f"{cause} (see {log})"
