"""A seeded property: any combination of switches, spaces and environments trains, saves, loads and predicts alike."""

import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import RNDPPO, Checkpoints, QLearner
from tests.envs import OBSERVATION_SPACES, Anything
from tests.saving.runs import assert_same, make

SWITCHES = [
    "double_q",
    "dueling",
    "noisy",
    "noisy_torso",
    "value_rescaling",
    "prioritized_replay",
    "kl_priorities",
    "recurrent",
    "rnd",
    "munchausen",
]
CHOICES = {
    "distribution": ["scalar", "categorical", "quantile", "implicit"],
    "norm": [None, "layer", "batch", "spectral"],
    "dropout": [0, 0.1],
    "weight_decay": [0, 0.1],
    "exploration_spread": [0, 7],
    "exploration_hold": [1, 5],
    "precision": ["float32", "bfloat16"],
    "n_steps": [1, 2, 9],
    "tau": [1.0, 0.1],
    "train_freq": [1, 5],
    "n_atoms": [2, 11],
}


def draw_q_learner(rng):
    arguments = {name: bool(rng.integers(2)) for name in SWITCHES}
    arguments |= {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
    length = int(rng.choice([1, 3, 10]))
    shapes = {"net_arch": [[], [8]][rng.integers(2)], "head_arch": [[], [8]][rng.integers(2)], "lstm_hidden_size": 4}
    return arguments | {"sequence_length": length, "burn_in": rng.integers(length), "policy_kwargs": shapes}


@pytest.mark.parametrize("seed", range(48))
def test_any_combination_trains_saves_loads_and_predicts(seed, tmp_path):
    rng = np.random.default_rng(seed)
    space = list(OBSERVATION_SPACES.values())[rng.integers(len(OBSERVATION_SPACES))]
    first, second = (make_vec_env(lambda: Anything(space), n_envs) for n_envs in rng.integers(1, 5, size=2))
    algorithm, arguments = (RNDPPO, {}) if seed % 6 == 0 else (QLearner, draw_q_learner(rng))
    model = make(algorithm, first, **arguments | {"rnd_warm_up": 8}).learn(48, Checkpoints(tmp_path))
    model.save(tmp_path / "model")
    assert np.isfinite(model.policy.parameters_to_vector()).all()

    observations = model.env.reset()
    for loaded in (algorithm.load(tmp_path / "model"), algorithm.resume(tmp_path, second)):
        assert_same(loaded, model)
        np.testing.assert_equal(*(each.predict(observations, deterministic=True) for each in (loaded, model)))
    assert np.isfinite(loaded.learn(24, reset_num_timesteps=False).policy.parameters_to_vector()).all()
