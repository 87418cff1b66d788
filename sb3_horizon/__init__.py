"""Rainbow, C51, Horizon-DQN and RND-PPO for Stable-Baselines3."""

import importlib
from typing import TYPE_CHECKING, Any

from sb3_horizon import games

if TYPE_CHECKING:
    from sb3_horizon.archive.callback import ReturnThenExplore
    from sb3_horizon.archive.routes import RouteFinder
    from sb3_horizon.envs.two_players import TwoPlayerEnv
    from sb3_horizon.envs.wrappers import ActionMaskObservation
    from sb3_horizon.export import export_policy
    from sb3_horizon.q_learning.algorithms import C51, HDQN, Rainbow
    from sb3_horizon.q_learning.learner import QLearner
    from sb3_horizon.replay.symmetry import Symmetry
    from sb3_horizon.rnd.ppo import RNDPPO
    from sb3_horizon.saving.checkpoints import Checkpoints
    from sb3_horizon.search import Outcomes, Rules, Search

__version__ = "0.1.0"
__all__ = [
    "C51",
    "HDQN",
    "RNDPPO",
    "ActionMaskObservation",
    "Checkpoints",
    "Outcomes",
    "QLearner",
    "Rainbow",
    "ReturnThenExplore",
    "RouteFinder",
    "Rules",
    "Search",
    "Symmetry",
    "TwoPlayerEnv",
    "export_policy",
]
_MODULES = (
    "q_learning.algorithms",
    "rnd.ppo",
    "replay.symmetry",
    "saving.checkpoints",
    "wrappers",
    "export",
    "envs.two_players",
    "search",
    "archive.callback",
    "archive.routes",
)

games.register_environments()


def __getattr__(name: str) -> Any:
    """Import torch only once a class is asked for, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (importlib.import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return [*globals(), *__all__]
