"""Greedy policies for use outside SB3."""

from typing import Any

import cloudpickle
import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import nn
from torch.distributions import Distribution

from sb3_horizon.backends.modules import uncompiled
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.replay.observations import map_parts

EXAMPLE_ROWS = 2  # torch would take a batch of one as fixed


class GreedyPolicy(nn.Module):
    """What ``predict(deterministic=True)`` gives, on tensors."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observations: Any, state: th.Tensor | None = None) -> Any:
        policy, space = self.policy, self.policy.action_space
        if state is not None:
            indices, _, state = policy.act(observations, state, noisy=False)
            return policy.actions.decode(indices), state
        actions = policy._predict(observations, deterministic=True)
        if isinstance(policy, QPolicy) or not isinstance(space, spaces.Box):
            return actions
        low, high = th.tensor(space.low), th.tensor(space.high)
        actions = actions.reshape(-1, *space.shape)
        return th.lerp(low, high, (actions + 1) / 2) if policy.squash_output else actions.clamp(low, high)


def export_policy(model: BaseAlgorithm) -> th.export.ExportedProgram:
    """A model's greedy policy, for the CPU and for batches of any size. ``torch.onnx.export`` takes the result.

    It maps ``observations`` to actions. A recurrent one also takes and gives a ``state`` of (batch, 2, LSTM size),
    which is zero at an episode's start.
    """
    plain = uncompiled(model.policy)
    policy = cloudpickle.loads(cloudpickle.dumps(plain)).cpu()  # deepcopy refuses what training leaves behind
    policy.set_training_mode(False)
    space: Any = getattr(policy, "stored_space", model.observation_space)

    def example(part: spaces.Space) -> th.Tensor:
        return th.from_numpy(np.zeros((EXAMPLE_ROWS, *(part.shape or ())), part.dtype))

    inputs = [map_parts(example, dict(space.spaces) if isinstance(space, spaces.Dict) else space)]
    if isinstance(policy, QPolicy) and policy.q_net.core is not None:
        inputs.append(policy.q_net.core.initial_state(EXAMPLE_ROWS))
    batch = th.export.Dim("batch")
    shapes = tuple(map_parts(lambda _: {0: batch}, each) for each in inputs)
    validates = Distribution._validate_args
    Distribution.set_default_validate_args(False)  # validation branches on values, which an export cannot
    try:
        return th.export.export(GreedyPolicy(policy).requires_grad_(False), tuple(inputs), dynamic_shapes=shapes)
    finally:
        Distribution.set_default_validate_args(validates)
