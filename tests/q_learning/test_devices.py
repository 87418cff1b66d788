"""What an update asks of its device, and the compiler."""

import shutil

import pytest
import torch as th
from torch.overrides import TorchFunctionMode

from sb3_horizon import HDQN, QLearner, Rainbow
from sb3_horizon.q_learning.update import Update
from tests.envs import OBSERVATION_SPACES, Anything
from tests.saving.runs import cartpoles, make

LEARNERS = [(QLearner, {}), (Rainbow, {}), (HDQN, {"rnd": True, "rnd_warm_up": 0})]
READS = {"cpu", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__", "__index__"}
needs_gpu = pytest.mark.skipif(not th.cuda.is_available(), reason="needs a GPU")


def warmed_up(algorithm, **kwargs):
    model = make(algorithm, Anything(OBSERVATION_SPACES["dict"]), v_min=0, v_max=9, **kwargs)
    return model.learn(60)


class Reads(TorchFunctionMode):
    """Records the calls that would wait for a device."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names += [function.__name__] * (function.__name__ in READS)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(("algorithm", "kwargs"), LEARNERS)
def test_an_update_reads_one_result_and_is_given_images_as_bytes(algorithm, kwargs):
    model = warmed_up(algorithm, max_grad_norm=None, **kwargs)  # the CPU alone reads the norm
    for optimizer in filter(None, (model.policy.optimizer, model.novelty and model.novelty.optimizer)):
        optimizer.register_step_pre_hook(lambda *_: None)  # takes the way that other devices do
    with Reads() as reads:
        model.train(1, 16)
    assert reads.names == ["cpu"]
    assert model.replay_buffer.sample(4, model._sampling()).observations["image"].dtype == th.uint8


@needs_gpu
@pytest.mark.parametrize(("algorithm", "kwargs"), LEARNERS)
@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_an_update_waits_for_a_gpu_once(algorithm, kwargs, precision):
    model = warmed_up(algorithm, device="cuda", precision=precision, **kwargs)
    th.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchroniz") as warnings:
            model.train(1, 16)
    finally:
        th.cuda.set_sync_debug_mode("default")
    assert sum("synchroniz" in str(warning.message) for warning in warnings) == 1


@pytest.mark.parametrize(
    ("space", "policy_kwargs"), [("box", None), ("box", {"net_arch": [256, 256]}), ("image", None)]
)
def test_the_compiler_sees_the_loss_as_one_graph(space, policy_kwargs):
    options = {"policy_kwargs": policy_kwargs, "gradient_steps": 0, "v_min": 0, "v_max": 9}
    model = Rainbow("AutoPolicy", Anything(OBSERVATION_SPACES[space]), **options).learn(20)
    update, batch = Update(model.policy, True, True, None), model.replay_buffer.sample(64, model._sampling())
    loss = th.compile(Update._loss, backend="eager", fullgraph=True)
    arguments = update, model.q_net, model.q_net_target, batch, True
    th.testing.assert_close(loss(*arguments), Update._loss(*arguments), atol=1e-4, rtol=1e-3)
    th.compiler.reset()


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_compiled_loss_is_the_plain_one_and_its_model_loads_without_it(tmp_path):
    model = make(Rainbow, cartpoles(), torch_compile=True).learn(60)
    batch, results = model.replay_buffer.sample(16, model._sampling()), []
    for torch_compile in (False, True):
        model.set_random_seed(0)
        loss, errors = Update(model.policy, True, True, None, torch_compile=torch_compile).loss(batch)
        results.append((loss, errors, th.autograd.grad(loss, list(model.q_net.parameters()))))
    th.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
    model.save(tmp_path / "model")
    plain = Rainbow.load(tmp_path / "model", cartpoles(), torch_compile=False)
    th.testing.assert_close(plain.policy.state_dict(), model.policy.state_dict())
    assert plain.learn(40).num_timesteps == 40
