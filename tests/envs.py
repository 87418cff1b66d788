"""Tiny environments whose values can be worked out on paper."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Chain(gym.Env):
    """Three steps, seen as 0, 1, 2. Action 1 earns `good` and action 0 earns `bad`.

    With gamma 0.5, V is good * (1.75, 1.5, 1), and action 0 is worth good - bad less.
    """

    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(2)

    def __init__(self, good=1.0, bad=0.0):
        self.good, self.bad = good, bad

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, self.good if action == 1 else self.bad, self.t == 3, False, {}

    def true_values(self):
        best = self.good * np.array([1.75, 1.5, 1.0])
        return np.stack((best - self.good + self.bad, best), axis=1)


class Counter(gym.Env):
    """Observations count the steps and never repeat, even over resets. The reward is always 1."""

    observation_space = spaces.Box(0, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, length=5, truncates=False):
        self.length, self.truncates, self.count = length, truncates, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.count = 0, self.count + 100
        return np.array([self.count], np.float32), {}

    def step(self, action):
        self.t, self.count = self.t + 1, self.count + 1
        ends = self.t == self.length
        return np.array([self.count], np.float32), 1.0, ends and not self.truncates, ends and self.truncates, {}


class Recall(gym.Env):
    """A cue of -1 or 1 shows on the first step alone. On the last, naming it earns 1 and missing it costs 1."""

    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, length=6, cues=(-1, 1)):
        self.length, self.cues = length, cues

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.cue = 0, self.np_random.choice(self.cues)
        return np.array([self.cue, 0], np.float32), {}

    def step(self, action):
        self.t += 1
        ends = self.t == self.length
        reward = float(ends * self.cue * (2 * action - 1))
        return np.array([0, self.t == self.length - 1], np.float32), reward, ends, False, {}


class Doors(gym.Env):
    """Two steps. Action i earns i, but one action at random is illegal and raises. The last state has no legal one."""

    observation_space = spaces.Box(0, 2, (1,), np.float32)

    def __init__(self, start=0):
        self.action_space = spaces.Discrete(3, start=start)

    def action_masks(self):
        return (np.arange(3) != self.closed) & (self.t < 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.closed = 0, self.np_random.choice([1, 2])
        return np.zeros(1, np.float32), {}

    def step(self, action):
        index = action - self.action_space.start
        assert index >= 0
        assert self.action_masks()[index], "an illegal action was played"
        self.t, self.closed = self.t + 1, 2
        return np.full(1, self.t, np.float32), float(index), self.t == 2, False, {}


class Anything(gym.Env):
    """Random observations from any space, in episodes of up to seven steps."""

    action_space = spaces.Discrete(3)

    def __init__(self, observation_space):
        self.observation_space = observation_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.left = self.np_random.integers(1, 8)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.left -= 1
        ends, truncates = self.left == 0, self.np_random.random() < 0.5
        return self.observation_space.sample(), float(action), ends and not truncates, ends and truncates, {}
