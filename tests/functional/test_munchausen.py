import math

import pytest
import torch as th

from sb3_horizon.functional.munchausen import Munchausen
from sb3_horizon.networks.heads import head_class

MUNCHAUSEN = Munchausen(alpha=0.5, temperature=0.5)
# At that temperature, the first two actions have odds of 1 to 3.
VALUES, LEGAL = th.tensor([[0, math.log(3) / 2, 9]]), th.tensor([[True, True, False]])


def test_the_soft_policy_leaves_out_illegal_actions():
    probabilities, entropy = MUNCHAUSEN.policy(VALUES, LEGAL)
    assert probabilities[0].tolist() == pytest.approx([0.25, 0.75, 0])
    assert entropy.item() == pytest.approx(0.5 * 0.562335)


def test_the_bonus_is_the_clipped_log_policy():
    assert MUNCHAUSEN.bonus(VALUES, LEGAL, th.tensor([0])).item() == pytest.approx(0.25 * math.log(0.25))
    assert MUNCHAUSEN.bonus(VALUES, None, th.tensor([0])).item() == -0.5


def test_a_state_with_no_legal_action_stays_finite():
    assert all(part.isfinite().all() for part in MUNCHAUSEN.policy(VALUES, LEGAL & False))


@pytest.mark.parametrize("distribution", ["scalar", "categorical", "quantile", "implicit"])
def test_a_blend_has_the_weighted_mean_of_the_actions_values(distribution):
    head = head_class(distribution)(5, value_rescaling=True, bounds=(-10, 10))
    outputs, weights = th.randn(4, 3, head.n_outputs), th.rand(4, 3).softmax(dim=1)
    th.testing.assert_close(
        head.expectation(head.blend(outputs, weights)), (weights * head.expectation(outputs)).sum(1)
    )
