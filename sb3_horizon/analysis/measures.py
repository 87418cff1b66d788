"""Estimates with their 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95
N_RESAMPLES = 1000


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

    The bootstrap draws runs, and then episodes within each, so its intervals cover the luck of both.
    """
    rng, size = np.random.default_rng(0), min(map(len, runs))
    # Equally many evenly spaced quantiles stand for each run. Where runs are equally long, they are its episodes.
    levels = (np.arange(max(map(len, runs))) + 0.5) / max(map(len, runs))
    table = np.array([np.quantile(run, levels, method="inverted_cdf") for run in runs])
    chosen = rng.integers(len(runs), size=(N_RESAMPLES, len(runs), 1))
    episodes = rng.integers(len(levels), size=(N_RESAMPLES, len(runs), min(size, N_RESAMPLES)))
    resamples, tails = table[chosen, episodes].reshape(N_RESAMPLES, -1), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    return (
        Measure("IQM", stats.trim_mean(table.ravel(), 0.25), *np.quantile(stats.trim_mean(resamples, 0.25, 1), tails)),
        Measure("Mean", np.mean([run.mean() for run in runs]), *np.quantile(resamples.mean(axis=1), tails)),
    )
