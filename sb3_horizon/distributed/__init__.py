"""Environments and studies on a Ray cluster. This needs the ``ray`` extra."""

from sb3_horizon.distributed.vec_env import RayVecEnv

__all__ = ["RayVecEnv"]
