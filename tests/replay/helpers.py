import numpy as np

from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.normalization import Normalization
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.replay.symmetry import Views


def make_replay(capacity=64, **kwargs):
    """Replay whose observations are single numbers."""
    return Replay(capacity, (1,), np.float32, **kwargs)


def make_sampling(gamma=0.5, n_steps=1, symmetries=(), n_actions=2, seed=0):
    return Sampling(gamma, n_steps, Views(symmetries, n_actions), Normalization(), np.random.default_rng(seed))


def add_episode(replay, rewards, first=0, terminated=True, states=None):
    """Add one environment's episode, whose observations count up from `first`."""
    for t, reward in enumerate(rewards):
        replay.append(
            np.array([[first + t]]),
            np.array([t % 2]),
            np.array([reward]),
            np.array([[first + t + 1]]),
            np.array([terminated and t == len(rewards) - 1]),
            np.array([t == 0]),
            None if states is None else states[t : t + 1],
        )
