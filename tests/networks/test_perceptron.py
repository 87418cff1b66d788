import copy

import numpy as np
import pytest
import torch as th
from threadpoolctl import threadpool_info, threadpool_limits
from torch import nn
from torch.nn.utils import parametrizations, prune

from sb3_horizon import HDQN, QLearner, Rainbow
from sb3_horizon.networks import perceptron
from sb3_horizon.q_learning.network import QNetwork
from tests.envs import OBSERVATION_SPACES, Anything


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(perceptron, "beats_torch", lambda _: True)


def make(algorithm=Rainbow, env="CartPole-v1", policy_kwargs=None, **kwargs):
    return algorithm("AutoPolicy", env, policy_kwargs={"net_arch": [9, 7, 8]} | (policy_kwargs or {}), **kwargs)


def is_in_numpy(network, n_rows=5):
    return network.evaluator(n_rows) != network.outputs_at


@pytest.mark.parametrize("name", ["box", "float64", "discrete"])
@pytest.mark.parametrize("one_action", [False, True])
@pytest.mark.parametrize(
    ("algorithm", "kwargs"),
    [(QLearner, {}), (Rainbow, {}), (Rainbow, {"noisy_torso": True, "distribution": "quantile"})],
)
def test_outputs_and_gradients_are_torchs(algorithm, kwargs, one_action, name):
    space = OBSERVATION_SPACES[name]
    network = make(algorithm, Anything(space), **kwargs).q_net
    observations = th.tensor(np.array([space.sample() for _ in range(5)]))
    actions, results = th.tensor([0, 1, 1, 0, 1]) if one_action else None, []
    assert is_in_numpy(network)
    with network.noise.shared(5):
        for function in (network.evaluator(5), network.outputs_at):
            outputs = function(observations, actions)
            gradients = th.autograd.grad(outputs.sin().sum(), list(network.parameters()), retain_graph=True)
            with th.no_grad():
                results.append((outputs, gradients, function(observations, actions)))
    th.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "kwargs",
    [
        {"algorithm": HDQN},
        {"norm": "layer"},
        {"norm": "spectral"},
        {"dropout": 0.1},
        {"distribution": "implicit"},
        {"policy_kwargs": {"activation_fn": nn.Tanh}},
        {"policy_kwargs": {"head_arch": [4]}},
        {"env": Anything(OBSERVATION_SPACES["image"])},
    ],
)
def test_other_networks_run_themselves(kwargs):
    assert not is_in_numpy(make(**kwargs).q_net)


@pytest.mark.parametrize(
    "change",
    [
        lambda network: network.mlp[1].register_forward_hook(lambda *_: None),
        lambda network: network.streams.register_forward_pre_hook(lambda *_: None),
        lambda network: network.streams.streams[0][0].register_full_backward_hook(lambda *_: None),
        lambda network: prune.l1_unstructured(network.mlp[0], "weight", 0.9),
        lambda network: parametrizations.spectral_norm(network.mlp[2]),
        lambda network: network.mlp.__setitem__(1, nn.Tanh()),
        lambda network: network.add_module("mlp", nn.Linear(4, 8)),
        lambda network: network.add_module("features_extractor", nn.Linear(4, 4)),
        lambda network: network.double(),
    ],
)
def test_so_does_one_that_is_changed_or_watched(change):
    original = make().q_net
    network = copy.deepcopy(original)
    assert is_in_numpy(network)
    change(network)
    assert (is_in_numpy(original), is_in_numpy(network)) == (True, False)


def test_so_does_a_subclass():
    class Mine(QNetwork):
        pass

    policy = make().policy
    extractor = policy.make_features_extractor()
    network = Mine(
        policy.observation_space, policy.action_space, extractor, rounding=policy.rounding, **policy.net_args
    )
    assert not is_in_numpy(network)


def test_a_nan_reaches_the_loss_whatever_numpy_is_told_to_raise():
    model = make(QLearner).learn(120)
    model.q_net.mlp[0].weight.data[0] = th.inf
    with np.errstate(all="raise"), pytest.raises(ValueError, match="loss is not finite"):
        model.train(1, 8)


def test_numpy_has_one_thread_in_an_update_and_its_own_after():
    def n_threads():
        return [pool["num_threads"] for pool in threadpool_info() if "numpy.libs" in pool["filepath"]]

    model, seen = make(), []
    model.policy.optimizer.register_step_pre_hook(lambda *_: seen.append(n_threads()))
    with threadpool_limits(2, "blas"):
        if not n_threads():
            pytest.skip("needs the OpenBLAS of NumPy's wheel")
        model.learn(104)
        assert (seen, n_threads()) == ([[1]], [2])
