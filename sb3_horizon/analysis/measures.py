"""Estimates with their 95% intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95
N_RESAMPLES, MOST_LEVELS = 1000, 1000


@dataclass(frozen=True)
class Measure:
    """A named figure. ``low`` and ``high`` are NaN where it has no interval."""

    name: str
    value: float
    low: float = np.nan
    high: float = np.nan
    is_share: bool = False

    @property
    def value_text(self) -> str:
        return self._text(self.value)

    @property
    def interval_text(self) -> str:
        return "" if np.isnan(self.low) else f"{self._text(self.low)} to {self._text(self.high)}"

    def _text(self, number: float) -> str:
        if self.is_share:
            return f"{number:.1%}"
        return f"{number:,.0f}" if abs(self.value) >= 1000 else f"{number:.4g}"


def mean_of(name: str, values: ArrayLike, is_share: bool = False) -> Measure:
    """With Student's interval."""
    values = np.asarray(values, float)
    mean = values.mean()
    if len(values) < 2:
        return Measure(name, mean, is_share=is_share)
    half = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5
    return Measure(name, mean, mean - half, mean + half, is_share)


def share_of(name: str, outcomes: ArrayLike) -> Measure:
    """With Wilson's interval, which also holds when all outcomes or none are true."""
    outcomes = np.asarray(outcomes, bool)
    interval = stats.binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci(CONFIDENCE, method="wilson")
    return Measure(name, outcomes.mean(), interval.low, interval.high, is_share=True)


def over_runs(runs: Sequence[np.ndarray]) -> tuple[Measure, Measure]:
    """The interquartile mean and the mean of some runs' episodes, in which each run weighs the same.

    One bootstrap draws runs, and another episodes within each. The interval is the wider that their standard errors
    give. That over runs takes Student's factor, since percentiles of a few seeds would be far too narrow.
    """
    rng, n_runs, n_episodes = np.random.default_rng(0), len(runs), min(map(len, runs))
    # Equally many evenly spaced quantiles stand for each run. Where runs are short and alike, they are its episodes.
    n_levels = min(max(map(len, runs)), MOST_LEVELS)
    table = np.array([np.quantile(run, (np.arange(n_levels) + 0.5) / n_levels, method="inverted_cdf") for run in runs])
    n_drawn = min(n_episodes, n_levels)

    def errors(draw: Callable[[], np.ndarray]) -> np.ndarray:
        """Of the IQM and of the mean. One resample at a time, since all of them together can take gigabytes."""
        samples = (draw().ravel() for _ in range(N_RESAMPLES))
        return np.std([(_iqm(sample), sample.mean()) for sample in samples], axis=0)

    by_runs = errors(lambda: table[rng.integers(n_runs, size=n_runs)])
    by_episodes = errors(lambda: np.take_along_axis(table, rng.integers(n_levels, size=(n_runs, n_drawn)), axis=1))
    level = (1 + CONFIDENCE) / 2
    run_factor = stats.t.ppf(level, n_runs - 1) * (n_runs / (n_runs - 1)) ** 0.5 if n_runs > 1 else 0
    episode_factor = stats.norm.ppf(level) * (n_drawn / n_episodes) ** 0.5
    halves = np.maximum(run_factor * by_runs, episode_factor * by_episodes)

    def measure(name: str, value: float, half: float) -> Measure:
        return Measure(name, value, value - half, value + half) if n_runs * n_episodes > 1 else Measure(name, value)

    mean = float(np.mean([run.mean() for run in runs]))
    return measure("IQM", _iqm(table.ravel()), halves[0]), measure("Mean", mean, halves[1])


def _iqm(values: np.ndarray) -> float:
    quarter = len(values) // 4
    return np.sort(values)[quarter : len(values) - quarter].mean()
