import numpy as np
import pytest
import torch as th

from sb3_horizon import Rainbow
from tests.backends.runs import RUNS, make_env, make_run
from tests.envs import OBSERVATION_SPACES, Anything
from tests.saving.runs import make

pytestmark = [
    pytest.mark.skipif(not th.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("error:Training goes on eagerly"),
]
MODES = {"eager": {}, "captured": {"cuda_graphs": True}, "compiled": {"cuda_graphs": True, "torch_compile": True}}


@pytest.mark.parametrize("name", RUNS)
def test_a_captured_run_on_a_gpu_learns_and_plays_the_same_on_the_cpu(name, tmp_path):
    model = make_run(name, device="cuda", cuda_graphs=True)
    first = model.q_net.parameters_to_vector()
    assert not model.learn(96)._backend.is_eager
    assert 0 < np.abs(model.q_net.parameters_to_vector() - first).max() < np.inf
    model.save(tmp_path / "model")
    on_cpu, observations = type(model).load(tmp_path / "model", make_env(name), device="cpu"), model.env.reset()
    values = [each.q_net(each.policy.obs_to_tensor(observations)[0]).cpu() for each in (model, on_cpu)]
    th.testing.assert_close(*values, rtol=1e-2, atol=1e-2)
    assert on_cpu.learn(40).num_timesteps == 40


@pytest.mark.parametrize("mode", MODES)
def test_an_update_never_waits_for_a_gpu_and_skips_what_is_not_finite(mode):
    model = make(Rainbow, Anything(OBSERVATION_SPACES["dict"]), device="cuda", v_min=0, v_max=9, **MODES[mode]).learn(
        60
    )
    assert model.replay_buffer.observations["image"].mirror.frames.is_cuda
    model.replay_buffer.observations["x"].frames.view(np.float32)[:] = np.nan
    before = model.policy.parameters_to_vector()
    th.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchroniz") as warnings, pytest.raises(ValueError, match="not finite"):
            model.train(1, 16)
    finally:
        th.cuda.set_sync_debug_mode("default")
    assert sum("synchroniz" in str(warning.message) for warning in warnings) == 1  # for its results
    np.testing.assert_array_equal(model.policy.parameters_to_vector(), before)
