"""Schedules for epsilon."""

import math
from dataclasses import dataclass

DQN_INITIAL_EPS, DQN_FINAL_EPS = 1.0, 0.05


@dataclass(frozen=True)
class Decay:
    """Goes from ``start`` to ``end`` over the first ``fraction`` of a run, by equal steps or by equal factors."""

    start: float
    end: float
    fraction: float
    exponential: bool = False

    def __call__(self, progress_remaining: float) -> float:
        progress = 1 - progress_remaining
        if progress >= self.fraction or self.start == self.end:
            return self.end
        share = progress / self.fraction
        if self.exponential:
            return self.start * (self.end / self.start) ** share
        return self.start + share * (self.end - self.start)


@dataclass(frozen=True)
class StepDecay:
    """Falls from ``start`` by a factor of ``exp(-rate)`` at each transition, down to ``end``, whatever the budget."""

    start: float
    end: float
    rate: float

    def at(self, n_transitions: int) -> float:
        return max(self.start * math.exp(-self.rate * n_transitions), self.end)


def epsilon_schedule(
    start: float | None, end: float | None, fraction: float, decay: str | float, noisy: bool
) -> Decay | StepDecay:
    """Fill in what is not given: a noisy learner needs no epsilon, and any other gets DQN's."""
    if noisy and start is None and end is None:
        return Decay(0.0, 0.0, fraction)
    start = DQN_INITIAL_EPS if start is None else start
    end = min(start, DQN_FINAL_EPS) if end is None else end
    if not isinstance(decay, str):
        return StepDecay(start, end, decay)
    if decay == "exponential" and start != end and min(start, end) == 0:
        raise ValueError("An exponential decay never reaches 0: set exploration_final_eps above 0, or decay linearly.")
    return Decay(start, end, fraction, decay == "exponential")
