"""The update rule, which all the Q-learners share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3_horizon.functional.munchausen import Munchausen
from sb3_horizon.functional.returns import double_q
from sb3_horizon.networks.heads import CategoricalHead
from sb3_horizon.networks.optimization import descend
from sb3_horizon.networks.shortcuts import compiled, without_gradients
from sb3_horizon.q_learning.network import QNetwork
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.q_learning.unroll import Unroll, unroll
from sb3_horizon.replay.batch import Batch
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.rnd.novelty import Novelty


@dataclass
class Update:
    """One gradient step of Q-learning. See :class:`~sb3_horizon.QLearner` for the fields."""

    policy: QPolicy
    double_q: bool
    kl_priorities: bool
    max_grad_norm: float | None
    novelty: Novelty | None = None
    torch_compile: bool = False
    munchausen: Munchausen | None = None

    def __call__(self, replay: Replay, sampling: Sampling, batch_size: int, beta: float) -> float:
        """Sample, step down the loss, reprioritise, and return that loss."""
        batch = replay.sample(batch_size, sampling, beta)
        loss, errors = self.loss(batch, with_errors=replay.priorities.alpha > 0)
        # One transfer, so that a GPU is waited for once.
        first = loss.detach().view(1)
        results = (first if errors is None else th.cat((first, errors))).cpu().numpy()
        if not math.isfinite(results[0]):
            raise ValueError(
                "The loss is not finite, so this update was skipped. "
                "Look for NaN or infinite observations, or lower the learning rate."
            )
        descend(self.policy.optimizer, loss, self.max_grad_norm)
        if errors is not None:
            replay.reprioritise(batch, results[1:])
        if self.novelty is not None and self.novelty.is_warm:
            self.novelty.learn(batch.arrivals)
        return float(results[0])

    def loss(self, batch: Batch, with_errors: bool = True) -> tuple[th.Tensor, th.Tensor | None]:
        """The weighted loss, and each trained step's error. Each network has noise of its own."""
        online_net, target_net, n_rows = self.policy.q_net, self.policy.q_net_target, batch.actions.size(0)
        loss = compiled(Update._loss) if self.torch_compile else Update._loss
        with self.policy.rounding, target_net.noise.shared(n_rows), online_net.noise.shared(n_rows):
            return loss(self, online_net, target_net, batch, with_errors)

    def _loss(
        self, online_net: QNetwork, target_net: QNetwork, batch: Batch, with_errors: bool
    ) -> tuple[th.Tensor, th.Tensor | None]:
        head = online_net.head
        # Unroll both networks.
        online = unroll(online_net, batch)
        predicted = online.at_trained_steps(batch.actions)
        with without_gradients():
            target = self._target(online, unroll(target_net, batch), batch)
        # Weigh the loss.
        losses = head.loss(predicted, target.clone())  # autograd keeps no tensor from inference mode
        loss = losses.dot(batch.weights)
        if not with_errors:
            return loss, None
        by_loss = self.kl_priorities and isinstance(head, CategoricalHead)
        errors = losses.detach() if by_loss else head.td_error(predicted.detach(), target)
        return loss, errors

    def _target(self, online: Unroll, target: Unroll, batch: Batch) -> th.Tensor:
        network, head, rewards = online.network, online.network.head, batch.rewards
        next_outputs, legal = target.at_bootstrap_steps(), at_bootstrap_steps(self.policy.legal_actions, batch)
        select_by = head.expectation(online.at_bootstrap_steps() if self.double_q else next_outputs)
        # The head leaves out a reward that the network knows: so that is taken off, and the next action's is added.
        if (known := at_bootstrap_steps(network.known_rewards, batch)) is not None:
            select_by, own = select_by + known, network.known_rewards(batch.observations)
            rewards = rewards - own.gather(1, batch.actions[:, None])[:, 0]  # type: ignore[union-attr]
        if self.munchausen is None:
            # Select one legal action to bootstrap from.
            if known is not None:
                rewards = rewards + batch.discounts * double_q(select_by, known[..., None], legal)[:, 0]
            return head.target(rewards, batch.discounts, double_q(select_by, next_outputs, legal))
        # Or bootstrap from them all, as a soft policy would.
        weights, extra = self.munchausen.policy(select_by, legal)
        if known is not None:
            extra = extra + (weights * known).sum(dim=1)
        values = network.values(batch.observations, target.at_trained_steps())
        rewards = rewards + self.munchausen.bonus(values, self.policy.legal_actions(batch.observations), batch.actions)
        return head.target(rewards + batch.discounts * extra, batch.discounts, head.blend(next_outputs, weights))


def at_bootstrap_steps(read: Callable[[PyTorchObs], th.Tensor | None], batch: Batch) -> th.Tensor | None:
    """What a function of observations gives, if anything, where each trained step bootstraps from."""
    later = read(batch.later_observations)
    if later is None or batch.sequences is None:
        return later
    return th.cat((read(batch.observations), later))[batch.sequences.bootstrap_rows]  # type: ignore[arg-type]
