"""Running a study's jobs as Ray tasks. Their files travel through Ray, so the nodes need no shared disk."""

import contextlib
import math
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock, Timeout
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sb3_horizon import __version__
from sb3_horizon.checks import check_number
from sb3_horizon.distributed.cluster import connect
from sb3_horizon.distributed.files import Files, Watcher, read_files, write_files
from sb3_horizon.studies.orders import LOCK, LOG, Order
from sb3_horizon.studies.runners import Runner, WorkerProcess

MOST_LOSSES = 3  # of a run's node, before the run counts as failed
SECONDS_BETWEEN_LOOKS = 2.0


class RayRunner(Runner):
    """For :func:`~sb3_horizon.studies.run_study`.

    :param address: the cluster's, by default ``$RAY_ADDRESS``. Without either, one starts on this machine.
    :param cpus: the cores that each run reserves, and its threads
    :param gpus: the GPUs that each run reserves, which may be a share of one
    """

    def __init__(self, address: str | None = None, cpus: int = 1, gpus: float = 0) -> None:
        self.address = address
        self.needs = {
            "CPU": check_number("cpus", cpus, 1, math.inf, is_count=True),
            "GPU": check_number("gpus", gpus, 0, math.inf, is_count=isinstance(gpus, float) and gpus > 1),
        }
        self._waiting: set[Any] = set()  # the tasks that have not begun
        self._lock, self._is_stopped = threading.Lock(), False

    def start(self) -> None:
        connect(self.address)
        self._is_stopped = False
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        options = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": here}
        # Cancelling a task would also cut off its last files. So the tasks ask this event whether to stop.
        self._stop_event: Any = ray.remote(**options)(StopEvent).remote()  # type: ignore[call-overload]

    def count_places(self) -> int:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        needs = {kind: amount for kind, amount in self.needs.items() if amount}
        places = sum(min(int(node.get(kind, 0) / amount) for kind, amount in needs.items()) for node in nodes)
        if not places:
            wanted = " and ".join(f"{amount:g} {kind}" for kind, amount in needs.items())
            raise ValueError(f"No node has {wanted} for a run. If more will join, set the number of workers.")
        return places

    def run(self, order: Order) -> int:
        while not self._is_stopped:  # another study may be at this job
            with contextlib.suppress(Timeout), FileLock(Path(order.folder, LOCK), timeout=1):
                return self._run_with_retries(order)
        return 1

    def _run_with_retries(self, order: Order) -> int:
        for _ in range(MOST_LOSSES):
            try:
                return self._attempt(order)
            except RayError as error:
                cause = error.cause if isinstance(error, RayTaskError) else "The run's node or its process was lost."
                with (Path(order.folder) / LOG).open("a") as log:
                    log.write(f"\n{cause}\n")
                if self._is_stopped or isinstance(error, RayTaskError):
                    break
        return 1

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            self._stop_event.set.remote()
            for task in self._waiting:
                ray.cancel(task)

    def _attempt(self, order: Order) -> int:
        """Send what there is of the job, its last checkpoint included, and keep each file that comes back."""
        folder, source = Path(order.folder), order.source and Path(order.source)
        kept = read_files(folder)
        # A fine-tuned run also takes the statistics that are beside its source's model.
        source_files = read_files(source.parent) if source else {}
        resources = {"num_cpus": self.needs["CPU"], "num_gpus": self.needs["GPU"]}
        with self._lock:
            if self._is_stopped:
                return 1
            # Ray's own retries would start from these same files, and not from a later checkpoint.
            task: Any = ray.remote(max_retries=0, **resources)(work).remote(
                order._replace(threads=self.needs["CPU"]), kept, source_files, __version__, self._stop_event
            )
            self._waiting.add(task)
        del kept, source_files
        try:
            for reply in task:
                with self._lock:
                    self._waiting.discard(task)
                changes, status = ray.get(reply)
                write_files(folder, changes)
        finally:
            with self._lock:
                self._waiting.discard(task)
        return status


class StopEvent:
    def __init__(self) -> None:
        self._is_set = False

    def set(self) -> None:
        self._is_set = True

    def is_set(self) -> bool:
        return self._is_set


def work(
    order: Order, kept: Files, source_files: Files, version: str, stop_event: Any
) -> Iterator[tuple[Files, int | None]]:
    """On a node: run the job in a folder of its own. Yield the files that change, and in the end the exit status."""
    if version != __version__:
        raise ValueError(f"This node has sb3-horizon {__version__}, and the study has {version}. Install the same.")
    with tempfile.TemporaryDirectory(prefix="sb3-horizon-") as scratch:
        folder, source_folder = Path(scratch, "job"), Path(scratch, "source")
        write_files(folder, kept)
        write_files(source_folder, source_files)
        watcher = Watcher(folder)
        source = order.source and str(source_folder / Path(order.source).name)
        gpus = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "") if ray.get_gpu_ids() else ""}
        with WorkerProcess(order._replace(folder=str(folder), source=source), gpus, is_detached=False) as process:
            yield {}, None  # to say that it has begun
            while (status := _wait(process)) is None:
                if ray.get(stop_event.is_set.remote()):
                    process.ask_to_stop()
                elif changes := watcher.changes(only_if_saved=True):
                    yield changes, None
            yield watcher.changes(), status


def _wait(process: subprocess.Popen) -> int | None:
    try:
        return process.wait(SECONDS_BETWEEN_LOOKS)
    except subprocess.TimeoutExpired:
        return None
