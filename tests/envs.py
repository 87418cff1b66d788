"""Tiny environments whose values can be worked out on paper."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

IMAGE = spaces.Box(0, 255, (36, 40, 3), np.uint8)
OBSERVATION_SPACES = {
    "box": spaces.Box(-1, 1, (2, 3)),
    "float64": spaces.Box(-1, 1, (3,), np.float64),
    "booleans": spaces.Box(0, 1, (3,), bool),
    "discrete": spaces.Discrete(4),
    "multi-discrete": spaces.MultiDiscrete([2, 3]),
    "multi-binary": spaces.MultiBinary([2, 3]),
    "image": IMAGE,
    "dict": spaces.Dict(image=IMAGE, n=spaces.Discrete(3), x=spaces.Box(-1, 1, (2,))),
    "small image": spaces.Box(0, 255, (7, 7, 3), np.uint8),
    "auto dict": spaces.Dict(type=IMAGE, small=spaces.Box(0, 255, (7, 7, 3), np.uint8)),
}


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


class Lock(gym.Env):
    """Twelve right choices of three in a row earn 1. A wrong one ends the episode where the first state is."""

    observation_space = spaces.Discrete(13)
    action_space = spaces.Discrete(3)
    code = (2, 0, 1, 1, 0, 2, 2, 1, 0, 0, 2, 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t = self.t + 1 if action == self.code[self.t] else 0
        return self.t, float(self.t == 12), self.t in (0, 12), False, {}


class Picky(gym.Env):
    """Any discrete action space, with random masks in sb3-contrib's layout. An illegal action raises."""

    observation_space = spaces.Box(0, 9, (1,), np.float32)
    state_attributes = ("t", "masks")

    def __init__(self, action_space):
        self.action_space = action_space
        if isinstance(action_space, spaces.MultiBinary):
            self.sizes = [2] * action_space.n
        else:
            self.sizes = [action_space.n] if isinstance(action_space, spaces.Discrete) else action_space.nvec

    def action_masks(self):
        return np.concatenate(self.masks)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self._observe(), {}

    def step(self, action):
        indices = np.ravel(action - getattr(self.action_space, "start", 0)).astype(int)
        assert all(i >= 0 and mask[i] for i, mask in zip(indices, self.masks, strict=True)), "an illegal action"
        self.t += 1
        return self._observe(), 1.0, self.t == 9, False, {}

    def _observe(self):
        self.masks = [self.np_random.permutation(size) <= self.np_random.integers(size) for size in self.sizes]
        return np.full(1, self.t, np.float32)


class Rota(gym.Env):
    """Five steps that earn 1, then a truncation. Only action t % 4 is legal, which the observation does not show.

    The mask is one array, changed in place, and given by `form`: "method", "info", "observation" or None.
    """

    action_space = spaces.Discrete(4)

    def __init__(self, form="method", space=None, strict=True):
        self.form, self.strict, self.n_illegal, self.n_resets = form, strict, 0, 0
        self.mask = np.zeros(4, np.int8)
        self.observation_space = self.seen = space or spaces.Box(0, 1, (1,))
        if form == "method":
            self.action_masks = lambda: self.mask
        if form == "observation":
            self.observation_space = spaces.Dict(observation=self.seen, action_mask=spaces.Box(0, 1, (4,), np.int8))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.n_resets = 0, self.n_resets + 1
        return self._observe()

    def step(self, action):
        assert self.mask[action] or not self.strict, "an illegal action was played"
        self.t, self.n_illegal = self.t + 1, self.n_illegal + 1 - int(self.mask[action])
        observation, info = self._observe()
        return observation, 1.0, False, self.t == 5, info

    def _observe(self):
        self.mask[:] = np.arange(4) == self.t % 4
        if self.form == "observation":
            return {"observation": self.seen.sample(), "action_mask": self.mask.copy()}, {}
        return self.seen.sample(), {"action_mask": self.mask} if self.form == "info" else {}


def train_briefly(algorithm, env, policy="AutoPolicy", callback=None, **settings):
    """A few updates of any of the four classes."""
    small = (
        {"n_steps": 16, "n_epochs": 1} if algorithm.family == "RNDPPO" else {"learning_starts": 28, "buffer_size": 200}
    )
    return algorithm(policy, env, batch_size=16, seed=0, **small | settings).learn(48, callback)


def record(env, n_episodes=2, act=None):
    """Episodes as a user would log them, in lists."""
    episodes = []
    for seed in range(n_episodes):
        observation, _ = env.reset(seed=seed)
        env.action_space.seed(seed)
        observations, steps, masks, is_over = [observation], [], [], False
        while not is_over:
            masks += [env.action_masks()] if hasattr(env, "action_masks") else []
            action = env.action_space.sample() if act is None else act(env)
            observation, reward, terminated, truncated, _ = env.step(action)
            observations.append(observation)
            steps.append((action, reward, terminated, truncated))
            is_over = terminated or truncated
        fields = zip(("actions", "rewards", "terminations", "truncations"), map(list, zip(*steps)), strict=True)  # noqa: B905
        infos = {"infos": {"action_mask": [*masks, env.action_masks()]}} if masks else {}
        episodes.append({"observations": observations, **dict(fields), **infos})
    return episodes
