"""Ctrl-C in RNDPPO's learn, and then learn again."""

import random
import signal
from contextlib import suppress

import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import RNDPPO
from tests.envs import Counter, Rota

N_SIGNALS = 40
SMALL = {"n_steps": 8, "batch_size": 8, "n_epochs": 2, "seed": 0, "rnd_warm_up": 0}


def finish(model, budget):
    return model.learn(max(budget - model.num_timesteps, 1), reset_num_timesteps=False)


def assert_same(model, other):
    for name in ("policy", "intrinsic_value_net", "novelty"):
        th.testing.assert_close(model.get_parameters()[name], other.get_parameters()[name], rtol=0, atol=0)
    assert (model.num_timesteps, model._n_updates) == (other.num_timesteps, other._n_updates)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_signals_at_random_moments_leave_the_weights_of_an_unbroken_run():
    delays = random.Random(0)
    model = RNDPPO("MlpPolicy", make_vec_env("CartPole-v1", 2), **SMALL).learn(16)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(N_SIGNALS):
            with suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-4, 0.01))
                model.learn(10**6, reset_num_timesteps=False)
    finally:
        signal.signal(signal.SIGALRM, handler)
    finish(model, 0)
    assert_same(model, RNDPPO("MlpPolicy", make_vec_env("CartPole-v1", 2), **SMALL).learn(model.num_timesteps))


def test_an_update_that_is_cut_short_is_undone_and_made_again():
    def interrupt(*_):
        hook.remove()
        raise KeyboardInterrupt

    model = RNDPPO("MlpPolicy", Rota(), **SMALL).learn(8)
    before = {name: weight.clone() for name, weight in model.policy.state_dict().items()}
    hook = model.novelty.optimizer.register_step_post_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        finish(model, 16)
    th.testing.assert_close(model.policy.state_dict(), before, rtol=0, atol=0)
    model.learn(8, reset_num_timesteps=False)
    assert (model._n_updates, model.novelty.return_moments.count) == (6, 24)


def test_a_step_that_is_cut_short_ends_its_episode_as_a_time_limit_would():
    model = RNDPPO("MlpPolicy", Counter(length=99), gamma=0.5, **SMALL)
    model.learn(8, lambda *_: model.num_timesteps < 4)
    with th.no_grad():
        value = model.policy.predict_values(th.tensor([[103.0]])).item()
    model.learn(1, reset_num_timesteps=False)
    buffer = model.rollout_buffer
    assert buffer.observations.ravel().tolist() == [100, 101, 102, 204, 205, 206, 207, 208]
    assert buffer.rewards.ravel()[:4] == pytest.approx([1, 1, 1 + 0.5 * value, 1])
    arrivals = [101, 102, 103, 205, 206, 207, 208, 209]
    assert model.novelty.frame_moments[0].mean.item() == pytest.approx(np.mean(arrivals))
