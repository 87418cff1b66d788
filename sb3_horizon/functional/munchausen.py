"""Munchausen targets (Vieillard et al., 2020), which treat Q-values as the logits of a soft policy."""

import math
from dataclasses import dataclass

import torch as th

LOWEST_LOG_POLICY = -1.0  # times the temperature. Clipping there keeps the bonus finite.


@dataclass(frozen=True)
class Munchausen:
    """Values and legal actions are (batch, actions).

    :param alpha: the weight of the bonus
    :param temperature: that of the soft policy, in the units of the reward
    """

    alpha: float
    temperature: float

    def bonus(self, values: th.Tensor, legal: th.Tensor | None, actions: th.Tensor) -> th.Tensor:
        """What the reward gains, (batch,). It is never positive, and is lowest for actions that the policy shuns."""
        taken = self._log_policy(values, legal).gather(1, actions.unsqueeze(1)).squeeze(1)
        return self.alpha * (self.temperature * taken).clamp(LOWEST_LOG_POLICY, 0)

    def policy(self, values: th.Tensor, legal: th.Tensor | None) -> tuple[th.Tensor, th.Tensor]:
        """Each action's probability, and the temperature times their entropy, (batch,), which a soft value adds."""
        probabilities = self._log_policy(values, legal).exp()
        return probabilities, self.temperature * th.special.entr(probabilities).sum(dim=1)

    def extremes(self, n_actions: int) -> tuple[float, float]:
        """The least and the most that the bonus and the entropy add to a reward."""
        return self.alpha * LOWEST_LOG_POLICY, self.temperature * math.log(n_actions)

    def _log_policy(self, values: th.Tensor, legal: th.Tensor | None) -> th.Tensor:
        logits = values / self.temperature
        if legal is not None:  # a finite floor, since a final state may have no legal action
            logits = logits.where(legal, th.finfo(logits.dtype).min)
        return logits.log_softmax(dim=1)
