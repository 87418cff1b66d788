import pytest
import torch as th

from sb3_horizon.functional.losses import categorical_loss, quantile_loss


def test_extreme_logits_give_the_right_loss_and_gradient():
    logits = th.tensor([[100.0, -100.0]], requires_grad=True)
    loss = categorical_loss(logits, th.tensor([[0.0, 1.0]]))
    loss.backward()
    assert loss.item() == pytest.approx(200)
    assert logits.grad[0].tolist() == pytest.approx([1, -1])


def test_the_categorical_loss_is_zero_at_its_target():
    target = th.tensor([[0.25, 0.75]])
    assert categorical_loss(target.log(), target).item() == pytest.approx(0, abs=1e-6)


def test_the_quantile_loss_weighs_each_side_by_its_level():
    # Quantile 0 (level .25): errors .5 and 3 give .25 * (.125 + 2.5) / 2.
    # Quantile 1 (level .75): errors -.5 and 2 give (.25 * .125 + .75 * 1.5) / 2.
    assert quantile_loss(th.tensor([[0.0, 1.0]]), th.tensor([[0.5, 3.0]])).item() == pytest.approx(0.90625)


def test_the_quantile_loss_has_the_gradient_of_its_value():
    generator = th.Generator().manual_seed(0)
    quantiles, target = (2 * th.randn(3, size, dtype=th.float64, generator=generator) for size in (4, 5))
    assert th.autograd.gradcheck(quantile_loss, (quantiles.requires_grad_(), target))
