"""Compiling takes up to two minutes a run. So one runs by default, and SB3_HORIZON_COMPILE_ALL=1 adds the others."""

import os

import pytest
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback

from sb3_horizon import Checkpoints
from sb3_horizon.backends.compiler import has_compiler
from tests.backends.runs import RUNS, make_env, make_run
from tests.saving.runs import assert_same, stop_at

pytestmark = [
    pytest.mark.skipif(not has_compiler(), reason="needs a C++ compiler"),
    pytest.mark.filterwarnings("error:Training goes on eagerly"),
]
NAMES = list(RUNS) if os.environ.get("SB3_HORIZON_COMPILE_ALL") else ["scalar"]


@pytest.mark.parametrize("name", NAMES)
def test_a_compiled_run_learns_as_an_eager_one_and_resumes_bit_for_bit(name, tmp_path):
    # A large eps keeps Adam from turning the rounding of a gradient near 0 into a whole step.
    options = {
        "policy_kwargs": RUNS[name][2].get("policy_kwargs", {"net_arch": [16]}) | {"optimizer_kwargs": {"eps": 1e-3}}
    }
    options |= {"dropout": 0.0} if name == "scalar" else {}
    first = make_run(name, **options).q_net.parameters_to_vector()
    eager, compiled = (make_run(name, torch_compile=compiles, **options).learn(80) for compiles in (False, True))
    assert not compiled._backend.is_eager
    moves = [th.tensor(model.q_net.parameters_to_vector() - first) for model in (eager, compiled)]
    assert (moves[0] - moves[1]).norm() < (0.1 if name == "images" else 0.01) * moves[0].norm()

    if name in ("scalar", "recurrent", "2048"):  # whose environments' states are known
        make_run(name, torch_compile=True, **options).learn(80, [Checkpoints(tmp_path), ConvertCallback(stop_at(50))])
        assert_same(type(eager).resume(tmp_path, make_env(name)), compiled)
    compiled.save(tmp_path / "model")
    plain = type(eager).load(tmp_path / "model", make_env(name), torch_compile=False)
    assert_same(plain, compiled)
    assert plain.learn(40)._backend.is_eager
