import pytest
import torch as th

from sb3_horizon.rnd.statistics import Moments, RunningReturns


def test_the_running_return_runs_across_time_in_each_environment():
    returns = RunningReturns(gamma=0.5)
    assert returns(th.tensor([[1.0, 2.0]] * 3)).tolist() == [[1, 2], [1.5, 3], [1.75, 3.5]]
    assert returns(th.zeros(1, 2)).tolist() == [[0.875, 1.75]]
    assert returns(th.ones(1, 3)).tolist() == [[1, 1, 1]]  # other environments start anew


@pytest.mark.parametrize("seed", range(5))
def test_moments_match_those_of_all_rows_at_once(seed):
    th.manual_seed(seed)
    rows, moments = 100 + th.randn(60, 2, 3) * 5, Moments((2, 3))
    for part in rows.tensor_split(th.randperm(59)[:20].add(1).sort().values):
        moments.update(part)
    th.testing.assert_close(moments.mean, rows.mean(dim=0))
    th.testing.assert_close(moments.variance, rows.var(dim=0, correction=0), rtol=1e-4, atol=0)


def test_whitening_clips_at_five():
    moments = Moments((2,))
    moments.update(th.tensor([[8.0, 3.0], [12.0, 3.0]]))
    assert moments.whiten(th.tensor([[14.0, 3.0], [-90.0, 4.0]])).tolist() == [[2, 0], [-5, 5]]
