"""A user's module, which registers a game of two and one with masks."""

import gymnasium as gym
from pettingzoo.classic.connect_four import connect_four

from sb3_horizon import TwoPlayerEnv

gym.register("ConnectFour-v0", lambda render_mode=None: TwoPlayerEnv(connect_four.raw_env(render_mode, 1)))
gym.register("Doors-v0", "tests.envs:Doors")
