"""Where a study's jobs run."""

import json
import os
import subprocess
import sys
import threading
import uuid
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
        """Have the jobs under way write their checkpoints and end, and start no more."""


class LocalRunner(Runner):
    """A process for each job, on this machine."""

    def start(self) -> None:
        self._processes: list[WorkerProcess] = []
        self._lock, self._is_stopped = threading.Lock(), False

    def count_places(self) -> int:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def run(self, order: Order) -> int:
        with self._lock:
            if self._is_stopped:
                return 1
            self._processes.append(process := WorkerProcess(order, {}, is_detached=True))
        with process:
            return process.wait()

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for process in self._processes:
                process.ask_to_stop()


class WorkerProcess(subprocess.Popen):
    """:param is_detached: whether it has a session of its own. It then gets Ctrl-C only once, through the study."""

    def __init__(self, order: Order, variables: dict[str, str], is_detached: bool) -> None:
        folder = Path(order.folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._stop_request = folder / f".stop-{uuid.uuid4().hex}"  # another study's worker may use this folder too
        with (folder / LOG).open("ab") as log:
            super().__init__(
                [sys.executable, "-u", "-m", "sb3_horizon.studies.worker", self._stop_request],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(order.threads)) | variables,
                start_new_session=is_detached,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) * is_detached,  # the same, on Windows
            )
        with self.stdin as pipe:  # type: ignore[union-attr]
            pipe.write(json.dumps(order).encode())

    def ask_to_stop(self) -> None:
        if self.poll() is None:
            self._stop_request.touch()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.wait()
        self._stop_request.unlink(missing_ok=True)
