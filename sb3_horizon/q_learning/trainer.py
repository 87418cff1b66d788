"""The host's side of an update: run the step, read its results, reprioritise."""

import math

import numpy as np
import torch as th

from sb3_horizon.backends.steps import Backend
from sb3_horizon.exploration.bonus import BonusSchedule
from sb3_horizon.q_learning.explorer import UpdateWithExplorer
from sb3_horizon.q_learning.update import Update
from sb3_horizon.replay.batch import Batch
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.replay.timeline import Walk


class Trainer:
    """An update has two halves, so that the environments can step while a GPU works."""

    def __init__(self) -> None:
        self.losses: list[float] = []
        self.gradient_norm = 0.0
        self._under_way: tuple[tuple[Replay, Walk] | None, th.Tensor] | None = None

    def start(
        self,
        update: Update | UpdateWithExplorer,
        backend: Backend,
        sampling: Sampling,
        batch: Batch,
        bonus: BonusSchedule | None = None,
        shown: Batch | None = None,
        source: tuple[Replay, Walk] | None = None,
    ) -> None:
        """:param source: where the batch was drawn, for its priorities to be set"""
        self.finish()
        rates = np.array([group["lr"] for group in update.policy.optimizer.param_groups], np.float32)
        (results,) = backend.run(update, batch, sampling.tensor(rates), bonus, shown)
        self._under_way = source, results

    def finish(self) -> None:
        """Wait for any update that is under way. Call this before replay changes."""
        if self._under_way is None:
            return
        (source, on_device), self._under_way = self._under_way, None
        results = on_device.cpu().numpy()
        loss, self.gradient_norm = results[:2].tolist()
        if not math.isfinite(loss + self.gradient_norm):
            raise ValueError(
                f"The {'gradient' if math.isfinite(loss) else 'loss'} is not finite, so this update was skipped and "
                "the weights are unchanged. Look for NaN or infinite observations, or lower the learning rate."
            )
        if source is not None and source[0].priorities.alpha > 0:
            source[0].reprioritise(source[1], results[2:])
        self.losses.append(loss)
