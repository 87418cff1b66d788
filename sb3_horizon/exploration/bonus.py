"""The novelty bonus in a Q-learner's update. It is worked out anew for each batch, so it is never stale."""

from typing import NamedTuple, Self

import numpy as np
import torch as th

from sb3_horizon.backends.optimizer import optimizer_step
from sb3_horizon.devices import to_device
from sb3_horizon.replay.batch import Batch, Outcomes
from sb3_horizon.replay.observations import get_rows
from sb3_horizon.rnd.novelty import Novelty


class BonusSchedule(NamedTuple):
    """The numbers that move during a run, as tensors."""

    weight: th.Tensor
    learning_rates: th.Tensor

    @classmethod
    def now(cls, novelty: Novelty, intrinsic_coef: float, device: th.device) -> Self:
        numbers = intrinsic_coef, [novelty.learning_rate]
        return cls(*(to_device(np.array(each, np.float32), device) for each in numbers))


def bonuses(novelty: Novelty, outcomes: Outcomes, weight: th.Tensor) -> th.Tensor:
    """(steps, n_steps): what each of a batch's summed rewards gains, before its discount."""
    return weight * novelty(outcomes.observations).take(outcomes.windows)


def with_bonus(batch: Batch, novelty: Novelty, schedule: BonusSchedule) -> Batch:
    """Add the bonus to a batch's rewards, and then train the predictor."""
    outcomes = batch.outcomes
    assert outcomes is not None
    rewards = batch.rewards + (bonuses(novelty, outcomes, schedule.weight) * outcomes.discounts).sum(dim=1)
    train_predictor(novelty, batch, schedule, novelty.is_warm_on_device)
    return batch._replace(rewards=rewards)


def train_predictor(novelty: Novelty, batch: Batch, schedule: BonusSchedule, enabled: th.Tensor | None = None) -> None:
    """Take a step on a share of the observations that a batch's rewards came with."""
    outcomes, rewards = batch.outcomes, batch.rewards
    assert outcomes is not None
    # Windows overlap within a sequence, and are counted once.
    n_outcomes = len(rewards) if batch.sequences else outcomes.windows.numel()
    n_picked = max(round(novelty.batch_share * n_outcomes), 1)
    picked = outcomes.windows.take(th.randint(outcomes.windows.numel(), (n_picked,), device=rewards.device))
    loss = novelty.loss(get_rows(outcomes.observations, picked))
    optimizer_step(novelty.optimizer, loss, schedule.learning_rates, enabled=enabled)
