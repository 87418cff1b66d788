from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import HDQN, Rainbow
from sb3_horizon.exploration.rules import MEAN_TURN, take_turns
from sb3_horizon.q_learning.explorer import BONUS_SCALE, UpdateWithExplorer
from sb3_horizon.replay.observations import checksums
from sb3_horizon.replay.timeline import Timeline
from tests.envs import Anything, Chain
from tests.q_learning.test_learning import train, values_along
from tests.replay.helpers import add_episode, make_replay, make_sampling


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_explorer_earns_the_bonus_above_the_batchs_mean_at_its_own_discount(unit):
    replay, sampling = make_replay(), make_sampling(gamma=0.9, n_steps=2)
    add_episode(replay, [7] * 3)
    sampling.with_outcomes = True
    batch = replay.gather(replay.timeline.walk(np.arange(3), 3, 2, 0.9), sampling, beta=1)
    novelty = SimpleNamespace(errors=lambda observations: (unit * observations[:, 0]) ** 2)
    seen = UpdateWithExplorer(None, None, novelty, gamma=0.5).novelty_batch(batch)
    one, two, three = np.array([1, 2, 3]) / np.mean([1, 2, 2, 3, 3, 3]) - 1
    np.testing.assert_allclose(seen.rewards / BONUS_SCALE, [one + two / 2, two + three / 2, three], atol=1e-6)
    assert seen.discounts.tolist() == [0.25, 0, 0]


def test_turns_last_until_an_episode_ends_or_a_rare_toss():
    rng, turns = np.random.default_rng(0), np.zeros(100_000, np.int8)
    first, second = (take_turns(turns, 0.3, rng.random((len(turns), 2))) for _ in range(2))
    assert first.mean() == pytest.approx(0.3, abs=0.01)
    assert (first != second).mean() == pytest.approx(2 * 0.3 * 0.7 / MEAN_TURN, rel=0.25)


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
def test_the_values_that_play_goes_by_hold_no_bonus(algorithm):
    model = train(algorithm, lambda: Chain(0.001), 250, rnd=True, rnd_warm_up=0)
    np.testing.assert_allclose(values_along(model, range(3)), Chain(0.001).true_values(), atol=1e-4)


def test_the_explorer_acts_between_the_warm_up_and_the_end_of_the_cooldown():
    settings = {"rnd": True, "rnd_warm_up": 3000, "learning_starts": 0, "gradient_steps": 0, "exploration_hold": 1}
    model = Rainbow("MlpPolicy", make_vec_env(Chain, 100), noise_std=0, cooldown=0.5, seed=0, **settings)
    with th.no_grad():
        model.explorer.q_net.streams.last_layers[0].bias[1] += 100
    model.policy.legal_actions = lambda observations: th.tensor([True, False]).expand(len(observations), 2)
    shares = model.learn(30_000).replay_buffer.actions[:30_000].reshape(10, -1).mean(axis=1)
    assert shares[0] == 0
    np.testing.assert_allclose(shares[2:], [0.5, 0.5, 0.5, 0.45, 0.35, 0.25, 0.15, 0.05], atol=0.05)


def test_an_observation_earns_the_bonus_once_in_each_episode_of_each_environment():
    timeline = Timeline(capacity=8, sequence_length=1, burn_in=0)
    timeline.cut(n_envs=2)
    found = []
    for rooms, starts in zip(
        [[1, 2], [2, 2], [1, 3], [3, 2], [2, 2]], [[1, 1], [0, 0], [0, 0], [0, 1], [0, 0]], strict=True
    ):
        slots = timeline.append(np.zeros(2), np.zeros(2), np.array(starts))[0]
        timeline.note_visits(checksums({"room": np.array(rooms), "fixed": np.ones((2, 3))}))
        found.append(timeline.is_revisit[slots].tolist())
    assert found == [[0, 0], [0, 1], [1, 0], [0, 0], [1, 1]]


def test_the_explorer_is_charged_for_staying_where_it_is():
    model = Rainbow("MlpPolicy", Anything(gym.spaces.Discrete(2)), rnd=True, n_steps=1, seed=0).learn(60)
    batch = model.replay_buffer.sample(64, model._sampling())
    rewards = UpdateWithExplorer(None, model.explorer, model.novelty, 0.9).novelty_batch(batch).rewards
    are_first = batch.outcomes.are_first.take(batch.outcomes.windows[:, 0])
    assert rewards[~are_first].unique().tolist() == [pytest.approx(-0.3)]
    assert rewards[are_first].min() > -0.3
