"""Plugging the algorithms into RL Zoo, whose files stay untouched."""

from sb3_horizon.zoo.registration import register

__all__ = ["register"]
