import copy

import pytest
import torch as th
from torch import nn

from sb3_horizon.networks.optimization import descend


@pytest.mark.parametrize("max_grad_norm", [None, 0.01, 100])
@pytest.mark.parametrize(
    ("optimizer_class", "options"),
    [
        (th.optim.Adam, {"fused": True}),
        (th.optim.Adam, {"fused": True, "weight_decay": 0.1, "eps": 1e-2, "betas": (0.5, 0.9)}),
        (th.optim.Adam, {"fused": True, "amsgrad": True}),
        (th.optim.AdamW, {"fused": True}),
        (th.optim.SGD, {}),
    ],
)
def test_descending_equals_the_usual_four_calls(optimizer_class, options, max_grad_norm):
    ours = nn.ModuleList([nn.Linear(3, 2), nn.Linear(1, 1)])  # the second is never used
    theirs = copy.deepcopy(ours)
    our_optimizer, optimizer = (optimizer_class(net.parameters(), lr=0.1, **options) for net in (ours, theirs))
    for step in range(5):
        inputs = th.randn(4, 3) * 3**step
        descend(our_optimizer, ours[0](inputs).square().mean(), max_grad_norm)
        optimizer.zero_grad()
        theirs[0](inputs).square().mean().backward()
        if max_grad_norm:
            nn.utils.clip_grad_norm_(theirs.parameters(), max_grad_norm)
        optimizer.step()
    th.testing.assert_close(ours.state_dict(), theirs.state_dict())
    th.testing.assert_close(our_optimizer.state_dict()["state"], optimizer.state_dict()["state"], rtol=1e-4, atol=1e-6)


def test_an_optimizers_hooks_see_every_step():
    layer, calls = nn.Linear(1, 1), []
    optimizer = th.optim.Adam(layer.parameters(), fused=True)
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    for _ in range(3):
        descend(optimizer, layer(th.ones(1)).sum(), 1.0)
    assert len(calls) == 3
