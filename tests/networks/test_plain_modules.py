import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn
from torch.nn.utils import parametrizations, prune

from sb3_horizon import HDQN, Rainbow
from tests.envs import Counter


@pytest.fixture
def network():
    return Rainbow("MlpPolicy", "CartPole-v1", v_min=0, v_max=9, norm=None).q_net


def test_hooks_still_fire(network):
    called = []
    modules = [network.features_extractor, network.mlp[0], network.mlp[1], network.mlp, network.streams]
    for module in modules:
        module.register_forward_hook(lambda module, *_: called.append(module))
    network(th.ones(1, 4))
    assert called == modules


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
@pytest.mark.parametrize("kind", ["forward", "full_backward", "full_backward_pre", "global"])
@pytest.mark.parametrize("torch_compile", [False, True])
def test_each_kind_of_hook_fires_in_training_and_sees_values_that_stay(algorithm, kind, torch_compile):
    model = algorithm("MlpPolicy", "CartPole-v1", learning_starts=8, norm=None, torch_compile=torch_compile)
    layer, seen = model.q_net.mlp[2], []

    def hook(module, *values):
        if module is layer:
            seen.append((values[-1][0].detach(), values[-1][0].detach().clone()))

    is_global = kind == "global"
    with (nn.modules.module.register_module_forward_hook if is_global else getattr(layer, f"register_{kind}_hook"))(
        hook
    ):
        model.learn(20)
    assert seen
    assert all(value.equal(copy) for value, copy in seen)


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


class Unusual(BaseFeaturesExtractor):
    """Changes its input, keeps a tensor from its first call, and has a layer over a learnt table."""

    def __init__(self, observation_space):
        super().__init__(observation_space, 2)
        self.table, self.layer, self.kept = nn.Parameter(th.ones(3, 5)), nn.Linear(5, 2), None

    def forward(self, observations):
        observations /= 100
        self.kept = th.ones(2) if self.kept is None else self.kept
        return observations * (self.kept * self.layer(self.table).sum(dim=0))


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
def test_a_users_extractor_may_do_what_it_may_under_dqn(algorithm):
    options = {"learning_starts": 8, "policy_kwargs": {"features_extractor_class": Unusual}}
    model = algorithm("MlpPolicy", make_vec_env(Counter, 2), **options).learn(40)
    assert model._n_updates > 0
    assert model.replay_buffer.observations.read(np.arange(80)).min() == 100
