import copy
from functools import partial

import pytest
import torch as th
from torch import nn

from sb3_horizon.backends.optimizer import adam_formula, optimizer_step

OPTIMIZERS = [
    (th.optim.Adam, {"fused": True}),
    (th.optim.Adam, {"fused": True, "weight_decay": 0.1, "eps": 1e-2, "betas": (0.5, 0.9)}),
    (th.optim.Adam, {"fused": True, "weight_decay": 0.1, "decoupled_weight_decay": True, "maximize": True}),
    (th.optim.Adam, {"fused": True, "amsgrad": True}),
    (th.optim.AdamW, {"fused": True}),
    (th.optim.SGD, {}),
]
RATES = th.tensor([0.1])


@pytest.fixture(params=["kernel", "formula"], autouse=True)
def adam(request, monkeypatch):
    if request.param == "formula":
        monkeypatch.setattr(th, "_fused_adam_", partial(adam_formula, False))
        monkeypatch.setattr(th, "_fused_adamw_", partial(adam_formula, True))
    return monkeypatch


def four_calls(optimizer, loss, max_grad_norm):
    optimizer.zero_grad()
    loss.backward()
    if max_grad_norm:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_grad_norm)
    optimizer.step()


@pytest.mark.parametrize("max_grad_norm", [None, 0.01, 100])
@pytest.mark.parametrize(("optimizer_class", "options"), OPTIMIZERS)
@pytest.mark.parametrize("second_is_used_until", [0, 2, 5])
def test_a_step_equals_the_usual_four_calls(optimizer_class, options, max_grad_norm, second_is_used_until, adam):
    if options.get("amsgrad"):
        adam.undo()  # torch's own step takes this one
    ours = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 1))
    theirs = copy.deepcopy(ours)
    our_optimizer, optimizer = (optimizer_class(net.parameters(), lr=0.1, **options) for net in (ours, theirs))
    batches = [(th.randn(4, 3) * 3**step, slice(1 + (step < second_is_used_until))) for step in range(5)]
    for inputs, used in batches:
        optimizer_step(our_optimizer, ours[used](inputs).square().mean(), RATES, max_grad_norm)
    adam.undo()
    for inputs, used in batches:
        four_calls(optimizer, theirs[used](inputs).square().mean(), max_grad_norm)
    th.testing.assert_close(ours.state_dict(), theirs.state_dict())
    th.testing.assert_close(our_optimizer.state_dict()["state"], optimizer.state_dict()["state"], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("optimizer_class", "options"), [OPTIMIZERS[0], *OPTIMIZERS[-2:]])
@pytest.mark.parametrize("max_grad_norm", [None, 1])
@pytest.mark.parametrize("fault", ["loss", "gradient", "disabled"])
def test_a_skipped_step_changes_neither_weights_nor_state(optimizer_class, options, max_grad_norm, fault):
    layer = nn.Linear(2, 1)
    optimizer = optimizer_class(layer.parameters(), lr=0.1, **options)
    optimizer_step(optimizer, layer(th.ones(2)).sum(), RATES)
    before = copy.deepcopy((layer.state_dict(), optimizer.state_dict()["state"]))
    loss = layer(th.ones(2)).sum()
    loss = {"loss": loss + th.inf, "gradient": (loss - loss.detach()).sqrt(), "disabled": loss}[fault]
    optimizer_step(optimizer, loss, RATES, max_grad_norm, enabled=th.tensor(fault != "disabled"))
    th.testing.assert_close((layer.state_dict(), optimizer.state_dict()["state"]), before, atol=0, rtol=0)


def test_an_optimizers_hooks_see_every_step(adam):
    adam.undo()
    layer, calls = nn.Linear(1, 1), []
    optimizer = th.optim.Adam(layer.parameters(), fused=True)
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    for _ in range(3):
        optimizer_step(optimizer, layer(th.ones(1)).sum(), RATES, 1.0)
    assert len(calls) == 3
