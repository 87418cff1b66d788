"""The update rule, which all the Q-learners share."""

import math
from dataclasses import dataclass

import torch as th

from sb3_horizon.functional.masking import take_actions
from sb3_horizon.functional.returns import double_q
from sb3_horizon.networks.heads import CategoricalHead
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.q_learning.unroll import unroll
from sb3_horizon.replay.batch import Batch
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.sampling import Sampling


@dataclass
class Update:
    """One gradient step of Q-learning. See :class:`~sb3_horizon.QLearner` for the fields."""

    policy: QPolicy
    double_q: bool
    kl_priorities: bool
    max_grad_norm: float | None

    def __call__(self, replay: Replay, sampling: Sampling, batch_size: int, beta: float) -> float:
        """Sample, learn, reprioritise, and return the loss."""
        batch = replay.sample(batch_size, sampling, beta)
        loss, errors = self.loss(batch)
        # One transfer, so that a GPU is waited for once.
        results = th.cat((loss.detach().view(1), errors)).cpu().numpy()
        if not math.isfinite(results[0]):
            raise ValueError(
                "The loss is not finite, so this update was skipped and the weights are unchanged. "
                "Look for NaN or infinite observations, or lower the learning rate."
            )
        self.step(loss)
        if replay.priorities.alpha > 0:
            replay.reprioritise(batch, results[1:])
        return float(results[0])

    def loss(self, batch: Batch) -> tuple[th.Tensor, th.Tensor]:
        """The weighted loss, and each trained step's error."""
        self.policy.set_training_mode(True)
        online_net, target_net = self.policy.q_net, self.policy.q_net_target
        head = online_net.head
        with online_net.noise.shared(), target_net.noise.shared():
            # Unroll.
            online = unroll(online_net, batch)
            predicted = take_actions(online.at_trained_steps(), batch.actions)
            with th.no_grad():
                next_outputs = unroll(target_net, batch).at_bootstrap_steps()
                # Select the next action, and build the target.
                select_by = head.expectation(online.at_bootstrap_steps() if self.double_q else next_outputs)
                chosen = double_q(select_by, next_outputs, self._legal_at_bootstrap_steps(batch))
                target = head.target(batch.rewards, batch.discounts, chosen)
        # Weigh the loss.
        losses = head.loss(predicted, target)
        by_loss = self.kl_priorities and isinstance(head, CategoricalHead)
        errors = losses.detach() if by_loss else head.td_error(predicted.detach(), target)
        return (losses * batch.weights).mean(), errors

    def step(self, loss: th.Tensor) -> None:
        optimizer = self.policy.optimizer
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        for parameter in parameters:
            parameter.grad = None
        loss.backward()
        if self.max_grad_norm is not None:
            th.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
        optimizer.step()

    def _legal_at_bootstrap_steps(self, batch: Batch) -> th.Tensor | None:
        later = self.policy.legal_actions(batch.later_observations)
        if later is None or batch.sequences is None:
            return later
        return th.cat((self.policy.legal_actions(batch.observations), later))[batch.sequences.bootstrap_rows]  # type: ignore[arg-type]
