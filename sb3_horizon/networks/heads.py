"""Value heads: what a network's outputs for one action mean, and how they are trained."""

from abc import ABC, abstractmethod

import torch as th
from torch import nn
from torch.nn import functional as F

from sb3_horizon.functional.losses import categorical_loss, quantile_loss
from sb3_horizon.functional.projection import locate, locate_evenly, project
from sb3_horizon.functional.returns import bellman, rescale, unrescale

# Until a reward has been seen, a support that fits itself spans next to nothing, so that any reward outgrows it.
UNFITTED_BOUND = 1e-12
Bounds = tuple[float, float] | None


class ValueHead(nn.Module, ABC):
    """Owns the expectation and the loss of one way to represent returns.

    :param n_atoms: the numbers that describe one action's return, unless a subclass sets ``n_outputs`` otherwise
    :param value_rescaling: whether returns are represented on a square-root scale
    :param bounds: the learner's ``v_min`` and ``v_max``, if it has them
    """

    tolerates_bfloat16 = False  # whether outputs in bfloat16 still tell close values apart

    def __init__(self, n_atoms: int, value_rescaling: bool = False, bounds: Bounds = None) -> None:
        super().__init__()
        self.n_outputs = n_atoms
        self.value_rescaling = value_rescaling

    @abstractmethod
    def expectation(self, outputs: th.Tensor) -> th.Tensor:
        """The mean return, in the units of the reward: (..., n_outputs) gives (...)."""

    @abstractmethod
    def target(self, rewards: th.Tensor, discounts: th.Tensor, next_outputs: th.Tensor) -> th.Tensor:
        """What the outputs should be: (batch,), (batch,) and (batch, n_outputs) give (batch, n_outputs)."""

    @abstractmethod
    def blend(self, outputs: th.Tensor, weights: th.Tensor) -> th.Tensor:
        """Average over the actions: (batch, actions, n_outputs) and (batch, actions) give (batch, n_outputs)."""

    @abstractmethod
    def loss(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        """The loss of each row, (batch,)."""

    @abstractmethod
    def td_error(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        """How far each row's mean is from its target's, on the head's own scale, (batch,)."""

    def encode(self, returns: th.Tensor) -> th.Tensor:
        return rescale(returns) if self.value_rescaling else returns

    def decode(self, encoded: th.Tensor) -> th.Tensor:
        return unrescale(encoded) if self.value_rescaling else encoded


class QuantileHead(ValueHead):
    """Evenly spaced quantiles of the return, as in QR-DQN."""

    def quantiles(self, outputs: th.Tensor) -> th.Tensor:
        """In the units of the reward."""
        return self.decode(outputs)

    def expectation(self, outputs: th.Tensor) -> th.Tensor:
        return self.quantiles(outputs).mean(dim=-1)

    def target(self, rewards: th.Tensor, discounts: th.Tensor, next_outputs: th.Tensor) -> th.Tensor:
        return self.encode(bellman(rewards, discounts, self.quantiles(next_outputs)))

    def blend(self, outputs: th.Tensor, weights: th.Tensor) -> th.Tensor:
        return self.encode((weights.unsqueeze(2) * self.decode(outputs)).sum(dim=1))

    def loss(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        return quantile_loss(outputs, target)

    def td_error(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        return (target - outputs).mean(dim=1).abs_()


class ImplicitQuantileHead(QuantileHead):
    """Quantiles at any levels, as in IQN. The second half of its outputs is those levels."""

    def __init__(self, n_atoms: int, value_rescaling: bool = False, bounds: Bounds = None) -> None:
        super().__init__(2 * n_atoms, value_rescaling)

    def quantiles(self, outputs: th.Tensor) -> th.Tensor:
        return self.decode(outputs.chunk(2, dim=-1)[0])

    def loss(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        quantiles, levels = outputs.chunk(2, dim=1)
        return quantile_loss(quantiles, target, levels.detach())

    def td_error(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        return super().td_error(outputs.chunk(2, dim=1)[0], target)


class ScalarHead(QuantileHead):
    """One number under the Huber loss, as in DQN."""

    def __init__(self, n_atoms: int = 1, value_rescaling: bool = False, bounds: Bounds = None) -> None:
        super().__init__(1, value_rescaling)

    def expectation(self, outputs: th.Tensor) -> th.Tensor:
        return self.decode(outputs.squeeze(-1))

    def loss(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        return F.huber_loss(outputs, target, reduction="none").squeeze(1)


class CategoricalHead(ValueHead):
    """Logits over a support of atoms, as in C51. The atoms are evenly spaced, after rescaling if that is on.

    Without ``bounds``, the learner fits the support to the returns.
    """

    tolerates_bfloat16 = True  # logits are small, however large the values
    atoms: th.Tensor

    def __init__(self, n_atoms: int, value_rescaling: bool = False, bounds: Bounds = None) -> None:
        super().__init__(n_atoms, value_rescaling)
        self.register_buffer("atoms", self.spread_atoms(*bounds or (-UNFITTED_BOUND, UNFITTED_BOUND)))

    def spread_atoms(self, low: float, high: float) -> th.Tensor:
        first, last = self.encode(th.tensor([low, high], dtype=th.float64)).tolist()
        return self.decode(th.linspace(first, last, self.n_outputs, dtype=th.float64)).float()

    def expectation(self, outputs: th.Tensor) -> th.Tensor:
        return outputs.softmax(dim=-1) @ self.atoms

    def target(self, rewards: th.Tensor, discounts: th.Tensor, next_outputs: th.Tensor) -> th.Tensor:
        atoms = self.atoms
        positions = (locate if self.value_rescaling else locate_evenly)(bellman(rewards, discounts, atoms), atoms)
        return project(positions, next_outputs.softmax(dim=1), self.n_outputs)

    def blend(self, outputs: th.Tensor, weights: th.Tensor) -> th.Tensor:
        return (weights.unsqueeze(2) * outputs.softmax(dim=2)).sum(dim=1).log()

    def loss(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        return categorical_loss(outputs, target)

    def td_error(self, outputs: th.Tensor, target: th.Tensor) -> th.Tensor:
        # Counted in atoms, so that priorities do not depend on the scale of the rewards.
        ranks = th.arange(self.n_outputs, dtype=outputs.dtype, device=outputs.device)
        return ((target - outputs.softmax(dim=1)) @ ranks).abs_()


HEADS = {
    "scalar": ScalarHead,
    "categorical": CategoricalHead,
    "quantile": QuantileHead,
    "implicit": ImplicitQuantileHead,
}


def head_class(distribution: str | type[ValueHead]) -> type[ValueHead]:
    """The head that a learner's ``distribution`` stands for."""
    found = HEADS.get(distribution) if isinstance(distribution, str) else distribution
    if not (isinstance(found, type) and issubclass(found, ValueHead)):
        raise ValueError(
            "distribution must be 'scalar', 'categorical', 'quantile' or 'implicit', or a subclass of ValueHead, "
            f"not {distribution!r}"
        )
    return found
