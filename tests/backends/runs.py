"""Short runs with every switch, and a stand-in for a CUDA graph."""

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule

from sb3_horizon import C51, HDQN, QLearner, Rainbow, Symmetry
from sb3_horizon.games.game2048 import AfterstatePolicy
from tests.envs import OBSERVATION_SPACES, Anything, Doors, Picky, record
from tests.saving.runs import make

# The learning rate, epsilon and beta all move, and the bonus's warm-up ends, within the run.
MOVING = {"learning_rate": LinearSchedule(1e-3, 1e-5, 1), "exploration_final_eps": 0.1, "exploration_fraction": 0.9}
BONUS = {"rnd": True, "rnd_warm_up": 50}
RUNS = {
    "scalar": (QLearner, "CartPole-v1", {"tau": 0.1, "dropout": 0.1, "norm": "batch", "weight_decay": 0.1}),
    "categorical": (C51, Doors, {"munchausen": True, "value_rescaling": True, "exploration_spread": 2}),
    "quantile": (Rainbow, "discrete", {"distribution": "quantile", "norm": "spectral", "exploration_hold": 3}),
    "implicit": (Rainbow, "dict", {"distribution": "implicit", "n_atoms": 4, "intrinsic_coef": 0.1, **BONUS}),
    "images": (Rainbow, "image", {"precision": "bfloat16", "policy_kwargs": {"head_arch": [8]}}),
    "recurrent": (HDQN, "CartPole-v1", {"symmetries": [Symmetry(np.negative, [1, 0])], "burn_in": 2, **BONUS}),
    "factored": (Rainbow, lambda: Picky(spaces.MultiDiscrete([3, 2, 4, 5])), BONUS),
    "demonstrated": (Rainbow, "box", {}),
    "2048": (HDQN, "sb3_horizon/2048-v0", {"policy": AfterstatePolicy, "sequence_length": 4, "burn_in": 1}),
}


def make_env(name):
    env = RUNS[name][1]
    return make_vec_env((lambda: Anything(OBSERVATION_SPACES[env])) if env in OBSERVATION_SPACES else env, 2)


def make_run(name, **kwargs):
    algorithm, _, own = RUNS[name]
    model = make(algorithm, make_env(name), **MOVING | own | kwargs)
    return model.add_demonstrations(record(make_env(name).envs[0])) if name == "demonstrated" else model


def record_on_cpu(function, device):
    """As a graph does, it fills the same outputs at each replay, and reads whatever its inputs hold by then."""
    outputs = [output.clone() for output in function()]
    return lambda: th._foreach_copy_(outputs, function()), outputs
