"""Where a study's jobs run."""

import json
import os
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from pathlib import Path

from sb3_horizon.studies.orders import LOG, Order

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Runner(ABC):
    @abstractmethod
    def start(self) -> None:
        """Called before any of the others."""

    @abstractmethod
    def count_places(self) -> int:
        """The jobs that fit at a time."""

    @abstractmethod
    def run(self, order: Order) -> int:
        """Do a job, leave its files in its folder, and give its exit status. Many threads call this at once."""

    @abstractmethod
    def stop(self) -> None:
        """End the jobs under way, and start no more."""


class LocalRunner(Runner):
    """A process for each job, on this machine. One that is stopped writes a checkpoint if it can."""

    def start(self) -> None:
        self._processes: list[subprocess.Popen] = []
        self._lock, self._is_stopped = threading.Lock(), False

    def count_places(self) -> int:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def run(self, order: Order) -> int:
        with self._lock:
            if self._is_stopped:
                return 1
            self._processes.append(process := start_worker(order, {}, is_detached=True))
        return process.wait()

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for process in self._processes:
                process.terminate()


def start_worker(order: Order, variables: dict[str, str], is_detached: bool) -> subprocess.Popen:
    """:param is_detached: whether it has a session of its own. It then gets Ctrl-C only once, through the study."""
    folder = Path(order.folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOG).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-u", "-m", "sb3_horizon.studies.worker"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(order.threads)) | variables,
            start_new_session=is_detached,
        )
    with process.stdin as pipe:  # type: ignore[union-attr]
        pipe.write(json.dumps(order).encode())
    return process
