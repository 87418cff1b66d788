"""Ctrl-C in learn, and then learn again, as in a notebook."""

import os
import signal
import threading
import time

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import HDQN, Rainbow
from tests.envs import Counter
from tests.saving.runs import make

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")
N_INTERRUPTS = int(os.environ.get("SB3_HORIZON_INTERRUPTS", 60))


class Numbered(gym.Env):
    """Stacks of four frames, each of which is filled with its number. The reward is the newest one's."""

    observation_space, action_space, count = gym.spaces.Box(0, np.inf, (4, 8, 8)), gym.spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        self.count, self.t = self.count + 10, 0
        return self.observe(), {}

    def step(self, action):
        self.count, self.t = self.count + 1, self.t + 1
        return self.observe(), float(self.count + 3), False, self.t == 23, {}

    def observe(self):
        return (self.count + np.arange(4, dtype=np.float32))[:, None, None] * np.ones((8, 8), np.float32)


def ctrl_c_after(seconds, presses=1):
    def press():
        for _ in range(presses):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(1e-5)

    return threading.Timer(seconds, press)


def assert_replay_is_whole(replay):
    slots, timeline, store = np.arange(replay.size()), replay.timeline, replay.observations
    before, after = store.read(2 * slots), store.read(2 * slots + 1)
    np.testing.assert_array_equal(after, before + 1)
    np.testing.assert_array_equal(timeline.rewards[slots], after[:, -1, 0, 0])
    linked = timeline.successors[slots] >= 0
    np.testing.assert_array_equal(before[timeline.successors[slots][linked]], after[linked])
    np.testing.assert_array_equal(
        store.users, np.bincount(store.table[: 2 * len(slots)].ravel(), None, len(store.users))
    )
    assert sorted(store.free[: store.n_free]) == np.flatnonzero(store.users == 0).tolist()


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
@pytest.mark.parametrize("presses", [1, 2])
def test_interrupts_at_random_moments_lose_and_corrupt_nothing(algorithm, presses):
    model = make(algorithm, make_vec_env(Numbered, 3), train_freq=20, torch_compile=False).learn(200)
    for delay in np.random.default_rng(0).uniform(0, 0.015, N_INTERRUPTS):
        timer = ctrl_c_after(delay, presses)

        def start_timer(*_, timer=timer):
            return timer.ident is not None or timer.start() is None

        handler = signal.signal(signal.SIGINT, interrupt_once())
        with pytest.raises(KeyboardInterrupt):
            model.learn(10**6, start_timer, reset_num_timesteps=False)
        timer.join()
        signal.signal(signal.SIGINT, handler)
        assert_replay_is_whole(model.replay_buffer)
        assert presses > 1 or model.replay_buffer.timeline.n_added == model.num_timesteps
    assert np.isfinite(model.policy.parameters_to_vector()).all()


def interrupt_once():
    """A handler that keeps a late second press from reaching pytest."""
    errors = [KeyboardInterrupt()]

    def handler(*_):
        if errors:
            raise errors.pop()

    return handler


def test_ctrl_c_stops_an_environment_that_hangs():
    class Hangs(Counter):
        def step(self, action):
            ctrl_c_after(0).start()
            time.sleep(600)

    with pytest.raises(KeyboardInterrupt):
        make(Rainbow, Hangs()).learn(10)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
