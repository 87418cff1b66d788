"""Policies with which SB3's own ``DQN`` and ``PPO`` and sb3-contrib's ``QRDQN`` play 2048, shaped as in the paper."""

from typing import Any

import torch as th
from gymnasium import spaces
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from sb3_horizon.functional.masking import greedy_actions
from sb3_horizon.games.game2048.extractors import LegalMoves, Log2Extractor, MlpExtractor, TwoConvExtractor
from sb3_horizon.rnd.policies import MaskedActorCriticPolicy


class TargetMask(LegalMoves):
    """A forward hook that sinks a target network's values of illegal moves, (batch, ..., moves), below all others.

    The online network needs its own unmasked, since these algorithms explore illegal moves too, and learn from them.
    """

    def hook(self, network: nn.Module, inputs: tuple[th.Tensor], values: th.Tensor) -> th.Tensor:
        legal = self(*inputs)
        illegal = ~legal & legal.any(dim=1, keepdim=True)  # a finished board's values are multiplied by 0
        return values.masked_fill(illegal.view(len(values), *[1] * (values.dim() - 2), -1), -th.inf)


class DQNBoardPolicy(DQNPolicy):
    """For ``DQN``: two layers of 256 over the 16 exponents."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Discrete, lr_schedule: Schedule, **kwargs: Any
    ) -> None:
        legal_moves = TargetMask(observation_space)
        defaults: dict[str, Any] = {"features_extractor_class": Log2Extractor, "net_arch": [256, 256]}
        super().__init__(observation_space, action_space, lr_schedule, **defaults | kwargs)
        self.legal_moves = legal_moves
        self.q_net_target.register_forward_hook(legal_moves.hook)

    def _predict(self, obs: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        return greedy_actions(self.q_net(obs), self.legal_moves(obs))


class QRDQNBoardPolicy(QRDQNPolicy):
    """For ``QRDQN``: two convolutions, one layer of 256, and 51 quantiles."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Discrete, lr_schedule: Schedule, **kwargs: Any
    ) -> None:
        legal_moves = TargetMask(observation_space)
        defaults: dict[str, Any] = {"features_extractor_class": TwoConvExtractor, "net_arch": [256], "n_quantiles": 51}
        super().__init__(observation_space, action_space, lr_schedule, **defaults | kwargs)
        self.legal_moves = legal_moves
        self.quantile_net_target.register_forward_hook(legal_moves.hook)

    def _predict(self, obs: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        return greedy_actions(self.quantile_net(obs).mean(dim=1), self.legal_moves(obs))


class PPOBoardPolicy(MaskedActorCriticPolicy):
    """For ``PPO`` and ``RNDPPO``: two layers of 256 over the one-hot board, shared by the actor and the critic."""

    extractor_class = MlpExtractor

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, lr_schedule: Schedule, **kwargs: Any
    ) -> None:
        legal_moves = LegalMoves(observation_space)
        super().__init__(observation_space, action_space, lr_schedule, **{"net_arch": []} | kwargs)
        self.legal_moves = legal_moves

    def legal_actions(self, observations: PyTorchObs) -> th.Tensor:
        return self.legal_moves(observations)
