import copy

import pytest
import torch as th
from torch import nn

from sb3_horizon.networks.noisy import Noise, add_noise
from sb3_horizon.networks.norms import SpectralNorm
from sb3_horizon.networks.optimization import descend
from sb3_horizon.networks.precision import Rounding


def four_calls(optimizer, loss, max_grad_norm):
    optimizer.zero_grad()
    loss.backward()
    if max_grad_norm:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_grad_norm)
    optimizer.step()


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
@pytest.mark.parametrize("second_is_used_until", [0, 2, 5])
def test_descending_equals_the_usual_four_calls(optimizer_class, options, max_grad_norm, second_is_used_until):
    ours = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 1))
    theirs = copy.deepcopy(ours)
    our_optimizer, optimizer = (optimizer_class(net.parameters(), lr=0.1, **options) for net in (ours, theirs))
    for step in range(5):
        inputs = th.randn(4, 3) * 3**step
        used = slice(1 + (step < second_is_used_until))
        descend(our_optimizer, ours[used](inputs).square().mean(), max_grad_norm)
        four_calls(optimizer, theirs[used](inputs).square().mean(), max_grad_norm)
    th.testing.assert_close(ours.state_dict(), theirs.state_dict())
    th.testing.assert_close(our_optimizer.state_dict()["state"], optimizer.state_dict()["state"], rtol=1e-4, atol=1e-6)


def large_noisy(wrap, rounded):
    th.manual_seed(0)
    network, rounding = wrap(nn.Linear(512, 512)), Rounding()
    rounding.on = rounded
    add_noise(network, 0.5)
    for layer in Noise(network).layers:
        layer.rounding = rounding
    return network


def tied(layer):
    twin = nn.Linear(512, 512)
    twin.weight = layer.weight
    return nn.Sequential(layer, twin)


def watched(layer):
    layer.weight.register_hook(lambda gradient: -gradient)
    return layer


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize(
    ("wrap", "options", "max_grad_norm", "is_held"),
    [
        (nn.Sequential, {}, None, True),
        (nn.Sequential, {"eps": 1e-3, "betas": (0.5, 0.9)}, 0.01, True),
        (nn.Sequential, {"weight_decay": 0.1}, 10, False),
        (SpectralNorm, {}, 0.01, False),
        (tied, {}, 0.01, False),
        (watched, {}, 10, False),
    ],
)
def test_a_large_noisy_layer_takes_adams_steps_too(wrap, options, max_grad_norm, is_held, rounded):
    results = []
    for step in (four_calls, descend):
        network = large_noisy(wrap, rounded)
        optimizer = th.optim.Adam(network.parameters(), lr=1e-4, fused=True, **{"eps": 1e-5} | options)
        for _ in range(4):
            with Noise(network).shared(n_rows=80):
                step(optimizer, network(th.randn(80, 512)).square().mean(), max_grad_norm)
        results.append((network.state_dict(), optimizer.state_dict()["state"]))
    assert any(parameter.grad is None for parameter in network.parameters()) == is_held
    (weights, states), (our_weights, our_states) = results
    th.testing.assert_close(our_weights, weights, atol=2e-6, rtol=0)
    for index, state in states.items():
        for name, exact in state.items():
            assert (our_states[index][name] - exact).norm() <= 1e-3 * exact.norm()


def test_a_held_gradient_that_is_not_finite_changes_nothing():
    layer = large_noisy(nn.Sequential, rounded=False)[0]
    optimizer = th.optim.Adam(layer.parameters(), fused=True)

    def step(scale):
        with Noise(layer).shared(n_rows=80):
            descend(optimizer, layer(th.full((80, 512), scale)).sum(), 10)

    step(1.0)
    before = copy.deepcopy(layer.state_dict())
    with pytest.raises(ValueError, match="not finite"):
        step(th.nan)  # which leaves the biases' gradients finite
    th.testing.assert_close(layer.state_dict(), before, atol=0, rtol=0)


def test_an_optimizers_hooks_see_every_step():
    layer, calls = nn.Linear(1, 1), []
    optimizer = th.optim.Adam(layer.parameters(), fused=True)
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    for _ in range(3):
        descend(optimizer, layer(th.ones(1)).sum(), 1.0)
    assert len(calls) == 3
