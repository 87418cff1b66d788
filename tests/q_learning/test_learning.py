"""Tiny problems with known values."""

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import C51, HDQN, ActionMaskObservation, QLearner, Rainbow, Symmetry
from tests.envs import Chain, Counter, Doors, Recall

# Random play, so that every action's value is learnt.
SETTINGS = {
    "learning_rate": lambda remaining: 1e-2 * remaining,
    "gamma": 0.5,
    "n_steps": 1,
    "batch_size": 32,
    "train_freq": 1,
    "target_update_interval": 40,
    "exploration_final_eps": 1.0,
    "seed": 0,
}


def train(algorithm, make_env, n_updates=400, policy="AutoPolicy", **settings):
    return algorithm(policy, make_vec_env(make_env, 4), **SETTINGS | settings).learn(4 * n_updates)


def values_along(model, observations):
    state, values = None, []
    for observation in observations:
        with th.no_grad():
            step_values, state = model.q_net.step(model.policy.obs_to_tensor(observation)[0], state)
        values.append(step_values[0].numpy())
    return np.array(values)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (QLearner, {}),
        (QLearner, {"tau": 0.1, "target_update_interval": 4, "value_rescaling": True}),
        (C51, {"v_min": -10, "v_max": 10}),
        (C51, {"value_rescaling": True}),
        (Rainbow, {"distribution": "scalar"}),
        (Rainbow, {"distribution": "quantile", "n_atoms": 8}),
        (Rainbow, {"distribution": "implicit", "n_atoms": 8, "norm": "layer"}),
        (HDQN, {"distribution": "scalar", "sequence_length": 2, "burn_in": 1}),
    ],
)
def test_each_head_learns_the_true_values(algorithm, settings):
    model = train(algorithm, Chain, **settings)
    np.testing.assert_allclose(values_along(model, range(3)), Chain().true_values(), atol=0.08)


def test_implicit_quantiles_learn_the_spread_of_a_return():
    def gamble():
        return gym.wrappers.TransformReward(Counter(1), lambda _: np.random.uniform(0, 40))

    model = train(
        QLearner,
        lambda: gym.wrappers.TransformObservation(gamble(), np.zeros_like, None),
        distribution="implicit",
        n_atoms=4,
    )
    quantiles = model.q_net.head.quantiles(model.q_net.step_outputs(th.zeros(1, 1), None)[0])
    np.testing.assert_allclose(quantiles[0].detach(), [[5, 15, 25, 35]] * 2, atol=4)


@pytest.mark.parametrize("distribution", ["scalar", "categorical"])
def test_munchausen_keeps_the_best_values_and_widens_the_gaps(distribution):
    # A gap of 0.5 grows to 0.5 / (1 - alpha).
    model = train(QLearner, lambda: Chain(0.5), distribution=distribution, munchausen=True, munchausen_alpha=0.4)
    best = Chain(0.5).true_values()[:, 1:]
    np.testing.assert_allclose(values_along(model, range(3)), best - [0.5 / 0.6, 0], atol=0.08)


@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
@pytest.mark.parametrize(("good", "bad"), [(0.001, 0), (5000, 0), (-100, -200)])
def test_rewards_of_any_scale_are_learnt_with_no_setting_changed(algorithm, good, bad):
    model = train(algorithm, lambda: Chain(good, bad))
    np.testing.assert_allclose(values_along(model, range(3)), Chain(good, bad).true_values(), atol=0.08 * (good - bad))


def test_a_first_reward_that_comes_late_is_learnt():
    model = train(Rainbow, lambda: Chain(0, 0), n_updates=150, buffer_size=300)
    for env in model.env.envs:
        env.unwrapped.good = 0.001
    model.learn(2000)
    np.testing.assert_allclose(values_along(model, range(3)), Chain(0.001).true_values(), atol=1e-4)


def test_the_support_follows_values_that_time_limits_hide():
    def endless():
        return gym.wrappers.TransformObservation(Counter(2, truncates=True), np.zeros_like, None)

    model = train(C51, endless, n_updates=1000, gamma=0.8, target_update_interval=40)
    np.testing.assert_allclose(values_along(model, [[0.0]]), 5, rtol=0.05)  # no return above 1.8 is ever seen


def test_an_explicit_support_stays_fixed():
    model = train(C51, lambda: Chain(5000), n_updates=100, v_min=-10, v_max=10)
    th.testing.assert_close(model.q_net.head.atoms, th.linspace(-10, 10, 51))
    assert values_along(model, range(3)).max() <= 10


@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
@pytest.mark.parametrize("growth", [1.5, 10])
def test_widening_the_support_keeps_the_values_in_both_networks(algorithm, growth):
    model = train(algorithm, Chain, n_updates=250)
    start = th.tensor([0])
    before = values_along(model, range(3)), model.q_net_target(start)
    atoms = model.q_net.head.atoms * growth
    model._support_fitter.move_atoms(atoms, model.replay_buffer.sample(64, model._sampling()))
    assert model.q_net_target.head.atoms.equal(atoms)
    np.testing.assert_allclose(values_along(model, range(3)), before[0], atol=0.03)
    np.testing.assert_allclose(model.q_net_target(start), before[1], atol=0.03)


@pytest.mark.parametrize("algorithm", [QLearner, Rainbow, HDQN])
def test_targets_use_legal_actions_alone(algorithm):
    model = train(algorithm, lambda: ActionMaskObservation(Doors()))
    start = {"observation": np.zeros(1, np.float32), "action_mask": np.array([1, 0, 1])}
    # Next, action 2 is illegal, though it looks the best there too.
    np.testing.assert_allclose(values_along(model, [start])[0, [0, 2]], [0.5, 2.5], atol=0.1)


def recall_score(model, **kwargs):
    return evaluate_policy(model, make_vec_env(lambda: Recall(**kwargs), 20, seed=1), 200)[0]


def test_hdqn_solves_a_task_that_needs_memory_and_rainbow_cannot():
    settings = {"gamma": 0.9, "n_steps": 3, "exploration_final_eps": None}
    assert recall_score(train(HDQN, Recall, **settings)) == 1
    assert recall_score(train(Rainbow, Recall, **settings)) < 0.25


def test_stored_states_carry_a_cue_from_before_the_sequence():
    model = train(HDQN, lambda: Recall(length=8), n_updates=800, gamma=0.9, sequence_length=6, burn_in=1)
    assert recall_score(model, length=8) == 1


def test_a_symmetry_teaches_memory_of_a_cue_that_never_appears():
    mirror = Symmetry(lambda batch: batch * np.array([-1, 1], np.float32), [1, 0])
    model = train(HDQN, lambda: Recall(cues=[1]), 600, gamma=0.9, sequence_length=4, burn_in=1, symmetries=[mirror])
    assert recall_score(model) == 1
