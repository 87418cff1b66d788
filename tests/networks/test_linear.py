import pytest
import torch as th
from torch import nn
from torch.nn import functional as F

from sb3_horizon.networks.linear import Linear, linear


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


def test_a_strided_bias_is_read_by_its_strides():
    arguments = th.zeros(300, 200), th.zeros(100, 200), th.randn(200)[::2]
    th.testing.assert_close(linear(*arguments), F.linear(*arguments))


def test_a_large_layer_still_follows_autocast_and_transforms_and_exports_as_a_plain_one():
    layer, inputs = Linear(200, 100), th.randn(300, 200)
    with th.autocast("cpu"):
        assert layer(inputs).dtype == th.bfloat16
    assert th.func.grad(lambda x: layer(x).sum())(inputs).shape == inputs.shape
    graph = str(th.export.export(layer, (inputs,)).graph)
    assert "aten.linear" in graph
    assert "mkldnn" not in graph
