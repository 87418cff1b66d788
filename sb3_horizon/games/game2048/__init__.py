"""The game of 2048."""

from sb3_horizon.games.game2048.curriculum import LateStarts
from sb3_horizon.games.game2048.env import Game2048Env
from sb3_horizon.games.game2048.policies import (
    AfterstatePolicy,
    ConvBoardPolicy,
    Log2BoardPolicy,
    OneHotBoardPolicy,
    SurvivalPolicy,
    TwoConvBoardPolicy,
)
from sb3_horizon.games.game2048.shaping import MonotonicityBonus
from sb3_horizon.games.game2048.survival import SurvivalReward
from sb3_horizon.games.game2048.symmetries import SYMMETRIES
from sb3_horizon.games.game2048.vec_env import Game2048VecEnv, batch_games

__all__ = [
    "SYMMETRIES",
    "AfterstatePolicy",
    "ConvBoardPolicy",
    "Game2048Env",
    "Game2048VecEnv",
    "LateStarts",
    "Log2BoardPolicy",
    "MonotonicityBonus",
    "OneHotBoardPolicy",
    "SurvivalPolicy",
    "SurvivalReward",
    "TwoConvBoardPolicy",
    "batch_games",
]
