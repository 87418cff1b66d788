"""How stored steps are turned into a batch."""

from collections.abc import Callable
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
    :param bonus: what reaching an observation adds to the reward. It is asked at each draw, so it is never stale.
    """

    def __init__(
        self,
        gamma: float,
        n_steps: int,
        views: Views,
        normalization: Normalization,
        rng: np.random.Generator,
        device: th.device = CPU,
        bonus: Callable[[Any], th.Tensor] | None = None,
    ) -> None:
        self.gamma, self.n_steps = float(gamma), n_steps
        self.discounts = np.array([gamma**ahead for ahead in range(n_steps)], np.float32)  # of the summed rewards
        self.views, self.normalization, self.rng, self.device = views, normalization, rng, device
        self.bonus = bonus

    def draw_views(self, count: int) -> np.ndarray:
        return self.rng.integers(len(self.views), size=count) if self.views.symmetries else np.zeros(count, np.int64)

    def observe(self, raw: Observations, views: np.ndarray | None) -> Any:
        """Turn raw observations, which may be overwritten, into a network's input."""
        if views is not None:
            self.views.transform(raw, views)
        return map_parts(self.tensor, self.normalization.observations(raw))

    def tensor(self, array: np.ndarray) -> th.Tensor:
        return to_device(array, self.device)
