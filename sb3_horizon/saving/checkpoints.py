"""The callback that writes checkpoints."""

import math
import os
import re
import shutil
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import Timeout
from stable_baselines3.common.callbacks import BaseCallback

from sb3_horizon.checks import check_ranges
from sb3_horizon.saving.files import UnreadableFileError, locked, reading, replacing
from sb3_horizon.saving.trees import get_attributes, read_tree

NAME = "checkpoint.zip"
LOCK = ".checkpoint.lock"
RANGES = {"every_seconds": (0, math.inf), "every_steps": (1, math.inf), "keep": (1, math.inf)}
DAMAGED = object()
WORKER_DIED = (EOFError, ConnectionError)  # a signal to the whole process group also ends SubprocVecEnv's workers


def find_checkpoint(path: str | Path) -> Path:
    path = Path(path) / NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        advice = _earlier_advice(path) or " Train with the Checkpoints callback to write one."
        raise FileNotFoundError(f"There is no checkpoint at {path}.{advice}")
    return path


@contextmanager
def naming_earlier_checkpoints(path: Path) -> Iterator[None]:
    """If that checkpoint turns out to be damaged, say which others there are."""
    try:
        yield
    except UnreadableFileError as error:
        raise UnreadableFileError(f"{error}{_earlier_advice(path)}") from error


def _earlier_advice(path: Path) -> str:
    others = [other for other in _earlier_checkpoints(path.parent).values() if other != path]
    return f" The newest other one is {others[-1]}: pass that to resume()." if others else ""


def _earlier_checkpoints(folder: Path) -> dict[int, Path]:
    """By their numbers, oldest first."""
    paths = {path.stem.removeprefix("checkpoint-"): path for path in folder.glob("checkpoint-*.zip")}
    return dict(sorted((int(text), path) for text, path in paths.items() if re.fullmatch("[1-9][0-9]*", text)))


def read_header(path: str | Path) -> dict[str, Any] | None:
    """A checkpoint's ``run_id``, ``time``, ``settings`` and whether it is ``finished``, or None for a plain model."""
    with reading(path, "zip", "checkpoint") as archive:
        return read_tree(archive, "checkpoint")


def _owner(path: Path) -> object:
    """The id of the run that wrote a file, None for a plain model, or ``DAMAGED``."""
    try:
        return (read_header(path) or {}).get("run_id")
    except UnreadableFileError:
        return DAMAGED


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
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self._path.parent, os.W_OK):
            raise PermissionError(f"Checkpoints cannot write to {self._path.parent}. Choose another folder.")
        lock = self.model._during_learn.enter_context(ExitStack())
        try:
            lock.enter_context(locked(self._path.with_name(LOCK)))
        except Timeout:
            message = f"Another run is writing its checkpoints to {self._path.parent}. Give each run its own folder."
            raise FileExistsError(message) from None
        starts_anew = self.locals["reset_num_timesteps"] and self.model._checkpoints is not self
        run_id = None if starts_anew else self.model._run_id
        self._check_owner(run_id)
        self.model._run_id = run_id or uuid.uuid4().hex
        self.model._checkpoints = self
        self.model._during_learn.enter_context(self._until_training_ends(lock))
        self._schedule()

    def _check_owner(self, run_id: str | None) -> None:
        """Refuse to replace another run's checkpoint. A run that is under way may replace a damaged one."""
        if not self._path.exists():
            return
        owner = _owner(self._path)
        if run_id is None and owner is DAMAGED:
            raise FileExistsError(
                f"{self._path} is damaged, or no checkpoint. Choose another folder.{_earlier_advice(self._path)}"
            )
        if run_id is None or owner not in (run_id, DAMAGED):
            raise FileExistsError(
                f"{self._path} holds a run that this model is not part of. Go on with it through "
                f"{type(self.model).__name__}.resume(), or choose another folder."
            )

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._due_step or time.monotonic() >= self._due_time:
            self._write()

    def _on_step(self) -> bool:
        return self._signal is None

    @contextmanager
    def _until_training_ends(self, lock: ExitStack) -> Iterator[None]:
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
            lock.close()  # before a signal ends the process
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
            self._check_owner(self.model._run_id)  # again, since locks do not cross machines on every file system
            earlier = _earlier_checkpoints(self._path.parent)
            if self._path.exists() and _owner(self._path) is DAMAGED:  # the user may yet get something out of it
                self._path.rename(self._path.with_name(f"{NAME}.damaged-{uuid.uuid4().hex[:8]}"))
            if self.keep > 1 and self._path.exists():  # a second name, so that the first is never missing
                number = max(earlier, default=0) + 1
                earlier[number] = self._path.with_name(f"checkpoint-{number}.zip")
                _link_or_copy(self._path, earlier[number])
        own = [path for path in reversed(earlier.values()) if _owner(path) == self.model._run_id]
        for path in own[self.keep - 1 :]:
            path.unlink()

    def _schedule(self) -> None:
        steps = self.every_steps
        self._due_step = math.inf if steps is None else (self.model.num_timesteps // steps + 1) * steps
        self._due_time = math.inf if self.every_seconds is None else time.monotonic() + self.every_seconds
