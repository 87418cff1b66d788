"""Short runs to stop and resume."""

import io
from zipfile import ZipFile

import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule

from sb3_horizon import RNDPPO
from sb3_horizon.saving.pickles import PYTHON

SMALL = {"policy_kwargs": {"net_arch": [16]}, "learning_rate": LinearSchedule(1e-3, 0, 1), "seed": 3}


def cartpoles(n_envs=2):
    return make_vec_env("CartPole-v1", n_envs)


def make(algorithm, env, policy="AutoPolicy", **kwargs):
    if algorithm is RNDPPO:
        own = {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "rnd_warm_up": 16}
    else:
        own = {"buffer_size": 150, "learning_starts": 20, "batch_size": 16, "target_update_interval": 50}
    return algorithm(policy, env, **SMALL | own | kwargs)


def stop_at(step):
    return lambda local_names, _: local_names["self"].num_timesteps < step


def assert_same(first, second):
    assert first.num_timesteps == second.num_timesteps
    for name, state in first.get_parameters().items():
        other = second.get_parameters()[name]
        th.testing.assert_close(state.get("state", state), other.get("state", other), rtol=0, atol=0)


def assert_figures(found, expected):
    """Another processor, or another order of the same sums, may round a little differently."""
    for key, value in expected.items():
        assert found[key] == pytest.approx(value, rel=1e-5, abs=1e-5), key


def from_another_python(path):
    """Make a file claim to be."""
    with ZipFile(io.BytesIO(path.read_bytes())) as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            contents = old.read(name)
            for claim in (b"Python: %s", b'["python", "%s"]'):
                contents = contents.replace(claim % PYTHON.encode(), claim % b"3.9")
            new.writestr(name, contents)
