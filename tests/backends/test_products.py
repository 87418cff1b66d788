import pytest
import torch as th
from torch import nn
from torch.nn import functional as F

from sb3_horizon.backends.products import linear
from sb3_horizon.networks.linear import Linear


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("shape", [(2, 200), (300, 200), (60, 5, 200)])
def test_outputs_and_two_orders_of_gradients_are_torchs(shape, has_bias):
    inputs = th.randn(*shape, 2)[..., 0].requires_grad_()  # not contiguous
    layer = nn.Linear(200, 100, bias=has_bias)
    results = []
    for function in (linear, F.linear):
        outputs = function(inputs, layer.weight, layer.bias).relu_()
        gradients = th.autograd.grad(outputs.square().sum(), [inputs, *layer.parameters()], create_graph=True)
        results.append((outputs, gradients, th.autograd.grad(gradients[0].square().sum(), layer.weight)))
    th.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("with_gradients", [True, False])
@pytest.mark.parametrize("shape", [(100,), (20, 5), (300,), (500,)])
def test_every_route_reads_its_arguments_by_their_strides(shape, with_gradients):
    arguments = th.randn(*shape, 400)[..., ::2], nn.Parameter(th.randn(200, 100).T), th.randn(200)[::2]
    with th.set_grad_enabled(with_gradients):
        th.testing.assert_close(linear(*arguments), F.linear(*arguments), atol=1e-4, rtol=1e-4)


def test_a_large_layer_still_follows_autocast_and_transforms_and_exports_as_a_plain_one():
    layer, inputs = Linear(200, 100), th.randn(300, 200)
    with th.autocast("cpu"):
        assert layer(inputs).dtype == th.bfloat16
    assert th.func.grad(lambda x: layer(x).sum())(inputs).shape == inputs.shape
    graph = str(th.export.export(layer, (inputs,)).graph)
    assert "aten.linear" in graph
    assert "mkldnn" not in graph
