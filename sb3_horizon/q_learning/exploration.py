"""Epsilon: its schedules, and the random actions that it starts."""

import math
from dataclasses import dataclass

import numpy as np

DQN_INITIAL_EPS, DQN_FINAL_EPS = 1.0, 0.05
DECAYS = ("linear", "exponential", "sinusoidal", "reward")
N_WAVES = 4
N_RUNGS = 100
HOLD_EXPONENT = 2  # the chance of holding for n steps falls as this power of n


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

    def at(self, n_transitions: int) -> float:
        return max(self.start * math.exp(-self.rate * n_transitions), self.end)


@dataclass(frozen=True)
class RewardDecay:
    """Falls only on proof of learning (Maroti, 2019): by one rung for each episode that clears a rising bar.

    :param returns: the bars of the first and the last rung
    """

    start: float
    end: float
    returns: tuple[float, float]

    def climb(self, rung: int, episode_return: float) -> int:
        bar = np.interp(rung, (0, N_RUNGS - 1), self.returns)
        return min(rung + bool(episode_return >= bar), N_RUNGS)

    def on(self, rung: int) -> float:
        return float(np.interp(rung, (0, N_RUNGS), (self.start, self.end)))


def epsilon_schedule(
    start: float | None,
    end: float | None,
    fraction: float,
    decay: str | float,
    returns: tuple[float, float] | None,
    noisy: bool,
) -> Decay | StepDecay | RewardDecay:
    """Fill in what is not given: a noisy learner needs no epsilon, and any other gets DQN's."""
    if noisy and start is None and end is None:
        return Decay(0.0, 0.0, fraction)
    start = DQN_INITIAL_EPS if start is None else start
    end = min(start, DQN_FINAL_EPS) if end is None else end
    if not isinstance(decay, str):
        return StepDecay(start, end, decay)
    if returns is not None:
        return RewardDecay(start, end, returns)
    if decay == "exponential" and start != end and min(start, end) == 0:
        raise ValueError("An exponential decay never reaches 0: set exploration_final_eps above 0, or decay linearly.")
    return Decay(start, end, fraction, decay)


def spread_epsilon(epsilon: float, spread: float, n_envs: int) -> list[float]:
    """One for each environment, from ``epsilon`` down to its power ``1 + spread``, as in Ape-X."""
    return [epsilon ** (1 + spread * env / max(n_envs - 1, 1)) for env in range(n_envs)]


def hold_random_actions(
    holds: np.ndarray, legal: np.ndarray, epsilon: float | list[float], longest: int, rng: np.random.Generator
) -> np.ndarray:
    """One step of εz-greedy (Dabney et al., 2021). Gives each environment's random action, or -1 where it has none.

    :param holds: (2, n_envs), changed in place: the held actions, and the steps that are left of each
    :param legal: (n_envs, actions). An action is let go once it is illegal.
    """
    actions, steps_left = holds
    steps_left[~legal[np.arange(len(legal)), actions]] = 0
    begins = (steps_left == 0) & (rng.random(len(legal)) < epsilon)
    actions[begins] = np.where(legal[begins], rng.random(legal[begins].shape), -1).argmax(axis=1)
    steps_left[begins] = rng.zipf(HOLD_EXPONENT, begins.sum()).clip(max=longest)
    is_held = steps_left > 0
    steps_left -= is_held
    return np.where(is_held, actions, -1)
