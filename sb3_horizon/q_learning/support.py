"""Fitting a categorical head's support to the returns."""

import math
from typing import NamedTuple

import torch as th

from sb3_horizon.functional.projection import fit_logit_map, locate
from sb3_horizon.networks.heads import CategoricalHead
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.q_learning.unroll import unroll
from sb3_horizon.replay.batch import Batch
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.sampling import Sampling

HEADROOM = 1.5  # a bound that has to move goes this far past what is needed, so that moves are rare
VALUE_MARGIN = 1.25  # a bound lies at least this far past any Q-value, which is only the mean of a distribution
SLACK = 4  # a support that is this many times wider than is needed shrinks
PRIOR_EXPONENT = 2  # an untrained network gives an atom less weight by this power of its distance from 0
MIN_REVIEW_INTERVAL = 32  # updates
SCANNED_PER_UPDATE = 1024  # a review reads all of replay, so they thin out as it fills
REFIT_DISTRIBUTIONS = 1024
MIN_REFIT_STEPS = 64


class Evidence(NamedTuple):
    replay: Replay
    batch: Batch
    bonuses: th.Tensor | None = None  # those of the batch's rewards


class SupportFitter:
    """Widens the support of a policy's networks when the returns outgrow it, and shrinks it when they leave it empty.

    It always holds 0. Policies that were made or tuned for a task, and so standardise nothing, keep a wide support
    unless all the returns lie between two of its atoms.

    :param extra: the least and the most that a target adds to a reward
    """

    def __init__(self, policy: QPolicy, head: CategoricalHead, extra: tuple[float, float] = (0, 0)) -> None:
        self.policy, self.head, self.extra = policy, head, extra
        self.is_tight = policy.net_args["parts"].standardize_observations
        self.next_review = 0

    @th.no_grad()
    def review(self, evidence: list[Evidence], sampling: Sampling, n_updates: int) -> None:
        """Call this before the update whose number is ``next_review``."""
        replay = evidence[0].replay
        n_scanned = sum(each.replay.size() for each in evidence)
        self.next_review = n_updates + max(MIN_REVIEW_INTERVAL, n_scanned // SCANNED_PER_UPDATE)
        low, high = self.head.atoms[[0, -1]].tolist()
        needed = [bound for each in evidence for bound in self._needed_bounds(*each, sampling)]
        if any(each.replay.timeline.mover_changed[: each.replay.size()].any() for each in evidence):
            needed += [-bound for bound in needed]  # one player's gain is the other's loss
        lowest, highest = min(needed), max(needed)
        slack = SLACK if self.is_tight else HEADROOM * len(self.head.atoms)
        is_slack = 0 < slack * (highest - lowest) < high - low
        if is_slack or lowest < low or highest > high:
            atoms = self.head.spread_atoms(
                HEADROOM * lowest if is_slack or lowest < low else low,
                HEADROOM * highest if is_slack or highest > high else high,
            )
            n_steps = max(REFIT_DISTRIBUTIONS // (2 * self.policy.actions.n_outputs), MIN_REFIT_STEPS)
            # An untrained network has nothing worth keeping.
            self.move_atoms(atoms, replay.sample(n_steps, sampling) if n_updates else None)

    @th.no_grad()
    def move_atoms(self, atoms: th.Tensor, batch: Batch | None) -> None:
        """Give both networks new atoms, and refit their last layers to predict on a batch what they did before.

        :param batch: None for untrained networks, which then expect about 0 whatever the bounds
        """
        networks = self.policy.q_net, self.policy.q_net_target
        atoms = atoms.to(self.head.atoms)
        ranks, identity = th.arange(len(atoms), device=atoms.device), th.eye(len(atoms), device=atoms.device)
        matrix, offset = identity, -PRIOR_EXPONENT * (ranks - atoms.abs().argmin()).abs().log1p()
        if batch is not None:
            logits = th.cat([unroll(network, batch).at_trained_steps().flatten(0, 1) for network in networks])
            logits = logits[th.randperm(len(logits))[:REFIT_DISTRIBUTIONS]]
            if self.head.atoms.diff().min() < atoms[-1] - atoms[0]:
                matrix, offset = fit_logit_map(logits, locate(self.head.atoms, atoms))
            else:  # all the new atoms lie within one old gap, so what the networks predicted says nothing about them
                matrix = identity / logits.abs().max().clamp(min=1)
        for network in networks if batch is not None or self.is_tight else ():
            network.streams.map_outputs(matrix, offset)
        for network in networks:
            network.get_buffer("head.atoms").copy_(atoms)

    def _needed_bounds(
        self, replay: Replay, batch: Batch, bonuses: th.Tensor | None, sampling: Sampling
    ) -> tuple[float, float]:
        """Cover the returns that were seen, and the Q-values, which foresee returns that time limits cut short."""
        rewards = sampling.normalization.rewards(replay.timeline.rewards[: replay.size()])
        lowest_reward, highest_reward = float(rewards.min()) + self.extra[0], float(rewards.max()) + self.extra[1]
        if bonuses is not None:  # never negative
            rewards = rewards + float(bonuses.mean())
            highest_reward += float(bonuses.max())
        returns = replay.timeline.discounted_returns(rewards, sampling.gamma)
        values = VALUE_MARGIN * self.head.expectation(unroll(self.policy.q_net_target, batch).at_trained_steps())
        # A greedy target is never as low as the returns of bad play, so those would only waste atoms.
        worst = sampling.n_steps * min(lowest_reward, 0) + min(float(values.amax(dim=1).min()), 0)
        values = values.gather(1, self.policy.actions.outputs(batch.actions).view(len(values), -1))

        # No return exceeds the best reward, repeated for ever. This stops overestimates from feeding on more room.
        def for_ever(reward: float) -> float:
            return reward and reward * (1 / (1 - sampling.gamma) if sampling.gamma < 1 else math.inf)

        floor, ceiling = for_ever(min(lowest_reward, 0)), for_ever(max(highest_reward, 0))
        return (
            min(
                max(float(returns.min()), worst if self.is_tight else -math.inf),
                lowest_reward,
                max(float(values.min()), floor),
            ),
            max(float(returns.max()), highest_reward, min(float(values.max()), ceiling)),
        )
