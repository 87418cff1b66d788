"""The host's side of an update: sample, run the step, reprioritise."""

import math

import numpy as np
import torch as th

from sb3_horizon.backends.steps import Backend
from sb3_horizon.exploration.bonus import BonusSchedule
from sb3_horizon.q_learning.explorer import UpdateWithExplorer
from sb3_horizon.q_learning.update import Update
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.replay.timeline import Walk


class Trainer:
    """An update has two halves, so that the environments can step while a GPU works."""

    def __init__(self) -> None:
        self.losses: list[float] = []
        self.gradient_norm = 0.0
        self._under_way: tuple[Replay, Walk, th.Tensor] | None = None

    def start(
        self,
        update: Update | UpdateWithExplorer,
        backend: Backend,
        replay: Replay,
        sampling: Sampling,
        batch_size: int,
        beta: float,
        bonus: BonusSchedule | None,
    ) -> None:
        self.finish()
        walk = replay.draw(batch_size, sampling)
        rates = np.array([group["lr"] for group in update.policy.optimizer.param_groups], np.float32)
        (results,) = backend.run(update, replay.gather(walk, sampling, beta), sampling.tensor(rates), bonus)
        self._under_way = replay, walk, results

    def finish(self) -> None:
        """Wait for any update that is under way. Call this before replay changes."""
        if self._under_way is None:
            return
        (replay, walk, on_device), self._under_way = self._under_way, None
        results = on_device.cpu().numpy()
        loss, self.gradient_norm = results[:2].tolist()
        if not math.isfinite(loss + self.gradient_norm):
            raise ValueError(
                f"The {'gradient' if math.isfinite(loss) else 'loss'} is not finite, so this update was skipped and "
                "the weights are unchanged. Look for NaN or infinite observations, or lower the learning rate."
            )
        if replay.priorities.alpha > 0:
            replay.reprioritise(walk, results[2:])
        self.losses.append(loss)
