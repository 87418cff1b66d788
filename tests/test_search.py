import numpy as np
import pytest
from pettingzoo.classic.connect_four import connect_four

from examples.connect_four import COLUMNS, ConnectFour, win_rate
from sb3_horizon import C51, HDQN, Outcomes, Rules, Search, Symmetry, TwoPlayerEnv
from sb3_horizon.search import look_ahead
from tests.envs import Doors
from tests.saving.runs import make


class Nim(Rules):
    """Take one or two. Taking the last wins."""

    def legal(self, states):
        return states[:, None] > np.arange(2)

    def outcomes(self, states, actions):
        states -= actions + 1
        return Outcomes(states, rewards=states == 0, mover_changed=True)


def nothing(observations, roots):
    return np.zeros((len(roots), 2))


def test_negamax_finds_who_wins_and_how_soon():
    values = look_ahead(Nim(), np.arange(5), nothing, 6, 0.5)
    np.testing.assert_allclose(values, [[np.nan] * 2, [1, np.nan], [-0.5, 1], [-0.5, -0.5], [0.25, -0.5]])


def test_outcomes_count_by_their_chances_and_a_player_may_move_again():
    class Dice(Nim):
        def outcomes(self, states, actions):
            moves, changed = np.arange(len(states)).repeat(2), np.tile([True, False], len(states))
            return Outcomes(states[moves], 1, mover_changed=changed, moves=moves, chances=np.where(changed, 0.25, 0.75))

    assert look_ahead(Dice(), np.array([5]), lambda *given: nothing(*given) + 8, 1, 0.5).tolist() == [[3, 3]]


def test_values_are_averaged_over_the_symmetries():
    rules = Nim()
    rules.symmetries = [Symmetry(np.negative, [1, 0])]
    assert look_ahead(rules, np.array([4]), lambda seen, _: seen[:, None] * [1, 10], 0, 1).tolist() == [[-18, 18]]


def test_the_example_s_rules_are_pettingzoo_s():
    env, rules, rng = TwoPlayerEnv(connect_four.raw_env()), ConnectFour(), np.random.default_rng(0)
    for seed in range(20):
        seen, is_over = env.reset(seed=seed)[0], False
        while not is_over:
            states = seen["observation"][None].copy()
            assert rules.legal(states)[0].tolist() == seen["action_mask"].tolist()
            action = rng.choice(COLUMNS, p=seen["action_mask"] / seen["action_mask"].sum())
            after, (seen, reward, is_over, *_) = rules.outcomes(states, np.array([action])), env.step(action)
            assert np.array_equal(after.states[0], seen["observation"])
            assert after.rewards[0] == reward


def test_search_beats_the_same_network_without_it():
    model = make(C51, TwoPlayerEnv(connect_four.raw_env()))
    assert win_rate(Search(model, ConnectFour(), 2), model, 20) >= 0.8
    assert win_rate(model, Search(model, ConnectFour(), 2), 20) <= 0.2


def test_a_model_whose_masks_come_apart_searches_on_plain_observations():
    class Walk(Rules):
        def legal(self, states):
            return (states < 2) & [True, True, False]

        def outcomes(self, states, actions):
            return Outcomes(states + 1, actions)

    model = make(C51, Doors(start=4))
    assert Search(model, Walk(), 2).predict(model.get_env().reset())[0].tolist() == [5]


def test_too_deep_a_search_and_a_model_with_memory_are_refused():
    with pytest.raises(ValueError, match="from 0 to 6"):
        Search(make(C51, Doors()), Nim(), 7)
    with pytest.raises(ValueError, match="without memory"):
        Search(make(HDQN, Doors()), Nim(), 1)
