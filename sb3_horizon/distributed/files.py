"""Copying a job's folder between machines, a change at a time."""

import contextlib
from pathlib import Path

from sb3_horizon.saving.checkpoints import NAME as CHECKPOINT
from sb3_horizon.saving.files import replacing
from sb3_horizon.studies.orders import TRAINED

Files = dict[str, bytes | None]  # by relative path, with None for one that has been deleted
MILESTONES = (CHECKPOINT, TRAINED)  # what a run can go on from


def read_files(folder: Path) -> Files:
    return Watcher(folder, from_now=False).changes()


def write_files(folder: Path, files: Files) -> None:
    """In such an order that the folder is one to go on from at every moment."""

    def lateness(name: str) -> tuple[bool, ...]:
        return files[name] is None, Path(name).name in MILESTONES, name.endswith(".json")  # which vouches for others

    for name in sorted(files, key=lateness):
        path, content = folder / name, files[name]
        if content is None:
            path.unlink(missing_ok=True)
        else:
            with replacing(path, suffix="") as file:
                file.write(content)


class Watcher:
    """:param from_now: whether the files that are there already count as known"""

    def __init__(self, folder: Path, from_now: bool = True) -> None:
        self.folder = folder
        self._known = self._stamps() if from_now else {}

    def changes(self, only_if_saved: bool = False) -> Files:
        """:param only_if_saved: whether to give none until there is a new milestone"""
        stamps = self._stamps()
        changed = [name for name, stamp in stamps.items() if self._known.get(name) != stamp]
        if only_if_saved and not any(Path(name).name in MILESTONES for name in changed):
            return {}
        try:
            files: Files = {name: (self.folder / name).read_bytes() for name in changed}
        except FileNotFoundError:  # the run has moved on, and the next look finds it settled
            return {}
        deleted, self._known = self._known.keys() - stamps.keys(), stamps
        return files | dict.fromkeys(deleted)

    def _stamps(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        # Milestones are looked at first, so that all that came before one is seen with it.
        for pattern in (*MILESTONES, "*"):
            for path in self.folder.rglob(pattern):
                name = path.relative_to(self.folder).as_posix()
                is_late_milestone = pattern == "*" and path.name in MILESTONES
                with contextlib.suppress(FileNotFoundError):
                    if path.is_file() and not (path.name.startswith(".") or is_late_milestone):
                        stamps[name] = (status := path.stat()).st_mtime_ns, status.st_size
        return stamps
