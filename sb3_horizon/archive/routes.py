"""Finding a way to succeed from one start, without training."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import gymnasium as gym
import numpy as np

from sb3_horizon.archive.cells import Archive, Route
from sb3_horizon.archive.wrapper import CellFunction, Returning, find_cell_function

PATIENCES = (8, 8, 16, 16, 32, 96)  # steps that a try may take without finding anything. Short ones keep routes short.
LONGEST_HOLD, MOST_HOLDS = 8, 4  # a burst is a few random actions, each held for a few steps
BURST_CHANCE = 0.03  # in each step of the model's
N_LEADERS = 20
RANDOM_SHARE = 0.3  # of the tries, which are nothing but bursts


class RouteFinder:
    """Lets a model play from one start. Where it fails, this goes back, and tries bursts of random actions.

    :param env: one that can save its state, with ``Discrete`` actions
    :param seed: that of its reset, and of the search
    :param cell: as for :class:`~sb3_horizon.ReturnThenExplore`
    :param action_weights: how often to try each action. By default they are equal.
    """

    def __init__(self, env: gym.Env, seed: int, cell: CellFunction | None = None, action_weights: Any = None) -> None:
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise ValueError(f"RouteFinder needs Discrete actions, not {env.action_space}.")
        self.env = Returning(env, Archive(n_leaders=N_LEADERS), find_cell_function(env, cell), share=1.0, seed=seed)
        self.seed = seed
        self.actions = env.action_space.start + np.arange(env.action_space.n)
        weights = np.ones(len(self.actions)) if action_weights is None else np.asarray(action_weights, float)
        self.chances = weights / weights.sum()
        self.n_steps = self.n_tries = 0

    def search(self, model: Any, n_steps: int) -> Route | None:
        """Go on for about so many steps, or until an episode succeeds.

        :param model: one without memory, or None for random actions alone
        """
        last_step = self.n_steps + n_steps
        while not self.env.success and self.n_steps < last_step:
            self._try(model)
            self.n_tries += 1
            self.env.give_up()
            self.env.commit()
        return self.env.success

    def record(self, route: Route) -> dict[str, list[Any]]:
        """An episode for ``add_demonstrations``."""
        return self.env.record(route)

    def _try(self, model: Any) -> None:
        """It ends where an observation comes again, since a route with two actions for one could not be imitated."""
        env, is_first = self.env, not self.n_tries
        observation, _ = env.reset(seed=self.seed if is_first else None)
        plan: Iterator[int | None] = self._plan(is_random=model is None or env.rng.random() < RANDOM_SHARE)
        patience, seen = int(env.rng.choice(PATIENCES)), set()
        if is_first and model is not None:
            plan, patience = repeat(None), max(PATIENCES)
        while env.n_stalled < patience and (key := self._key(observation)) not in seen:
            seen.add(key)
            if (action := next(plan)) is None:
                action = model.predict(observation, deterministic=True)[0]
            observation, _, terminated, truncated, _ = env.step(action)
            self.n_steps += 1
            if terminated or truncated:
                break

    def _key(self, observation: Any) -> bytes:
        return np.asarray(gym.spaces.flatten(self.env.observation_space, observation)).tobytes()

    def _plan(self, is_random: bool) -> Iterator[int | None]:
        """Actions without end, and None where the model chooses."""
        rng = self.env.rng
        while True:
            actions = rng.choice(self.actions, rng.integers(MOST_HOLDS) + 1, p=self.chances)
            burst = actions.repeat(rng.integers(LONGEST_HOLD, size=len(actions)) + 1)
            yield from chain(burst, repeat(None, 0 if is_random else rng.geometric(BURST_CHANCE)))
