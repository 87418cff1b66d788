"""Epsilon's schedules and the cooldown. As any of SB3's, each takes the progress that remains, from 1 to 0."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

DQN_INITIAL_EPS, DQN_FINAL_EPS = 1.0, 0.05
DECAYS = ("linear", "exponential", "sinusoidal", "reward")
N_WAVES = 4
N_RUNGS = 100


class Counts(Protocol):
    """What a schedule may follow in place of the progress. The learner keeps and saves them."""

    num_timesteps: int
    _rung: int
    _cooling_span: float


@dataclass(frozen=True)
class Decay:
    """Goes from ``start`` to ``end`` over the first ``fraction`` of a run.

    :param shape: by equal steps, by equal factors if ``"exponential"``, or in shrinking waves if ``"sinusoidal"``
    """

    start: float
    end: float
    fraction: float
    shape: str = "linear"

    def __call__(self, progress_remaining: float) -> float:
        progress = 1 - progress_remaining
        if progress >= self.fraction or self.start == self.end:
            return self.end
        share = progress / self.fraction
        if self.shape == "exponential":
            return self.start * (self.end / self.start) ** share
        if self.shape == "sinusoidal":
            share = 1 - (1 - share) * math.cos(math.pi * N_WAVES * share) ** 2
        return self.start + share * (self.end - self.start)


@dataclass(frozen=True)
class StepDecay:
    """Falls from ``start`` by a factor of ``exp(-rate)`` at each transition, down to ``end``, whatever the budget."""

    start: float
    end: float
    rate: float
    counts: Counts

    def __call__(self, progress_remaining: float) -> float:
        return max(self.start * math.exp(-self.rate * self.counts.num_timesteps), self.end)


@dataclass(frozen=True)
class RewardDecay:
    """Falls only on proof of learning (Maroti, 2019): by one rung for each episode that clears a rising bar.

    :param returns: the bars of the first and the last rung
    """

    start: float
    end: float
    returns: tuple[float, float]
    counts: Counts

    def __call__(self, progress_remaining: float) -> float:
        return self.start + (self.end - self.start) * self.counts._rung / N_RUNGS

    def end_episode(self, episode_return: float) -> None:
        rung = self.counts._rung
        self.counts._rung = min(rung + bool(episode_return >= np.interp(rung, (0, N_RUNGS - 1), self.returns)), N_RUNGS)


@dataclass(frozen=True)
class Cooldown:
    """Takes a schedule down to 0 over the last ``share`` of each call of ``learn``.

    A run of many short calls is at its end all the time, so this follows the call and not the run.
    """

    schedule: Callable[[float], float]
    share: float
    counts: Counts

    def __call__(self, progress_remaining: float) -> float:
        span = self.share * self.counts._cooling_span
        return self.schedule(progress_remaining) * (progress_remaining / span if progress_remaining < span else 1)


def epsilon_schedule(
    start: float | None,
    end: float | None,
    fraction: float,
    decay: str | float | Callable[[float], float],
    returns: tuple[float, float] | None,
    relies_on_noise: bool,
    counts: Counts,
) -> Callable[[float], float]:
    """Fill in what is not given: a learner that relies on its noise has no epsilon, and any other gets DQN's."""
    if callable(decay):
        return decay
    if relies_on_noise and start is None and end is None:
        return Decay(0.0, 0.0, fraction)
    start = DQN_INITIAL_EPS if start is None else start
    end = min(start, DQN_FINAL_EPS) if end is None else end
    if not isinstance(decay, str):
        return StepDecay(start, end, decay, counts)
    if returns is not None:
        return RewardDecay(start, end, returns, counts)
    if decay == "exponential" and start != end and min(start, end) == 0:
        raise ValueError("An exponential decay never reaches 0: set exploration_final_eps above 0, or decay linearly.")
    return Decay(start, end, fraction, decay)
