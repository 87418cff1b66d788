import pytest
import torch as th
from torch import nn

from sb3_horizon.networks.noisy import Noise, add_noise, current_parameters


def noisy(layer):
    add_noise(layer, noise_std=0.5)
    return layer


@pytest.fixture
def layer():
    return noisy(nn.Linear(4, 3))


def test_noise_is_on_only_inside_a_block_and_fresh_in_each(layer):
    inputs, noise = th.ones(2, 4), Noise(layer)
    plain = layer(inputs)
    with noise.shared(2):
        first, again = layer(inputs), layer(inputs)
    with noise.shared(2):
        second = layer(inputs)
    assert th.equal(first, again)
    assert th.equal(first[0], first[1])
    assert not th.equal(first, second)
    assert not th.equal(first, plain)
    assert th.equal(layer(inputs), plain)


@pytest.mark.parametrize("shape", [(2, 4), (2, 5, 4), (10, 4)])
def test_each_row_gets_the_weights_of_its_own_noise(layer, shape):
    inputs = th.randn(shape)
    with Noise(layer).per_row(2):
        outputs, factors = layer(inputs).view(2, -1, 3), layer.draw.factors
    assert not th.equal(factors[0][0], factors[0][1])
    for row, noise_in, noise_out, output in zip(inputs.view(2, -1, 4), *factors, outputs, strict=True):
        weight = layer.weight + layer.weight_sigma * th.outer(noise_out, noise_in)
        th.testing.assert_close(output, row @ weight.T + layer.bias + layer.bias_sigma * noise_out)
        th.testing.assert_close(output, nn.functional.linear(row, *layer.noisy_parameters(noise_in, noise_out)))


def test_the_noise_is_the_signed_root_of_a_normal(layer):
    with Noise(layer).per_row(20_000):
        factors = layer.draw.factors[0]
    normal = factors * factors.abs()
    assert normal.mean().item() == pytest.approx(0, abs=0.02)
    assert normal.std().item() == pytest.approx(1, abs=0.02)
    assert layer.weight_sigma.unique().tolist() == [0.25]


def test_a_small_batch_takes_another_route_to_the_same_outputs_and_gradients():
    layer, inputs = noisy(nn.Linear(16, 16)), th.randn(2, 16, requires_grad=True)
    results = []
    for n_rows in (2, 1000):
        th.manual_seed(0)
        with Noise(layer).shared(n_rows):
            assert (layer.draw.parameters is None) == (n_rows == 2)
            outputs, parameters = layer(inputs), current_parameters(layer)
        results.append((outputs, parameters, th.autograd.grad(outputs.square().sum(), [inputs, *layer.parameters()])))
    th.testing.assert_close(*results)


def test_adding_noise_keeps_the_weights_and_spares_frozen_layers():
    network = nn.Sequential(nn.Linear(2, 2).requires_grad_(False), nn.Sequential(nn.Linear(2, 2, bias=False)))
    before = network(th.ones(1, 2))
    add_noise(network, 0.5)
    assert Noise(network).layers == [network[1][0]]
    assert th.equal(network(th.ones(1, 2)), before)
    with Noise(network).shared(2):
        assert not th.equal(network(th.ones(1, 2)), before)
