import pickle

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

from sb3_horizon import QLearner
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.frames import EMPTY, FrameStore


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("shape", "dtype"), [((), np.int64), ((3,), np.float32), ((4, 300), np.uint8)])
def test_the_store_matches_a_dict_of_copies(shape, dtype, seed):
    rng, store, twin = np.random.default_rng(seed), FrameStore(12, shape, dtype), {}
    for turn in range(60):
        entries = rng.choice(12, 3, replace=False)
        values = rng.integers(2, size=(3, *shape[:1], *[1] * len(shape[1:]))) * np.ones((3, *shape), dtype)
        values.reshape(3, -1)[:, -1] += rng.integers(2, size=3)  # a difference in the very last byte
        store.write(entries, values, follows=rng.integers(EMPTY, 12, 3))
        twin.update(zip(entries, values, strict=True))
        if turn % 7 == 0:
            store.clear(entries[:1])
            del twin[entries[0]]
            store = pickle.loads(pickle.dumps(store, protocol=5))
        np.testing.assert_array_equal(store.read(np.array(list(twin))), list(twin.values()))
    store.clear(np.arange(12))
    assert store.n_free == len(store.frames)


def test_a_stack_of_four_costs_about_one_frame_however_often_the_ring_turns():
    replay, film = Replay(500, (4, 84, 84), np.uint8), np.random.default_rng(0).integers(256, size=(104, 84, 84))
    for step in range(1500):
        t = step % 100
        replay.append(film[None, t : t + 4], [0], [0.0], film[None, t + 1 : t + 5], [t == 99], [t == 0])
    assert replay.observations.nbytes / 500 < 8000


class Film(gym.Env):
    """Random frames, `depth` at a time, in episodes of 30 steps. `axis` is where they are stacked, if anywhere."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, depth=1, axis=None):
        self.depth, self.axis = depth, axis
        self.observation_space = gym.spaces.Box(0, 255, self.reset()[0].shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.frames = 0, [self.np_random.integers(256, size=(84, 84), dtype=np.uint8)] * self.depth
        return self._observe(), {}

    def step(self, action):
        self.t, self.frames = (
            self.t + 1,
            [*self.frames[1:], self.np_random.integers(256, size=(84, 84), dtype=np.uint8)],
        )
        return self._observe(), 0.0, False, self.t == 30, {}

    def _observe(self):
        return self.frames[0] if self.axis is None else np.stack(self.frames, self.axis)


STACKS = {
    "VecFrameStack": lambda: VecFrameStack(make_vec_env(lambda: Film(axis=2), 2), 4),
    "Gymnasium": lambda: make_vec_env(lambda: gym.wrappers.FrameStackObservation(Film(), 4), 2),
    "own, channels first": lambda: make_vec_env(lambda: Film(4, axis=0), 2),
    "own, channels last": lambda: make_vec_env(lambda: Film(4, axis=2), 2),
}


@pytest.mark.parametrize("name", STACKS)
def test_any_kind_of_stack_is_stored_once_and_exactly(name):
    model, seen = QLearner("CnnPolicy", STACKS[name](), buffer_size=600, learning_starts=9999), []

    def record(step, _):
        for env, info in enumerate(step["infos"]):
            seen.append([model._last_obs[env], info.get("terminal_observation", step["new_obs"][env])])
        return True

    store = model.learn(1200, record).replay_buffer.observations
    assert store.nbytes / 600 < 8000
    np.testing.assert_array_equal(store.read(np.arange(1200)).reshape(600, 2, 4, 84, 84), seen[600:])
