"""The update rule, which all the Q-learners share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3_horizon.backends.autograd import without_gradients
from sb3_horizon.backends.optimizer import optimizer_step
from sb3_horizon.backends.precision import MixedPrecision
from sb3_horizon.exploration.bonus import BonusSchedule, with_bonus
from sb3_horizon.functional.losses import conservative_loss
from sb3_horizon.functional.masking import take_actions
from sb3_horizon.functional.munchausen import Munchausen
from sb3_horizon.functional.returns import double_q
from sb3_horizon.networks.heads import CategoricalHead
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.q_learning.unroll import Unroll, unroll
from sb3_horizon.replay.batch import Batch
from sb3_horizon.rnd.novelty import Novelty


@dataclass(frozen=True)
class Update:
    """One gradient step, as a function of fixed-shape tensors. See :class:`~sb3_horizon.QLearner` for the fields."""

    policy: QPolicy
    double_q: bool = False
    kl_priorities: bool = False
    max_grad_norm: float | None = None
    munchausen: Munchausen | None = None
    mixed_precision: bool = False
    novelty: Novelty | None = None

    def __call__(
        self, batch: Batch, learning_rates: th.Tensor, bonus: BonusSchedule | None = None, shown: Batch | None = None
    ) -> tuple[th.Tensor]:
        """Give the loss, the gradient's norm and each step's error, as one tensor for the host to read at once.

        :param shown: a batch of demonstrations
        """
        if self.novelty is not None and bonus is not None:
            batch = with_bonus(batch, self.novelty, bonus)
        loss, errors = self.loss(batch)
        if shown is not None:
            loss = loss + self.loss(shown)[0]
        norm = optimizer_step(self.policy.optimizer, loss, learning_rates, self.max_grad_norm)
        return (th.cat((th.stack((loss.detach(), norm)), errors)),)

    def loss(self, batch: Batch) -> tuple[th.Tensor, th.Tensor]:
        """The weighted loss, and each trained step's error. Each network has noise of its own."""
        online_net, target_net, n_rows = self.policy.q_net, self.policy.q_net_target, batch.actions.size(0)
        head = online_net.head
        with MixedPrecision(self.mixed_precision), target_net.noise.shared(n_rows), online_net.noise.shared(n_rows):
            online = unroll(online_net, batch)
            predicted, penalties = self._predict(online, batch)
            with without_gradients(online_net.has_users_code):
                target = self._target(online, unroll(target_net, batch), batch)
        losses = head.loss(predicted, target.clone())  # autograd keeps no tensor from inference mode
        by_loss = self.kl_priorities and isinstance(head, CategoricalHead)
        errors = losses.detach() if by_loss else head.td_error(predicted.detach(), target)
        return (losses if penalties is None else losses + penalties).dot(batch.weights), errors

    def _predict(self, online: Unroll, batch: Batch) -> tuple[th.Tensor, th.Tensor | None]:
        """The outputs for the actions taken. On demonstrations, also a penalty for preferring others."""
        network = online.network
        taken = network.actions.outputs(batch.actions)
        if batch.conservatism is None:
            return online.at_trained_steps(taken), None
        outputs, (weight, temperature) = online.at_trained_steps(), batch.conservatism
        values = network.values(batch.observations, outputs)
        values, legal = network.actions.split(values, self.policy.legal_outputs(batch.observations))
        penalties = conservative_loss(values / temperature, legal, batch.actions.flatten())
        return take_actions(outputs, taken), weight * penalties.view(len(taken), -1).mean(dim=1)

    def _target(self, online: Unroll, target: Unroll, batch: Batch) -> th.Tensor:
        network, head, rewards = online.network, online.network.head, batch.rewards
        next_outputs, legal = target.at_bootstrap_steps(), at_bootstrap_steps(self.policy.legal_outputs, batch)
        select_by = head.expectation(online.at_bootstrap_steps() if self.double_q else next_outputs)
        # The head leaves out a reward that the network knows: so that is taken off, and the next action's is added.
        if (known := at_bootstrap_steps(network.known_rewards, batch)) is not None:
            select_by, own = select_by + known, network.known_rewards(batch.observations)
            rewards = rewards - own.gather(1, batch.actions[:, None])[:, 0]  # type: ignore[union-attr]
        if self.munchausen is None:
            # Select one legal action to bootstrap from.
            if known is not None:
                rewards = rewards + batch.discounts * double_q(select_by, known[..., None], legal)[:, 0]
            selected = double_q(select_by, next_outputs, legal, network.actions.greedy)
            return head.target(rewards, batch.discounts, selected)
        # Or bootstrap from them all, as a soft policy would.
        weights, extra = self.munchausen.policy(select_by, legal)
        if known is not None:
            extra = extra + (weights * known).sum(dim=1)
        values = network.values(batch.observations, target.at_trained_steps())
        rewards = rewards + self.munchausen.bonus(values, self.policy.legal_outputs(batch.observations), batch.actions)
        return head.target(rewards + batch.discounts * extra, batch.discounts, head.blend(next_outputs, weights))


def at_bootstrap_steps(read: Callable[[PyTorchObs], th.Tensor | None], batch: Batch) -> th.Tensor | None:
    """What a function of observations gives, if anything, where each trained step bootstraps from."""
    following = read(batch.next_observations)
    if following is None or batch.sequences is None:
        return following
    return th.cat((read(batch.observations), following))[batch.sequences.bootstrap_rows]  # type: ignore[arg-type]
