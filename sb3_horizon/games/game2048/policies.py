"""Q-learning policies for 2048, which derive the legal moves from the board."""

from typing import Any, ClassVar

import torch as th
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3_horizon.games.game2048.extractors import (
    AfterstateExtractor,
    ConvExtractor,
    LegalMoves,
    Log2Extractor,
    SlidBoardExtractor,
    TwoConvExtractor,
)
from sb3_horizon.q_learning.policies import QPolicy


class OneHotBoardPolicy(QPolicy):
    """Two layers of 256 over the one-hot board."""

    default_net_arch: ClassVar[list[int]] = [256, 256]

    def __init__(self, observation_space: spaces.Space, *args: Any, **kwargs: Any) -> None:
        legal_moves = LegalMoves(observation_space)
        super().__init__(observation_space, *args, **kwargs)
        self.legal_moves = legal_moves

    def legal_actions(self, observations: PyTorchObs) -> th.Tensor:
        return self.legal_moves(observations)


class Log2BoardPolicy(OneHotBoardPolicy):
    """Two layers of 256 over the 16 exponents."""

    extractor_class = Log2Extractor


class TwoConvBoardPolicy(OneHotBoardPolicy):
    """Two convolutions over the one-hot board, then one layer of 256, as in the 2048 paper's QR-DQN."""

    extractor_class = TwoConvExtractor
    default_net_arch: ClassVar[list[int]] = [256]


class ConvBoardPolicy(OneHotBoardPolicy):
    """Filters over the rows, columns and 2 x 2 squares of the board, then one layer of 128."""

    extractor_class = ConvExtractor
    default_net_arch: ClassVar[list[int]] = []


class AfterstatePolicy(ConvBoardPolicy):
    """A move's value is its points, plus what one shared network makes of the slid board."""

    extractor_class = AfterstateExtractor


class SurvivalPolicy(ConvBoardPolicy):
    """The afterstate policy for ``SurvivalReward``. All moves earn the same, so the slid board alone decides."""

    extractor_class = SlidBoardExtractor
