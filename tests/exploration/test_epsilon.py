import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_horizon import QLearner
from sb3_horizon.exploration.rules import hold_random_actions
from tests.envs import Counter

BY_REWARD = {"exploration_decay": "reward", "exploration_final_eps": 0, "gradient_steps": 0}


def test_a_sinusoidal_epsilon_touches_the_linear_one_and_its_end_in_turn():
    model = QLearner(
        "MlpPolicy", Counter(), exploration_decay="sinusoidal", exploration_fraction=1, exploration_final_eps=0.2
    )
    rates = [model.exploration_schedule(1 - eighths / 8) for eighths in range(9)]
    assert rates == pytest.approx([1, 0.2, 0.8, 0.2, 0.6, 0.2, 0.4, 0.2, 0.2])


def test_epsilon_falls_only_for_returns_that_clear_the_bar(tmp_path):
    # Every episode earns 5, which clears the bars of 0 to 5.
    model = QLearner("MlpPolicy", Counter(), exploration_returns=(0, 99), **BY_REWARD).learn(16)
    assert model.exploration_rate == pytest.approx(0.97)
    model.save(tmp_path / "model")
    model = QLearner.load(tmp_path / "model", Counter())
    assert model.learn(100, reset_num_timesteps=False).exploration_rate == pytest.approx(0.94)
    assert model.learn(4).exploration_rate == 1


@pytest.mark.parametrize(("returns", "message"), [(None, "go together"), (5, "two returns"), ((5, 1), "The last")])
def test_a_decay_by_reward_says_what_it_lacks(returns, message):
    with pytest.raises(ValueError, match=message):
        QLearner("MlpPolicy", DummyVecEnv([Counter]), exploration_returns=returns, **BY_REWARD)


def test_each_environment_has_its_own_epsilon():
    rates = {"exploration_initial_eps": 0.5, "exploration_final_eps": 0.5, "exploration_spread": 2}
    model = QLearner("MlpPolicy", make_vec_env(Counter, 3), learning_starts=0, gradient_steps=0, seed=0, **rates)
    model.q_net.streams.last_layers[0].weight.data.zero_()
    model.q_net.streams.last_layers[0].bias.data[0] = 9
    actions = model.learn(4500).replay_buffer.actions[:4500].reshape(-1, 3)
    np.testing.assert_allclose(2 * actions.mean(axis=0), [0.5, 0.25, 0.125], atol=0.05)


def test_random_actions_are_held_for_a_heavy_tailed_time_while_they_are_legal():
    rng, n_envs = np.random.default_rng(0), 20_000
    holds, legal = np.zeros((2, n_envs), int), np.tile([True, False, True], (n_envs, 1))

    def step(legal, epsilon):
        return hold_random_actions(holds, legal, np.full(n_envs, epsilon, np.float32), 4, rng.random((n_envs, 3)))

    steps = np.array([step(legal, epsilon) for epsilon in (1, 0, 0, 0, 0)])
    assert set(steps[0]) == {0, 2}
    assert ((steps == steps[0]) | (steps == -1)).all()
    np.testing.assert_allclose((steps >= 0).mean(axis=1), [1, 1 / 2, 1 / 3, 1 / 4, 0], atol=0.01)

    step(legal, 1)
    assert (step(~legal, 0) == -1).all()


def test_a_held_action_ends_with_its_episode():
    rates = {"exploration_initial_eps": 1, "exploration_final_eps": 1, "exploration_hold": 1000}
    model = QLearner("MlpPolicy", Counter(), gradient_steps=0, seed=0, **rates).learn(8000)
    actions = model.replay_buffer.actions[:8000].ravel()
    repeats, is_first = actions[1:] == actions[:-1], np.arange(1, 8000) % Counter().length == 0
    assert repeats[is_first].mean() == pytest.approx(0.5, abs=0.03)
    assert repeats[~is_first].mean() > 0.7
