"""Rainbow, C51, Horizon-DQN and RND-PPO for Stable-Baselines3."""

from sb3_horizon import games
from sb3_horizon.export import export_policy
from sb3_horizon.q_learning.algorithms import C51, HDQN, Rainbow
from sb3_horizon.q_learning.learner import QLearner
from sb3_horizon.replay.symmetry import Symmetry
from sb3_horizon.rnd.ppo import RNDPPO
from sb3_horizon.saving.checkpoints import Checkpoints
from sb3_horizon.wrappers import ActionMaskObservation

__version__ = "0.1.0"
__all__ = [
    "C51",
    "HDQN",
    "RNDPPO",
    "ActionMaskObservation",
    "Checkpoints",
    "QLearner",
    "Rainbow",
    "Symmetry",
    "export_policy",
]

games.register_environments()
