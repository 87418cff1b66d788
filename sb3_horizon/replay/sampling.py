"""How stored steps are turned into a batch."""

from typing import Any

import numpy as np
import torch as th

from sb3_horizon.devices import CPU, to_device
from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.observations import Observations, map_parts
from sb3_horizon.replay.symmetry import Views


class Sampling:
    """The learner's side of a draw. None of it is baked into replay, so a saved buffer suits other settings.

    :param gamma: the discount
    :param n_steps: the most rewards to sum before bootstrapping
    :param views: the symmetric views that a sequence may be shown in
    :param normalization: applied after the view
    :param rng: the source of all draws
    :param device: where batches go
    :param with_outcomes: whether batches hold what a bonus needs
    """

    def __init__(
        self,
        gamma: float,
        n_steps: int,
        views: Views,
        normalization: Normalization,
        rng: np.random.Generator,
        device: th.device = CPU,
        with_outcomes: bool = False,
    ) -> None:
        self.gamma, self.n_steps = float(gamma), n_steps
        self.views, self.normalization, self.rng, self.device = views, normalization, rng, device
        self.with_outcomes = with_outcomes

    @property
    def discounts(self) -> np.ndarray:
        """Those of the summed rewards."""
        return np.array([self.gamma**ahead for ahead in range(self.n_steps)], np.float32)

    @property
    def changes_observations(self) -> bool:
        """Whether they have to pass through NumPy."""
        return bool(self.views.symmetries) or self.normalization.changes_observations

    def draw_views(self, count: int) -> np.ndarray:
        return self.rng.integers(len(self.views), size=count) if self.views.symmetries else np.zeros(count, np.int64)

    def observe(self, raw: Observations, views: np.ndarray | None) -> Any:
        """Turn raw observations, which may be overwritten, into a network's input."""
        if views is not None:
            self.views.transform(raw, views)
        return map_parts(self.tensor, self.normalization.observations(raw))

    def tensor(self, array: np.ndarray | th.Tensor) -> th.Tensor:
        return to_device(array, self.device) if isinstance(array, np.ndarray) else array
