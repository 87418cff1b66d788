"""The public path of the threaded ``VecEnv``, by which zoo configs name it."""

from sb3_horizon.envs.threads import ThreadVecEnv

__all__ = ["ThreadVecEnv"]
