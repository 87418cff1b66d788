"""The archive: one state for each cell, and how often each was seen and failed from."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sb3_horizon.checks import check_number

MAX_CELLS = 2000
SAFE_WEIGHT = 0.02  # of a cell that no failure has followed, beside 1 for one that a failure always has


class Route(NamedTuple):
    """A way from a real reset to a state. Playing it again reaches that state, in any process.

    Each leg is a seed and some actions. The first seed is the reset's, and each later one reseeds ``np_random``.
    """

    origin: Hashable  # the cell that it starts in
    legs: tuple[tuple[int, tuple[Any, ...]], ...] = ()
    length: int = 0
    score: float = 0.0


@dataclass
class Entry:
    """:param snapshot: None after a resume, until the route has been played again
    :param route: None for a snapshot of plain data, which a checkpoint can hold as it is
    """

    snapshot: Any
    route: Route | None = None
    n_seen: int = 0
    n_failed: int = 0

    @property
    def weight(self) -> float:
        """High for a cell that is rarely seen or often failed from. Both wear off, so no dead end holds it for long."""
        return (SAFE_WEIGHT + self.n_failed / max(self.n_seen, 1)) / (1 + self.n_seen) ** 2


class Archive:
    """:param max_cells: the most to keep. A new cell then takes the place of the one that is seen most safely.
    :param n_leaders: if given, draws keep close to so many cells, whose routes score highest
    """

    def __init__(self, max_cells: int = MAX_CELLS, n_leaders: int | None = None) -> None:
        self.n_leaders = n_leaders
        self.max_cells = check_number("max_cells", max_cells, 1, math.inf, is_count=True)
        self.entries: dict[Hashable, Entry] = {}
        self.records: dict[Hashable, tuple[float, int]] = {}  # of the best success from each origin
        self.n_records = 0

    def __len__(self) -> int:
        return len(self.entries)

    def is_shorter(self, cell: Hashable, length: int) -> bool:
        """Whether a route of that length would be the shortest to a cell."""
        entry = self.entries.get(cell)
        return entry is None or entry.route is None or length < entry.route.length

    def put(self, cell: Hashable, snapshot: Any, route: Route | None = None) -> None:
        if cell not in self.entries:
            while len(self) >= self.max_cells:
                del self.entries[min(self.entries, key=lambda each: self.entries[each].weight)]
        entry = self.entries.setdefault(cell, Entry(snapshot))
        entry.snapshot, entry.route = snapshot, route

    def count(self, cell: Hashable, n_seen: int = 0, n_failed: int = 0) -> None:
        if entry := self.entries.get(cell):
            entry.n_seen, entry.n_failed = entry.n_seen + n_seen, entry.n_failed + n_failed

    def draw(self, rng: np.random.Generator) -> Hashable:
        """A cell to return to."""
        weights = np.array([entry.weight for entry in self.entries.values()])
        if self.n_leaders:
            scores = np.array([entry.route.score if entry.route else 0 for entry in self.entries.values()])
            weights /= (1 + np.searchsorted(np.sort(-scores), -scores) / self.n_leaders) ** 3
        return list(self.entries)[rng.choice(len(weights), p=weights / weights.sum())]

    def is_record(self, success: Route) -> bool:
        """Whether it is the best from its origin: by its score, and then by its speed."""
        return (success.score, -success.length) > self.records.get(success.origin, (-math.inf, 0))

    def set_record(self, success: Route) -> bool:
        """Note it if it is one, and say so."""
        if is_record := self.is_record(success):
            self.records[success.origin], self.n_records = (success.score, -success.length), self.n_records + 1
        return is_record

    def get_state(self) -> dict[str, Any]:
        """Plain data, in which routes stand for their snapshots."""
        entries = {
            cell: (
                None if entry.route else entry.snapshot,
                entry.route and tuple(entry.route),
                entry.n_seen,
                entry.n_failed,
            )
            for cell, entry in self.entries.items()
        }
        return {"max_cells": self.max_cells, "entries": entries, "records": self.records, "n_records": self.n_records}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Archive":
        archive = cls(state["max_cells"])
        archive.records, archive.n_records = state["records"], state["n_records"]
        for cell, (snapshot, route, *counts) in state["entries"].items():
            archive.entries[cell] = Entry(snapshot, route and Route(*route), *counts)
        return archive
