import pytest
import torch as th
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import nn
from torch.nn.utils import parametrizations, prune

from sb3_horizon import Rainbow
from sb3_horizon.networks.shortcuts import preprocessor
from tests.envs import OBSERVATION_SPACES


@pytest.fixture
def network():
    return Rainbow("MlpPolicy", "CartPole-v1", v_min=0, v_max=9).q_net


def test_hooks_still_fire(network):
    called = []
    modules = [network.features_extractor, network.mlp[0], network.mlp[1], network.mlp, network.streams]
    for module in modules:
        module.register_forward_hook(lambda module, *_: called.append(module))
    network(th.ones(1, 4))
    assert called == modules


@pytest.mark.parametrize(
    "change",
    [
        lambda network: prune.l1_unstructured(network.mlp[0], "weight", 0.9),
        lambda network: parametrizations.spectral_norm(network.mlp[2]),
        lambda network: setattr(network.mlp[0], "weight", nn.Parameter(th.zeros(64, 4))),
        lambda network: network.add_module("mlp", nn.Linear(4, 64)),
    ],
)
def test_changes_to_a_network_are_seen(network, change):
    before = network(th.ones(1, 4))
    change(network)
    assert not network(th.ones(1, 4)).equal(before)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("name", ["box", "float64", "booleans", "discrete", "image"])
def test_preprocessing_is_sb3s_and_leaves_its_input_alone(name, normalize):
    space = OBSERVATION_SPACES[name]
    for observations in (th.tensor(space.sample())[None], th.tensor(space.sample())[None].float()):
        expected, before = preprocess_obs(observations, space, normalize).clone(), observations.clone()
        assert preprocessor(space, normalize)(observations).equal(expected)
        assert observations.equal(before)
