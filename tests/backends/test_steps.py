"""Traced steps, which stand for captured ones: Python runs once, and only the tensor operations are repeated."""

import random
from functools import partial

import numpy as np
import pytest
import torch as th
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn
from torch.utils._pytree import tree_map_only

from sb3_horizon import C51, QLearner, Rainbow
from sb3_horizon.backends import cuda_graphs, steps
from sb3_horizon.backends.optimizer import adam_formula
from sb3_horizon.backends.steps import Backend
from sb3_horizon.q_learning import learner, running
from tests.backends.runs import RUNS, make_run, record_on_cpu
from tests.saving.runs import assert_same, cartpoles, make

pytestmark = pytest.mark.filterwarnings("error:Training goes on eagerly")


class CapturedOnCpu(cuda_graphs.Captured):
    def __call__(self, *inputs):
        return [output.clone() for output in super().__call__(*inputs)]  # as reading them from a GPU would


@pytest.fixture
def captured(monkeypatch):
    """Makes cuda_graphs=True take its whole course on the CPU, but for CUDA's own calls."""
    monkeypatch.setattr(cuda_graphs, "record", record_on_cpu)
    monkeypatch.setattr(steps, "Captured", CapturedOnCpu)
    monkeypatch.setattr(learner, "choose_backend", lambda model, *_: Backend(captures=model.cuda_graphs))


@pytest.mark.parametrize("name", RUNS)
def test_a_captured_run_ends_with_an_eager_ones_weights_while_every_schedule_moves(name, captured):
    eager, traced = (make_run(name, cuda_graphs=captures).learn(96) for captures in (False, True))
    assert not traced._backend.is_eager
    assert 2 <= traced._backend.n_traces <= 3
    for part, state in eager.get_parameters().items():
        other = traced.get_parameters()[part]
        th.testing.assert_close(state.get("state", state), other.get("state", other), rtol=1e-3, atol=1e-5)
    np.testing.assert_array_equal(traced.replay_buffer.actions, eager.replay_buffer.actions)


@pytest.mark.parametrize("name", RUNS)
def test_steps_run_on_a_device_that_holds_no_values(name, monkeypatch):
    """The meta device has shapes alone. So it refuses any read, and any shape that depends on values."""
    calls = {}
    monkeypatch.setattr(Backend, "run", lambda _, step, *given: step(*calls.setdefault(step, given)))
    model = make_run(name, learning_starts=8, precision="float32", train_freq=5).learn(10)
    monkeypatch.setattr(th, "_fused_adamw_", partial(adam_formula, True))
    monkeypatch.setattr(th, "_fused_adam_", partial(adam_formula, False))  # the kernel has no form for this device
    for module in model._networks:
        optimizer = module.optimizer
        trained = module.predictor if module is model.novelty else module.q_net
        module.to("meta")
        optimizer.param_groups[0]["params"] = list(trained.parameters())
        optimizer.state.clear()
    assert len(calls) == 2
    for step, given in calls.items():
        assert step(*tree_map_only(th.Tensor, lambda tensor: tensor.to("meta"), given))[0].is_meta


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space, change):
        super().__init__(space, 4)
        self.change, self.calls, self.scale = change, 0, 1.0

    def forward(self, observations):
        return self.change(self, observations)


def count_calls(extractor, observations):
    extractor.calls += 1
    return observations


UNTRACEABLE = {
    "numpy": lambda _, x: th.from_numpy(np.sin(x.numpy())),
    "tolist": lambda _, x: th.tensor(x.tolist()),
    "branch": lambda _, x: x if x.sum() > 0 else -x,
    "boolean index": lambda _, x: x + x[x > 0].sum(),
    "nonzero": lambda _, x: x + len((x > 0).nonzero()),
    "python's random": lambda _, x: x + (random.random() < 0.01),
    "numpy's random": lambda _, x: x + (np.random.rand() < 0.01),
    "counter": count_calls,
}


def with_extractor(change, **kwargs):
    options = {"features_extractor_class": Extractor, "features_extractor_kwargs": {"change": change}, "net_arch": [16]}
    return make(Rainbow, cartpoles(), policy_kwargs=options, **kwargs)


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_a_network_that_a_trace_would_freeze_runs_eagerly(name, captured):
    with pytest.warns(UserWarning, match="Training goes on eagerly"):
        model = with_extractor(UNTRACEABLE[name], cuda_graphs=True).learn(48)
    assert model._backend.is_eager
    if "random" not in name:  # whose generators the attempt has moved on
        assert_same(model, with_extractor(UNTRACEABLE[name]).learn(48))


