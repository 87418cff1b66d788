"""What lets the defaults do without a config."""

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import ConstantSchedule
from torch import nn

from sb3_horizon import C51, HDQN, Checkpoints, QLearner, Rainbow, export_policy
from tests.envs import OBSERVATION_SPACES, Anything, Chain, Counter, Recall
from tests.q_learning.test_learning import train, values_along
from tests.saving.runs import assert_same, cartpoles, make, stop_at


@pytest.mark.parametrize("standardizes", [True, False])
def test_the_support_shrinks_once_an_outlier_has_left_replay(standardizes):
    rewards = iter([0] * 9 + [-1000])
    model = train(
        Rainbow,
        lambda: gym.wrappers.TransformReward(Chain(), lambda reward: reward + next(rewards, 0)),
        n_updates=100,
        buffer_size=500,
        standardize_observations=standardizes,
    )
    assert model.q_net.head.atoms[0] < -1000
    model.learn(2000, reset_num_timesteps=False)
    assert model.q_net.head.atoms[0] > -1
    model.learn(1600)
    np.testing.assert_allclose(values_along(model, range(3)), Chain().true_values(), atol=0.1)


def test_values_start_afresh_where_the_old_atoms_said_nothing_of_the_new_ones():
    model = train(C51, Chain, n_updates=100)
    head, fitter = model.q_net.head, model._support_fitter
    for network in (model.q_net, model.q_net_target):
        network.head.atoms.copy_(head.spread_atoms(-1500, 1.5))
    fitter.move_atoms(head.spread_atoms(0, 1.5), model.replay_buffer.sample(64, model._sampling()))
    assert np.max(values_along(model, range(3))) < 0.3  # a refit would put most of the mass on the last atom


def test_the_support_leaves_out_the_losses_of_random_play_and_values_start_near_0():
    model = C51("MlpPolicy", "CliffWalking-v1", learning_starts=1000, learning_rate=0, seed=0).learn(1004)
    timeline = model.replay_buffer.timeline
    assert timeline.discounted_returns(timeline.rewards[:1004], 0.99).min() < -800
    assert model.q_net.head.atoms[0] == pytest.approx(-150)
    assert model.q_net(th.arange(48)).min() > -15


def test_observations_in_any_units_are_learnt_and_their_statistics_are_saved_and_exported(tmp_path):
    def far_out():
        return gym.wrappers.TransformObservation(Chain(), lambda t: [1e4 + 10 * t], gym.spaces.Box(0, 2e4, (1,)))

    observations = np.array([[1e4], [1e4 + 10], [1e4 + 20]], np.float32)
    model = train(C51, far_out)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(
        values_along(C51.load(tmp_path / "model"), observations), Chain().true_values(), atol=0.1
    )
    exported = export_policy(model).state_dict["policy.q_net.standardizer.parts.0.mean"]
    assert exported.item() == pytest.approx(1e4 + 15, abs=2)


@pytest.mark.parametrize("algorithm", [C51, Rainbow])
def test_layers_that_a_user_sizes_keep_their_normalisation(algorithm):
    model = algorithm("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [8, 8, 8]})
    assert sum(isinstance(layer, nn.LayerNorm) for layer in model.q_net.mlp) == 3


def learning_rates(model, *args, **kwargs):
    rates = []
    model.learn(*args, lambda *_: rates.append(model.lr_schedule(model._current_progress_remaining)) or True, **kwargs)
    return rates


@pytest.mark.parametrize("rate", [1.0, ConstantSchedule(1.0)])
def test_a_constant_rate_cools_down_in_each_call_and_is_whole_outside_them(rate):
    model = Rainbow("MlpPolicy", Chain(), learning_rate=rate, cooldown=0.5)
    for _ in range(3):
        assert learning_rates(model, 64, reset_num_timesteps=False)[::8] == pytest.approx([1] * 5 + [0.75, 0.5, 0.25])
        assert model.lr_schedule(model._current_progress_remaining) == 1


def test_calls_of_one_round_each_still_learn():
    model = Rainbow("MlpPolicy", Chain(), learning_starts=0).learn(4)
    assert model.learn(4, reset_num_timesteps=False).policy.optimizer.param_groups[0]["lr"] == model.learning_rate


def test_dqn_and_a_users_schedule_do_not_cool_down():
    assert set(learning_rates(QLearner("MlpPolicy", Chain()), 64)) == {1e-4}
    assert set(learning_rates(Rainbow("MlpPolicy", Chain(), learning_rate=lambda _: 1.0), 64)) == {1}


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
def test_a_run_that_is_stopped_in_its_cooldown_resumes_exactly(algorithm, tmp_path):
    settings = {"learning_rate": 1e-3, "rnd": True, "rnd_warm_up": 0}
    unbroken = make(algorithm, cartpoles(), **settings).learn(320)
    make(algorithm, cartpoles(), **settings).learn(320, [Checkpoints(tmp_path), ConvertCallback(stop_at(250))])
    assert_same(algorithm.resume(tmp_path, cartpoles()), unbroken)


@pytest.mark.parametrize(
    ("space", "settings", "hold", "epsilon"),
    [
        ("box", {}, 16, (1, 0.05)),
        ("box", {"noisy": False}, 16, (1, 0.05)),
        ("box", {"exploration_final_eps": 0.2}, 1, (1, 0.2)),
        ("box", {"exploration_hold": 1}, 1, (0, 0)),
        ("image", {}, 1, (0, 0)),
    ],
)
def test_random_actions_are_held_unless_the_user_chose_how_to_explore(space, settings, hold, epsilon):
    model = Rainbow("AutoPolicy", Anything(OBSERVATION_SPACES[space]), **settings)
    assert model._exploration.hold == hold
    assert (model.exploration_schedule(1), model.exploration_schedule(0)) == epsilon


def test_n_step_returns_under_held_actions_are_those_of_the_greedy_policy():
    held, plain = (train(C51, Chain, 600, n_steps=3, exploration_hold=hold) for hold in (4, 1))
    assert values_along(held, [0])[0, 1] == pytest.approx(1.75, abs=0.1)
    assert values_along(plain, [0])[0, 1] == pytest.approx(1 + 0.75 / 2, abs=0.1)


@pytest.mark.parametrize(("episode", "sequence"), [(5, 20), (21, 36), (52, 52), (100, 100), (101, 20)])
def test_sequences_grow_to_hold_whole_episodes_that_are_within_reach(episode, sequence, tmp_path):
    model = HDQN("MlpPolicy", make_vec_env(lambda: Counter(episode), 4), train_freq=16).learn(500)
    assert model.replay_buffer.timeline.sequence_length == sequence
    model.save_replay_buffer(tmp_path / "replay")
    other = HDQN("MlpPolicy", Counter(episode))
    other.load_replay_buffer(tmp_path / "replay")
    assert other.learn(120).replay_buffer.timeline.sequence_length == sequence


def test_lengthened_sequences_start_only_where_a_state_was_stored():
    model = HDQN("MlpPolicy", make_vec_env(lambda: Recall(50), 3), learning_starts=30, train_freq=8).learn(600)
    replay = model.replay_buffer
    starts = np.flatnonzero(replay.priorities.tree.get(np.arange(600)))
    assert set(replay.timeline.offsets[starts[starts > 200]]) == {0, 24}
    assert (replay.states.table[starts] >= 0).all()
