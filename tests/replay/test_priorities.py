import numpy as np
import pytest

from sb3_horizon.replay.priorities import Priorities, sequence_errors
from sb3_horizon.replay.sum_tree import SumTree


def with_errors(errors, alpha, size=None):
    priorities = Priorities(size or len(errors), alpha)
    priorities.update(np.arange(len(errors)), np.array(errors, float))
    return priorities


def test_draws_follow_the_priorities_off_powers_of_two():
    draws = with_errors([1, 1, 8], alpha=1).draw(100_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(draws) / len(draws), [0.1, 0.1, 0.8], atol=0.005)


def test_the_tree_never_drifts_or_finds_an_empty_slot():
    rng, tree, filled = np.random.default_rng(0), SumTree(1000), np.arange(0, 700, 3)
    tree.set(rng.choice(filled, 1_000_000), 10 ** rng.uniform(-6, 6, 1_000_000))
    tree.set(filled, np.full(len(filled), 1e-6))
    assert tree.total == pytest.approx(len(filled) * 1e-6, rel=1e-12)
    assert np.isin(tree.find(np.concatenate((rng.random(10_000), [0, 1 - 1e-16, 1]))), filled).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_tree_matches_a_cumulative_sum(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 70))
    tree, weights = SumTree(size), np.zeros(size)
    for _ in range(10):
        items, values = rng.integers(size, size=5), rng.random(5) * (rng.random(5) < 0.7)
        values[-1] += 0.1
        tree.set(items, values)
        for item, value in zip(items, values, strict=True):
            weights[item] = value
        fractions = rng.random(50)
        expected = np.searchsorted(np.cumsum(weights), fractions * weights.sum(), side="right")
        np.testing.assert_array_equal(tree.find(fractions), expected)


def test_importance_weights_undo_the_priorities():
    priorities = with_errors([1, 2, 3, 4], alpha=1)
    np.testing.assert_allclose(priorities.importance_weights(np.arange(4), beta=1), [1, 1 / 2, 1 / 3, 1 / 4])
    np.testing.assert_allclose(priorities.importance_weights(np.array([0, 3]), beta=0.5), [1, 1 / 2])


def test_alpha_is_applied_once_to_the_running_maximum():
    priorities = with_errors([16], alpha=0.5, size=2)
    priorities.admit(np.array([1]))
    assert priorities.tree.get(np.arange(2)).tolist() == [4, 4]


def test_another_alpha_gives_the_priorities_of_the_same_errors():
    priorities = with_errors([16, 4], alpha=0.5, size=3)
    priorities.set_alpha(1.0)
    assert priorities.tree.get(np.arange(3)).tolist() == [16, 4, 0]
    priorities.set_alpha(0.0)
    assert priorities.tree.get(np.arange(3)).tolist() == [1, 1, 0]


def test_a_sequences_error_mixes_its_largest_and_its_mean():
    np.testing.assert_allclose(sequence_errors(np.array([1.0, 3, 5, 2]), np.array([3, 1])), [4.8, 2])
