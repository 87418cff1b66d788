"""How a Q-network's outputs stand for the actions of any space.

Each dimension of a space has some levels. A *choice* is what the learner stores: the index of a joint action, or one
level's index for each dimension.
"""

import math
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from torch import nn

from sb3_horizon.envs.masks import choice_counts
from sb3_horizon.functional.masking import greedy_actions

ACTION_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
MAX_JOINT_ACTIONS = 32


class Actions(nn.Module):
    """One output for each action of a ``Discrete`` space. The subclasses serve the other spaces."""

    shape: tuple[int, ...] = ()  # of a choice
    n_decisions = 1  # in a choice

    def __init__(self, space: Any, levels: list[np.ndarray]) -> None:
        super().__init__()
        self.space, self.levels, self.sizes = space, levels, list(map(len, levels))
        self.start = int(space.start) if isinstance(space, spaces.Discrete) else 0
        self.n_outputs = self.n_options = math.prod(self.sizes)  # the options are those in a row of `split`

    def legal(self, mask: th.Tensor | None) -> th.Tensor | None:
        """(batch, outputs), from a mask with an entry for each level of each dimension."""
        return mask

    def split(self, values: th.Tensor, legal: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        """Make a row of each decision: (batch, outputs) gives (batch * decisions, options)."""
        return values, legal

    def outputs(self, choices: th.Tensor) -> th.Tensor:
        """The indices of the outputs that stand for choices."""
        return choices

    def greedy(self, values: th.Tensor, legal: th.Tensor | None) -> th.Tensor:
        """Those of the best legal action."""
        return self.outputs(greedy_actions(*self.split(values, legal)).view(-1, *self.shape))

    def decode(self, choices: Any) -> Any:
        """The environment's actions, as an array for an array and as a tensor for a tensor."""
        return choices + self.start if self.start else choices

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """The choices that are nearest to some of the environment's actions."""
        columns = actions.reshape(len(actions), len(self.levels)).T
        middles = [np.convolve(own, [0.5, 0.5], "valid")[: len(own) - 1] for own in self.levels]
        indices = list(map(np.searchsorted, middles, columns))
        return np.stack(indices, axis=1) if self.shape else np.ravel_multi_index(indices, self.sizes)


class CompoundActions(Actions):
    offsets: th.Tensor
    values: th.Tensor

    def __init__(self, space: Any, levels: list[np.ndarray]) -> None:
        super().__init__(space, levels)
        self.register_buffer("offsets", th.tensor([0, *self.sizes[:-1]]).cumsum(0), persistent=False)
        self.register_buffer("values", th.tensor(np.concatenate(levels).astype(space.dtype)), persistent=False)

    def picked_levels(self, choices: th.Tensor) -> th.Tensor:
        """(batch, dimensions), as indices among the levels of all dimensions."""
        return self.outputs(choices)

    def decode(self, choices: Any) -> Any:
        if isinstance(choices, np.ndarray):
            return self.decode(th.as_tensor(choices, device=self.values.device)).cpu().numpy()
        return self.values[self.picked_levels(choices)].view(-1, *self.space.shape)


class JointActions(CompoundActions):
    """One output for each combination of levels."""

    combinations: th.Tensor

    def __init__(self, space: Any, levels: list[np.ndarray]) -> None:
        super().__init__(space, levels)
        combinations = th.tensor(list(np.ndindex(*self.sizes))) + self.offsets
        self.register_buffer("combinations", combinations, persistent=False)

    def legal(self, mask: th.Tensor | None) -> th.Tensor | None:
        return None if mask is None else mask[:, self.combinations].all(dim=2)

    def picked_levels(self, choices: th.Tensor) -> th.Tensor:
        return self.combinations[choices]


class FactoredActions(CompoundActions):
    """One output for each level, as in DecQN (Seyde et al., 2023). An action's outputs are the mean of its levels'."""

    grid: th.Tensor
    is_level: th.Tensor

    def __init__(self, space: Any, levels: list[np.ndarray]) -> None:
        super().__init__(space, levels)
        self.shape, self.n_decisions = (len(levels),), len(levels)
        self.n_outputs, self.n_options = sum(self.sizes), max(self.sizes)
        is_level = th.arange(self.n_options) < th.tensor(self.sizes)[:, None]  # or else padding
        self.register_buffer("is_level", is_level, persistent=False)
        self.register_buffer("grid", self.offsets[:, None] + th.arange(self.n_options) * is_level, persistent=False)

    def split(self, values: th.Tensor, legal: th.Tensor | None) -> tuple[th.Tensor, th.Tensor | None]:
        values = values[:, self.grid]
        legal = self.is_level.expand_as(values) if legal is None else legal[:, self.grid] & self.is_level
        return values.flatten(0, 1), legal.flatten(0, 1)

    def outputs(self, choices: th.Tensor) -> th.Tensor:
        return choices + self.offsets


def make_actions(space: Any, n_bins: int) -> Actions:
    """:param n_bins: the levels in each dimension of a ``Box``, from its low to its high end"""
    if isinstance(space, spaces.Box):
        spread = np.linspace(space.low.ravel(), space.high.ravel(), n_bins, dtype=float).T
        levels = list(map(np.unique, spread if space.dtype.kind == "f" else spread.round()))
    else:
        starts = np.broadcast_to(getattr(space, "start", 0), space.shape).ravel()
        levels = [start + np.arange(count) for start, count in zip(starts, choice_counts(space), strict=True)]
    if isinstance(space, spaces.Discrete):
        return Actions(space, levels)
    is_few = len(levels) == 1 or math.prod(map(len, levels)) <= MAX_JOINT_ACTIONS
    return (JointActions if is_few else FactoredActions)(space, levels)
