"""Writing the files of remote ``Monitor`` wrappers on the learner's machine.

A node's disk is not the learner's, and a replaced worker's ``Monitor`` would start its file afresh.
"""

from typing import Any, ClassVar, NamedTuple

from stable_baselines3.common.monitor import ResultsWriter


class Opening(NamedTuple):
    """The arguments of a ``ResultsWriter``."""

    filename: str
    header: dict[str, Any]
    extra_keys: tuple[str, ...]
    override_existing: bool


Message = tuple[Opening, dict[str, Any] | None]  # a file, and an episode's row unless it has only been opened


class RemoteWriter:
    """Stands in for ``ResultsWriter`` in a worker, and leaves all that it is given in ``outbox``."""

    outbox: ClassVar[list[Message]] = []

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.opening = Opening(*args, **kwargs)
        self.outbox.append((self.opening, None))

    def write_row(self, row: dict[str, Any]) -> None:
        self.outbox.append((self.opening, row))

    def close(self) -> None:
        pass


class MonitorFiles:
    """The learner's end."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[ResultsWriter, float]] = {}  # each with the time that its rows count from

    def write(self, messages: list[Message]) -> None:
        for opening, row in messages:
            if opening.filename not in self._files:
                self._files[opening.filename] = ResultsWriter(*opening), opening.header["t_start"]
            if row is not None:
                writer, start = self._files[opening.filename]
                writer.write_row(row | {"t": round(row["t"] + opening.header["t_start"] - start, 6)})

    def close(self) -> None:
        for writer, _ in self._files.values():
            writer.close()
