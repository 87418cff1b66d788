import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

from sb3_horizon import C51, HDQN, ActionMaskObservation, QLearner, Rainbow
from sb3_horizon.exploration.bonus import BonusSchedule, bonuses, with_bonus
from tests.envs import OBSERVATION_SPACES, Anything, Chain, Counter, Doors, Lock
from tests.replay.helpers import add_episode, make_replay, make_sampling


@pytest.mark.parametrize(("sequence_length", "burn_in"), [(1, 0), (4, 0), (5, 2)])
def test_each_summed_reward_gains_the_bonus_of_its_own_next_observation_as_it_is_now(sequence_length, burn_in):
    replay, sampling = make_replay(sequence_length=sequence_length, burn_in=burn_in), make_sampling(n_steps=3)
    add_episode(replay, [1] * 9)
    add_episode(replay, [1] * 2, first=20)
    sampling.with_outcomes = True
    batch = replay.sample(200, sampling)
    for weight in (1, 10):
        added = bonuses(lambda observations: observations[:, 0], batch.outcomes, weight) * batch.outcomes.discounts
        for start, reward in zip(batch.observations[:, 0].int().tolist(), batch.rewards + added.sum(1), strict=True):
            reached = range(start + 1, min(start + 3, 9 if start < 20 else 22) + 1)
            assert reward == sum(0.5**k * (1 + weight * each) for k, each in enumerate(reached))


def rewards_with_bonus(model):
    batch = model.replay_buffer.sample(64, model._sampling())
    return with_bonus(
        batch, model.novelty, BonusSchedule.now(model.novelty, model.intrinsic_coef, model.device)
    ).rewards


def test_the_bonus_is_weighted_and_neither_paid_nor_trained_during_the_warm_up():
    model = QLearner("MlpPolicy", Counter(1), rnd=True, rnd_warm_up=50, learning_starts=0, intrinsic_coef=3)
    first = nn.utils.parameters_to_vector(model.novelty.predictor.parameters())
    assert rewards_with_bonus(model.learn(48)).unique().tolist() == [1]
    assert nn.utils.parameters_to_vector(model.novelty.predictor.parameters()).equal(first)
    batch = model.learn(4).replay_buffer.sample(8, model._sampling())
    expected = 1 + 3 * model.novelty(batch.next_observations)
    th.testing.assert_close(
        with_bonus(batch, model.novelty, BonusSchedule.now(model.novelty, 3, model.device)).rewards, expected
    )
    assert not nn.utils.parameters_to_vector(model.novelty.predictor.parameters()).equal(first)


def test_replay_stores_no_bonus_and_serves_a_fading_one():
    settings = {"rnd": True, "rnd_warm_up": 100, "rnd_learning_rate": 3e-3, "n_steps": 1, "seed": 0}
    model = Rainbow(
        "MlpPolicy", make_vec_env(lambda: Chain(0, 0), 4), train_freq=1, intrinsic_coef=0.1, **settings
    ).learn(104)
    early = rewards_with_bonus(model)
    model._support_fitter.next_review = 0
    model.train(gradient_steps=1, batch_size=32)
    assert model.q_net.head.atoms[-1] > early.max()
    model.train(gradient_steps=200, batch_size=32)
    assert rewards_with_bonus(model).max() < early.min() / 100  # the last state's too
    assert not model.replay_buffer.timeline.rewards.any()
    assert {episode["r"] for episode in model.ep_info_buffer} == {0}


def test_the_bonus_opens_a_lock_that_noise_never_does():
    def success(**settings):
        settings |= {"learning_rate": 2e-3, "train_freq": 1, "target_update_interval": 160, "gamma": 0.9, "n_steps": 1}
        model = Rainbow("MlpPolicy", make_vec_env(Lock, 8), rnd_warm_up=200, seed=0, **settings).learn(16_000)
        return evaluate_policy(model, make_vec_env(Lock), 1)[0]

    assert (success(rnd=True), success(rnd=True, intrinsic_coef=0.1), success()) == (1, 1, 0)


@pytest.mark.parametrize("algorithm", [QLearner, C51, HDQN])
@pytest.mark.parametrize("name", [*OBSERVATION_SPACES, "masked, normalised and stacked"])
def test_it_trains_on_every_observation_space_and_all_its_state_comes_back(algorithm, name, tmp_path):
    if name in OBSERVATION_SPACES:
        env = make_vec_env(lambda: Anything(OBSERVATION_SPACES[name]), 2)
    else:
        env = VecFrameStack(VecNormalize(make_vec_env(Doors, 2, wrapper_class=ActionMaskObservation)), 2)
    model = algorithm("AutoPolicy", env, rnd=True, rnd_warm_up=8, learning_starts=16, batch_size=8).learn(32)
    assert np.isfinite(model.logger.name_to_value["train/loss"])
    model.save(tmp_path / "model")
    loaded = algorithm.load(tmp_path / "model").novelty
    th.testing.assert_close(loaded.state_dict(), model.novelty.state_dict(), rtol=0, atol=0)
    assert len(loaded.optimizer.state) == len(list(loaded.predictor.parameters()))


@pytest.mark.parametrize("saved_with_bonus", [False, True])
def test_the_bonus_can_be_switched_on_or_off_when_loading(saved_with_bonus, tmp_path):
    model = Rainbow("MlpPolicy", Chain(), rnd=saved_with_bonus, rnd_warm_up=0).learn(120)
    model.save(tmp_path / "model")
    loaded = Rainbow.load(tmp_path / "model", Chain(), rnd=not saved_with_bonus)
    th.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict(), rtol=0, atol=0)
    assert (loaded.learn(120).novelty is None) == saved_with_bonus
    if not saved_with_bonus:
        with pytest.raises(ValueError, match="pass its env"):
            Rainbow.load(tmp_path / "model", rnd=True)
