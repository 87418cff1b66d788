"""The episodes of one variant, over its seeds."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass
class Group:
    """Runs that differ only in their seeds. Each list has an item for each run that has one.

    :param logs: training episodes in order, with ``return``, ``length``, ``steps``, ``episodes`` and ``seconds``
    :param evaluations: evaluation episodes, with ``return`` and ``length``
    :param forecasts: for a distributional agent, the ``predicted`` quantiles of some steps and their ``real`` returns
    """

    name: str
    logs: list[pd.DataFrame] = field(default_factory=list)
    evaluations: list[pd.DataFrame] = field(default_factory=list)
    forecasts: list[dict[str, np.ndarray]] = field(default_factory=list)

    @cached_property
    def pooled(self) -> pd.DataFrame:
        return pd.concat(self.evaluations, ignore_index=True)


def evaluated(groups: list[Group]) -> dict[str, pd.DataFrame]:
    """The evaluation episodes of each group that has any, pooled."""
    return {group.name: group.pooled for group in groups if group.evaluations}
