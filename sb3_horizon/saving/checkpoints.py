"""The callback that writes checkpoints."""

import math
import os
import shutil
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from sb3_horizon.checks import check_ranges
from sb3_horizon.saving.files import reading, replacing
from sb3_horizon.saving.trees import get_attributes, read_tree

NAME = "checkpoint.zip"
RANGES = {"every_seconds": (0, math.inf), "every_steps": (1, math.inf), "keep": (1, math.inf)}
WORKER_DIED = (EOFError, ConnectionError)  # a signal to the whole process group also ends SubprocVecEnv's workers


def find_checkpoint(path: str | Path) -> Path:
    path = Path(path) / NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no checkpoint at {path}. Train with the Checkpoints callback to write one.")
    return path


def read_header(path: str | Path) -> dict[str, Any] | None:
    """A checkpoint's ``run_id``, ``time``, ``settings`` and whether it is ``finished``, or None for a plain model."""
    with reading(path, "zip", "checkpoint") as archive:
        return read_tree(archive, "checkpoint")


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # as on FAT and on many mounts of cloud storage
        shutil.copyfile(source, target)


class Checkpoints(BaseCallback):
    """Saves the whole run to ``checkpoint.zip``, for ``resume``: at intervals, on SIGTERM or Ctrl-C, and at the end.

    :param folder: where to. In a zoo config it defaults to the run's folder.
    :param every_seconds: the time between checkpoints, or None
    :param every_steps: the transitions between checkpoints, or None. Whichever is due first counts.
    :param keep: how many to keep. Earlier ones are named ``checkpoint-N.zip``, where a higher N is newer.
    """

    model: Any

    def __init__(
        self,
        folder: str | Path | None = None,
        every_seconds: float | None = 600,
        every_steps: int | None = None,
        keep: int = 1,
    ) -> None:
        super().__init__()
        self.folder, self.every_seconds, self.every_steps, self.keep = folder, every_seconds, every_steps, keep
        check_ranges(self, RANGES, optional={"every_seconds", "every_steps"}, counts={"every_steps", "keep"})
        self._signal: int | None = None

    def _on_training_start(self) -> None:
        if not hasattr(self.model, "resume"):
            raise ValueError(f"Checkpoints takes sb3-horizon's algorithms, not {type(self.model).__name__}.")
        if self.folder is None:
            raise ValueError("Outside the zoo, Checkpoints needs a folder, as in Checkpoints('checkpoints').")
        self._path = Path(self.folder).absolute() / NAME
        starts_anew = self.locals["reset_num_timesteps"] and self.model._checkpoints is not self
        if starts_anew or self.model._run_id is None:
            self.model._run_id = uuid.uuid4().hex
        if self._path.exists() and not self._is_own(self._path):
            raise FileExistsError(
                f"{self._path} holds a run that this model is not part of. Go on with it through "
                f"{type(self.model).__name__}.resume(), or choose another folder."
            )
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self._path.parent, os.W_OK):
            raise PermissionError(f"Checkpoints cannot write to {self._path.parent}. Choose another folder.")
        self.model._checkpoints = self
        self.model._during_learn.enter_context(self._until_training_ends())
        self._schedule()

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._due_step or time.monotonic() >= self._due_time:
            self._write()

    def _on_step(self) -> bool:
        return self._signal is None

    @contextmanager
    def _until_training_ends(self) -> Iterator[None]:
        """Hold signals back until a checkpoint is safe. After an error, the last one stays as it is."""
        is_main = threading.current_thread() is threading.main_thread()
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
        handlers = {number: handler for number, handler in handlers.items() if handler not in (None, signal.SIG_IGN)}

        def hold(number: int, _: object) -> None:
            self._signal = number
            if number == signal.SIGINT:  # a second Ctrl-C does not wait
                signal.signal(number, handlers[signal.SIGINT])

        for number in handlers:
            signal.signal(number, hold)
        try:
            try:
                yield
            except WORKER_DIED:
                if self._signal is None:
                    raise
            self._write()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            held, self._signal = self._signal, None
        if held is not None:
            signal.raise_signal(held)

    def _write(self) -> None:
        try:
            self._replace_and_prune()
        except OSError as error:  # stopping would lose all that was learnt since the last one
            message = f"No checkpoint was written at step {self.model.num_timesteps:,}, and the last one stays: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        self._schedule()

    def _replace_and_prune(self) -> None:
        with replacing(self._path, "zip") as file:
            self.model._write_checkpoint(file, get_attributes(self, RANGES))
            earlier = self._earlier_numbers()
            if self.keep > 1 and self._path.exists():  # a second name, so that the first is never missing
                earlier.append(max(earlier, default=0) + 1)
                _link_or_copy(self._path, self._earlier_path(earlier[-1]))
        own = [path for path in map(self._earlier_path, reversed(earlier)) if self._is_own(path)]
        for path in own[self.keep - 1 :]:
            path.unlink()

    def _is_own(self, path: Path) -> bool:
        try:
            return (read_header(path) or {}).get("run_id") == self.model._run_id
        except ValueError:  # not a file of ours, or not a whole one
            return False

    def _schedule(self) -> None:
        steps = self.every_steps
        self._due_step = math.inf if steps is None else (self.model.num_timesteps // steps + 1) * steps
        self._due_time = math.inf if self.every_seconds is None else time.monotonic() + self.every_seconds

    def _earlier_numbers(self) -> list[int]:
        suffixes = (path.stem.removeprefix("checkpoint-") for path in self._path.parent.glob("checkpoint-*.zip"))
        return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal() and not suffix.startswith("0"))

    def _earlier_path(self, number: int) -> Path:
        return self._path.with_name(f"checkpoint-{number}.zip")