def replace_weight(model):
    model.q_net_target.mlp[0].weight = nn.Parameter(th.zeros(16, 4), requires_grad=False)


CHANGES = {
    "hook": lambda model: model.q_net.mlp[0].register_forward_hook(lambda *given: -given[-1]),
    "gradient hook": lambda model: model.q_net.mlp[0].bias.register_hook(th.neg),
    "freezing": lambda model: model.q_net.mlp[0].requires_grad_(False),
    "new layer": lambda model: model.q_net.mlp.__setitem__(1, nn.Tanh()),
    "new weight": replace_weight,
    "new data": lambda model: setattr(model.q_net.mlp[0].bias, "data", th.ones(16)),
    "attribute": lambda model: setattr(model.q_net.features_extractor, "scale", -2.0),
    "clipping": lambda model: setattr(model, "max_grad_norm", 1e-9),
    "betas": lambda model: model.policy.optimizer.param_groups[0].update(betas=(0.1, 0.2)),
    "loading": lambda model: model.set_parameters(with_extractor(lambda _, x: x).get_parameters()),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_between_rounds_takes_effect_as_it_does_eagerly(name, captured):
    def train(captures):
        model = with_extractor(lambda own, x: own.scale * x, cuda_graphs=captures).learn(40)
        CHANGES[name](model)
        return model.learn(40, reset_num_timesteps=False).policy.state_dict()

    th.testing.assert_close(train(True), train(False), rtol=0, atol=0)


def test_a_gradient_that_is_not_finite_never_reaches_captured_weights(captured):
    model = make(Rainbow, cartpoles(), cuda_graphs=True, v_min=0, v_max=9).learn(40)
    model.replay_buffer.observations.frames.view(np.float32)[:] = np.nan
    before = model.policy.parameters_to_vector()
    with pytest.raises(ValueError, match="not finite"):
        model.train(1, 16)
    assert not model._backend.is_eager
    np.testing.assert_array_equal(model.policy.parameters_to_vector(), before)


def test_updates_that_overlap_the_environments_are_read_only_after_their_step(monkeypatch):
    monkeypatch.setattr(learner, "runs_asynchronously", lambda device: True)
    model, under_way = make(Rainbow, cartpoles(), train_freq=2), []
    model.learn(40, lambda *_: under_way.append(model._trainer._under_way is not None) or True)
    assert under_way[-6:] == [True, False] * 3
    assert model._trainer._under_way is None
    assert model._n_updates == 5
    assert len(set(model.replay_buffer.priorities.tree.get(np.arange(40)))) > 10


@pytest.mark.parametrize(
    ("algorithm", "arguments", "budget", "compiles"),
    [
        (Rainbow, {}, {"total_timesteps": 50_000}, False),
        (Rainbow, {}, {"total_timesteps": 1_000_000}, True),
        (Rainbow, {"train_freq": 64}, {"total_timesteps": 1_000_000}, False),
        (Rainbow, {"torch_compile": False}, {"total_timesteps": 1_000_000}, False),
        (C51, {}, {"total_episodes": 100}, False),
        (C51, {}, {"total_episodes": 100_000}, True),
        (QLearner, {"torch_compile": True}, {"total_timesteps": 1}, True),
    ],
)
def test_only_a_long_run_compiles_unasked(algorithm, arguments, budget, compiles, monkeypatch):
    monkeypatch.setattr(running, "has_compiler", lambda: True)
    model = algorithm("MlpPolicy", "CartPole-v1", buffer_size=99, **arguments).learn(
        callback=lambda *_: False, **budget
    )
    assert model._backend.is_eager != compiles


def test_nothing_compiles_unasked_without_a_compiler_or_with_a_users_code(monkeypatch):
    assert with_extractor(lambda _, x: x).learn(10**7, lambda *_: False)._backend.is_eager
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert make(Rainbow, cartpoles()).learn(10**7, lambda *_: False)._backend.is_eager
