import pytest
import torch as th

from sb3_horizon.functional.masking import greedy_actions, read_mask
from sb3_horizon.functional.returns import bellman, double_q, rescale, unrescale
from sb3_horizon.networks.heads import ScalarHead


def test_double_q_selects_with_one_network_and_reads_the_other():
    assert double_q(select_by=th.tensor([[1.0, 2.0]]), read_from=th.tensor([[[10.0], [3.0]]])).item() == 3


def test_an_illegal_action_never_wins_the_target():
    values, legal = th.tensor([[9.0, 1, 2, 0]]), th.tensor([[False, True, True, True]])
    assert bellman(th.ones(1), th.tensor([0.5]), double_q(values, values.unsqueeze(2), legal)).item() == 2


def test_a_terminal_state_with_no_legal_action_gives_its_reward():
    values = th.tensor([[9.0, 1.0]])
    chosen = double_q(values, values.unsqueeze(2), th.zeros(1, 2, dtype=th.bool))
    assert bellman(th.ones(1), th.zeros(1), chosen).item() == 1


def test_a_legal_action_wins_however_bad():
    assert greedy_actions(th.tensor([[0.0, -3e38]]), th.tensor([[False, True]])).item() == 1


def test_the_newest_mask_is_read_from_a_stack():
    assert read_mask(th.tensor([[1, 1, 0, 0, 1, 1]]), 3).tolist() == [[False, True, True]]
    assert read_mask(th.tensor([[[1, 1, 0], [0, 1, 1]]]), 3).tolist() == [[False, True, True]]


def test_a_rescaled_target_undoes_the_rescaling_before_adding_the_reward():
    target = ScalarHead(value_rescaling=True).target(th.tensor([3.0]), th.ones(1), rescale(th.tensor([[5.0]])))
    assert target.item() == pytest.approx(2.008, abs=1e-5)


def test_rescaling_inverts_precisely_at_every_scale():
    values = th.cat((th.logspace(-12, 7, 40), -th.logspace(-12, 7, 40), th.zeros(1)))
    th.testing.assert_close(unrescale(rescale(values)), values, rtol=1e-5, atol=0)
