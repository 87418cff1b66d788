"""Super Mario Bros."""

from sb3_horizon.games.mario.env import MarioFeaturesEnv, MarioPixelsEnv, MarioTilesEnv
from sb3_horizon.games.mario.policies import TilesActorCriticPolicy, TilesPolicy
from sb3_horizon.games.mario.stages import STAGES

__all__ = ["STAGES", "MarioFeaturesEnv", "MarioPixelsEnv", "MarioTilesEnv", "TilesActorCriticPolicy", "TilesPolicy"]
