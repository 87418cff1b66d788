"""The explorer: a second Q-network that seeks novelty alone, and takes turns with the one that seeks reward.

No weight has to trade the bonus against the reward, and greedy play never sees the bonus. Agent57 (Badia et al., 2020)
keeps the two networks apart in the same way.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch as th

from sb3_horizon.exploration.bonus import BonusSchedule, train_predictor
from sb3_horizon.q_learning.network import Parts
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.q_learning.update import Update
from sb3_horizon.replay.batch import Batch
from sb3_horizon.replay.observations import map_parts
from sb3_horizon.rnd.novelty import Novelty

EXPLORER_SHARE = 0.5  # of the turns, until the cooldown
BONUS_SCALE = 0.3  # which keeps most errors within the quadratic part of the Huber loss
OPTIMISM, MARGIN = 0.1, 0.1  # the weight of the pull on other actions, and how far past the taken one it aims
TINY = 1e-20


def make_explorer(model: Any, parts: Parts) -> QPolicy:
    """The model's own kind of policy, with a scalar head and no memory, since the bonus needs neither."""
    parts = replace(parts, distribution="scalar", value_rescaling=False, recurrent=False)
    arguments = deepcopy(model._policy_arguments())  # which may hold a module
    explorer = model.policy_class(
        model.observation_space, model.action_space, model.lr_schedule, parts=parts, **arguments
    )
    return explorer.to(model.device)


class OptimisticUpdate(Update):
    """Also draws the values of the other actions gently up to just above that of the one taken.

    An action's own data outweighs that pull. So it chiefly lifts those that are seldom tried in a state, which a bonus
    for the states that they lead to could never recommend.
    """

    def loss(self, batch: Batch) -> tuple[th.Tensor, th.Tensor]:
        loss, errors = super().loss(batch)
        values, taken = self.policy.actions.split(self.policy.q_net(batch.observations), None)[0], batch.actions
        own = values.detach().gather(1, taken.view(-1, 1))
        shortfalls = (own + MARGIN - values).relu().scatter(1, taken.view(-1, 1), 0).view(len(taken), -1)
        return loss + OPTIMISM * shortfalls.square().mean(dim=1).dot(batch.weights), errors


@dataclass(frozen=True)
class UpdateWithExplorer:
    """Trains both networks and the predictor on one batch, and gives what :class:`Update` does.

    :param gamma: the explorer's discount
    """

    update: Update
    explorer: QPolicy
    novelty: Novelty
    gamma: float

    @property
    def policy(self) -> QPolicy:
        return self.update.policy

    def __call__(
        self, batch: Batch, learning_rates: th.Tensor, bonus: BonusSchedule, shown: Batch | None = None
    ) -> tuple[th.Tensor]:
        explorer_update = OptimisticUpdate(self.explorer, double_q=True, max_grad_norm=self.update.max_grad_norm)
        (for_novelty,) = explorer_update(self.novelty_batch(batch), learning_rates)
        (for_reward,) = self.update(batch, learning_rates, None, shown)
        train_predictor(self.novelty, batch, bonus)
        # Each network has an equal say in the priorities.
        errors = for_reward[2:] + for_reward[2:].mean() * _relative(for_novelty[2:])
        return (th.cat((th.where(for_novelty[:2].isfinite(), for_reward[:2], for_novelty[:2]), errors)),)

    @th.no_grad()
    def novelty_batch(self, batch: Batch) -> Batch:
        """The same steps as single transitions, which earn the bonus in place of their rewards.

        A bonus is measured against the batch's mean. So it keeps its size while the predictor improves, and ending an
        episode is worth as much as going on through the usual states. An observation earns it only once in an
        episode, or the explorer would linger at each new one.
        """
        outcomes = batch.outcomes
        assert outcomes is not None
        surprises = self.novelty.errors(outcomes.observations).sqrt() * outcomes.are_first
        bonuses = _relative(surprises.take(outcomes.windows)) - 1
        is_summed = outcomes.discounts > 0
        discounts = self.gamma ** th.arange(is_summed.shape[1], device=bonuses.device) * is_summed
        next_observations = batch.next_observations
        if batch.sequences is not None:
            rows = batch.sequences.bootstrap_rows
            next_observations = map_parts(lambda *parts: th.cat(parts)[rows], batch.observations, next_observations)
        return batch._replace(
            rewards=BONUS_SCALE * (discounts * bonuses).sum(dim=1),
            discounts=self.gamma ** is_summed.sum(dim=1) * (batch.discounts != 0),
            next_observations=next_observations,
            sequences=None,
        )


def _relative(sizes: th.Tensor) -> th.Tensor:
    return sizes / (sizes.mean() + TINY)
