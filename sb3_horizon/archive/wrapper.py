"""The wrapper that fills an archive from an environment's episodes, and starts them from it."""

import math
import pkgutil
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random

from sb3_horizon.archive.cells import Archive, Route

BLAMED_STEPS = 30  # a failure counts against the cells of so many steps before it
N_SEEDS = 2**31
type CellFunction = Callable[[Any, dict[str, Any]], Any]


def as_cell(value: Any) -> Hashable:
    """Plain and hashable, so that a checkpoint can hold it."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return tuple(map(as_cell, value))
    if type(value) not in (bool, int, float, str, type(None)) or value != value:
        raise ValueError(f"A cell is a number, a string, or a tuple or an array of those, and cannot hold {value!r}.")
    return value


def saves_state(layer: gym.Env) -> bool:
    return hasattr(layer, "save_state") and hasattr(layer, "load_state")


def find_cell_function(env: gym.Env, given: CellFunction | str | None) -> CellFunction:
    """Also check that the environment can save its state."""
    if not saves_state(env):
        raise ValueError(f"An archive needs save_state() and load_state(snapshot), which {type(env).__name__} lacks.")
    cell = pkgutil.resolve_name(given) if isinstance(given, str) else given or getattr(env, "archive_cell", None)
    if not callable(cell):
        raise ValueError(
            "Pass cell, a function of (observation, info), or give the environment an archive_cell method."
        )
    return cell


def _is_whole(episode: dict[str, Any], route: Route) -> bool:
    """Whether playing a route again came to the same end."""
    return len(episode["rewards"]) == route.length and math.isclose(
        sum(episode["rewards"]), route.score, rel_tol=1e-4, abs_tol=1e-6
    )


class Returning(gym.Wrapper):
    """A step or a reset only reads the archive, so that threads can share one. :meth:`commit` writes to it.

    :param env: one with ``save_state()``, and ``load_state(snapshot)``, which gives what ``reset`` does
    :param cell: a function of an observation and its info
    :param share: the chance that a reset with no seed or options returns to the archive
    :param n_to_record: how many of the archive's first records become demonstrations
    """

    def __init__(
        self, env: gym.Env, archive: Archive, cell: CellFunction, share: float, seed: int, n_to_record: int = 0
    ) -> None:
        super().__init__(env)
        self.archive, self.cell, self.share, self.rng = archive, cell, share, np.random.default_rng(seed)
        self.n_replayed = 0  # steps
        self.n_stalled = 0  # steps since the episode last found a cell, or a shorter way to one
        self.n_to_record = n_to_record
        self.success: Route | None = None  # that of the episode, until the next reset
        self._records: list[tuple[Route, dict[str, Any]]] = []
        self._before: Route | None = None  # the route to this episode's start, or None if that is unknown
        self._found: list[tuple[Hashable, Any, Route]] = []
        self._counts: list[tuple[Hashable, int, int]] = []
        self._lost: list[Hashable] = []

    @property
    def route(self) -> Route:
        assert self._before is not None
        origin, legs, length, score = self._before
        legs = (*legs, (self._seed, tuple(self._actions)))
        return Route(origin, legs, length + len(self._actions), score + self._score)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.give_up()
        if (route := self.success) and self.archive.n_records < self.n_to_record and self.archive.is_record(route):
            self._records.append((route, self.record(route)))  # now, between episodes
        self.success = None
        self._seed = int(self.rng.integers(N_SEEDS)) if seed is None else seed
        returns = seed is None and not options and self.archive and self.rng.random() < self.share
        start = self._return_to(self.archive.draw(self.rng)) if returns else None
        if start is None:
            start = self.env.reset(seed=self._seed, options=options)
            self._before = None if options else Route(as_cell(self.cell(*start)))
        self._actions: list[Any] = []
        self._last_seen: dict[Hashable, int] = {}
        self._score, self.n_stalled = 0.0, 0
        if self._before is not None:
            self._visit(*start)
        return start

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._before is not None:
            self._actions.append(np.asarray(action).tolist())
            self._score += float(reward)
            if not (terminated or truncated):
                self._visit(observation, info)
            elif info.get("is_success", terminated):
                self.success, self._before = self.route, None
        return observation, reward, terminated, truncated, info

    def give_up(self) -> None:
        """Count an episode that has not succeeded as a failure, whatever ended it."""
        if self._before is not None:
            since = len(self._actions) - BLAMED_STEPS
            self._counts += [(cell, 0, 1) for cell, step in self._last_seen.items() if step >= since]
        self._before = None

    def commit(self) -> list[dict[str, Any]]:
        """Write what was found since the last call, and give the episodes that set records."""
        for cell in self._lost:
            self.archive.entries.pop(cell, None)
        for cell, snapshot, route in self._found:
            if self.archive.is_shorter(cell, route.length):
                self.archive.put(cell, snapshot, route)
        for counts in self._counts:
            self.archive.count(*counts)
        episodes = [
            episode for route, episode in self._records if _is_whole(episode, route) and self.archive.set_record(route)
        ]
        self._lost, self._found, self._counts, self._records = [], [], [], []
        return episodes

    def record(self, route: Route) -> dict[str, list[Any]]:
        """Play a route again, which ends any episode under way. Give Minari's fields."""
        steps = list(self._replay(route))
        names = "observations", "actions", "rewards", "terminations", "truncations", "infos"
        fields = dict(zip(names, map(list, zip(*steps, strict=True)), strict=True))
        return {name: values if name in ("observations", "infos") else values[1:] for name, values in fields.items()}

    def _replay(self, route: Route) -> Iterator[tuple[Any, ...]]:
        observation, info = self.env.reset(seed=route.legs[0][0])
        yield observation, None, None, None, None, info
        for number, (seed, actions) in enumerate(route.legs):
            if number:
                self.unwrapped.np_random = np_random(seed)[0]
            for action in (np.array(each, self.action_space.dtype)[()] for each in actions):
                observation, reward, terminated, truncated, info = self.env.step(action)
                self.n_replayed += 1
                yield observation, action, reward, terminated, truncated, info
                if terminated or truncated:
                    return

    def _return_to(self, cell: Hashable) -> tuple[Any, dict[str, Any]] | None:
        entry = self.archive.entries[cell]
        assert entry.route is not None
        if entry.snapshot is None:
            *_, (observation, _, _, terminated, truncated, info) = self._replay(entry.route)
            if terminated or truncated or as_cell(self.cell(observation, info)) != cell:
                self._lost.append(cell)  # the environment has changed, or draws on more than np_random
                return None
            entry.snapshot = self.env.save_state()  # type: ignore[attr-defined]
        start = self.env.load_state(entry.snapshot)  # type: ignore[attr-defined]
        self.unwrapped.np_random, self._before = np_random(self._seed)[0], entry.route
        return start

    def _visit(self, observation: Any, info: dict[str, Any]) -> None:
        assert self._before is not None
        cell, step = as_cell(self.cell(observation, info)), len(self._actions)
        self.n_stalled += 1
        if cell not in self._last_seen:
            if self.archive.is_shorter(cell, self._before.length + step):
                self._found.append((cell, self.env.save_state(), self.route))  # type: ignore[attr-defined]
                self.n_stalled = 0
            self._counts.append((cell, 1, 0))
        self._last_seen[cell] = step
