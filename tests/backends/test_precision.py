import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

from sb3_horizon import QLearner, Rainbow
from sb3_horizon.backends.precision import MixedPrecision
from sb3_horizon.networks.convolutions import Convolutions, convert_convolutions
from sb3_horizon.networks.linear import Linear
from sb3_horizon.networks.noisy import Noise, add_noise
from tests.envs import Anything


def noisy_layer():
    layer = nn.Linear(512, 256)
    add_noise(layer, 0.5)
    return layer


def convolutions():
    extractor = NatureCNN(spaces.Box(0, 255, (4, 40, 40), "uint8"))
    convert_convolutions(extractor)
    assert type(extractor.cnn) is Convolutions
    return extractor.cnn


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: Linear(512, 256), (64, 512)),
        (lambda: Linear(128, 128), (130, 4, 128)),
        (noisy_layer, (64, 512)),
        (convolutions, (16, 4, 40, 40)),
    ],
)
def test_rounding_changes_results_a_little_and_no_types(make, shape):
    module, inputs, results = make(), th.rand(shape, requires_grad=True), []
    module.is_exact = False
    for enabled in (False, True):
        th.manual_seed(0)
        with MixedPrecision(enabled), Noise(module).shared(len(inputs)):
            outputs = module(inputs)
        results.append([outputs, *th.autograd.grad(outputs.square().sum(), [inputs, *module.parameters()])])
    for exact, rounded in zip(*results, strict=True):
        assert rounded.dtype == th.float32
        assert 0 < (rounded - exact).norm() / exact.norm() < 0.08
    assert results[1][0].is_contiguous()


@pytest.mark.parametrize(
    ("algorithm", "space", "expected"),
    [
        (QLearner, spaces.Box(-1, 1, (3,)), [False, True, False]),
        (QLearner, spaces.Box(0, 999, (3,), int), [False, True, False]),
        (QLearner, spaces.Box(0, 255, (3,), "uint8"), [True, True, False]),
        (Rainbow, spaces.Discrete(999), [True, True, True]),
    ],
)
def test_real_observations_and_q_values_are_never_rounded(algorithm, space, expected):
    network = algorithm("MlpPolicy", Anything(space), precision="bfloat16").q_net
    assert [not layer.is_exact for layer in network.modules() if isinstance(layer, Linear)] == expected


def test_only_training_rounds():
    options = {"policy_kwargs": {"net_arch": [256, 256]}, "batch_size": 128, "seed": 0}
    exact, rounded = (
        Rainbow("MlpPolicy", "CartPole-v1", precision=name, **options) for name in ("float32", "bfloat16")
    )
    observations = th.randn(512, 4)
    assert rounded.q_net(observations).equal(exact.q_net(observations))
    assert not exact.learn(120).q_net(observations).equal(rounded.learn(120).q_net(observations))
    exact.set_parameters(rounded.get_parameters())
    assert rounded.q_net(observations).equal(exact.q_net(observations))
    assert {weight.dtype for weight in rounded.policy.parameters()} == {th.float32}


def test_by_default_only_what_was_measured_to_lose_nothing_is_rounded():
    for distribution in ("scalar", "quantile"):
        assert not Rainbow("MlpPolicy", "CartPole-v1", distribution=distribution)._mixed_precision


def test_only_images_of_bytes_are_rounded():
    space = spaces.Dict(bytes=spaces.Box(0, 255, (1, 40, 40), "uint8"), x=spaces.Box(0, 1, (3,)))
    real = spaces.Box(1000, 1001, (1, 40, 40))
    for observed, options, expected in ((space, {}, True), (real, {"normalize_images": False}, False)):
        network = Rainbow("AutoPolicy", Anything(observed), policy_kwargs=options).q_net
        assert [not part.is_exact for part in network.modules() if isinstance(part, Convolutions)] == [expected]
