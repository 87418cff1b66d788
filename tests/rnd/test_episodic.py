from copy import deepcopy

import numpy as np
import pytest

from sb3_horizon import RNDPPO
from sb3_horizon.rnd.episodic import count_finds, faded_weight, first_visits
from tests.envs import Chain, Counter


def test_an_observation_is_new_once_in_each_episode_of_each_environment_across_rollouts():
    def visit(rooms, starts, visited):
        return first_visits({"room": np.ravel(rooms), "fixed": np.ones((np.size(rooms), 2))}, np.array(starts), visited)

    is_first, visited = visit([[1, 1], [2, 1], [1, 3]], [[1, 1], [0, 0], [0, 0]], ())
    assert is_first.tolist() == [[True, True], [True, False], [False, True]]
    assert visit([[2, 3], [3, 1]], [[0, 1], [0, 0]], visited)[0].tolist() == [[False, True], [True, True]]


def test_the_weight_halves_with_each_32_rewards_that_stand_out():
    assert count_finds(np.array([-1, -1, -100, -1, 0, -1, 5]), np.ones(7)) == 2
    assert (faded_weight(0), faded_weight(64)) == (1, 0.25)


@pytest.mark.parametrize(("reward", "n_finds"), [(1, 2), (-1, 2), (0, 0)])
def test_terminations_are_the_finds_where_every_step_earns_the_same(reward, n_finds):
    assert count_finds(np.full(4, reward), np.array([0, 1, 0, 1])) == n_finds


def test_a_run_in_several_calls_has_the_bonus_of_a_run_in_one():
    whole, parts = (RNDPPO("MlpPolicy", "CartPole-v1", n_steps=32, batch_size=32, rnd_warm_up=0) for _ in range(2))
    parts.set_parameters(deepcopy(whole.get_parameters()))
    for model, budgets in (whole, [96]), (parts, [32] * 3):
        model.set_random_seed(0)
        for budget in budgets:
            model.learn(budget, reset_num_timesteps=False)
    assert whole.policy.action_net.weight.equal(parts.policy.action_net.weight)


@pytest.mark.parametrize(("env", "finds"), [(Counter(truncates=True), False), (Chain(), True)])
def test_only_the_environments_own_rewards_fade_the_bonus(env, finds):
    model = RNDPPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, rnd_warm_up=0, seed=0).learn(128)
    assert bool(model._n_finds) == finds
