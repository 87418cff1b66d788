import inspect
import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sb3_horizon import C51, HDQN, QLearner, Rainbow
from tests.envs import OBSERVATION_SPACES, Anything, Chain

QUICK = {"learning_starts": 16, "batch_size": 8, "buffer_size": 100, "target_update_interval": 8, "seed": 0}
POLICIES = {"image": "CnnPolicy", "dict": "MultiInputPolicy", "small image": "AutoPolicy", "auto dict": "AutoPolicy"}
SWITCHES = ["double_q", "dueling", "noisy", "prioritized_replay", "recurrent", "n_steps"]


@pytest.mark.parametrize("distribution", ["scalar", "categorical", "quantile"])
def test_every_combination_of_switches_trains_all_its_weights(distribution):
    for values in itertools.product([False, True], repeat=len(SWITCHES)):
        on = dict(zip(SWITCHES, values, strict=True))
        on |= {"n_steps": 1 + 2 * on["n_steps"], "sequence_length": 1 + 3 * on["recurrent"], "burn_in": on["recurrent"]}
        model = QLearner("MlpPolicy", Chain(), distribution=distribution, n_atoms=5, noisy_torso=True, **on, **QUICK)
        before = [parameter.clone() for parameter in model.q_net.parameters()]
        model.learn(28)
        for old, new in zip(before, model.q_net.parameters(), strict=True):
            assert new.isfinite().all(), on
            assert not new.equal(old), on


@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
@pytest.mark.parametrize("name", OBSERVATION_SPACES)
def test_every_observation_space_trains_saves_and_plays(algorithm, name, tmp_path):
    policy, space = POLICIES.get(name, "MlpPolicy"), OBSERVATION_SPACES[name]
    env = make_vec_env(lambda: Anything(space), 2)
    model = algorithm(policy, env, **QUICK).learn(40)
    model.save(tmp_path / "model")
    loaded, observations = algorithm.load(tmp_path / "model"), env.reset()
    tensors = model.policy.obs_to_tensor(observations)[0]
    assert loaded.q_net(tensors).equal(model.q_net(tensors))
    assert loaded.predict(observations, deterministic=True)[0].tolist() == model.q_net(tensors).argmax(1).tolist()
    assert model.action_space.contains(loaded.predict(space.sample())[0])


@pytest.mark.parametrize("algorithm", [QLearner, C51, Rainbow, HDQN])
def test_the_arguments_are_dqns_and_are_stored_under_their_names(algorithm):
    ours, theirs = inspect.signature(algorithm).parameters, inspect.signature(DQN).parameters
    assert list(ours)[: len(theirs)] == list(theirs)
    model = algorithm("MlpPolicy", Chain(), 0.25)
    assert model.learning_rate == 0.25
    for name in [*list(ours)[len(theirs) :], "n_steps", "batch_size"]:
        assert getattr(model, name) == ours[name].default


def test_the_same_seed_gives_the_same_weights():
    first, second, other = (
        HDQN("MlpPolicy", "CartPole-v1", **QUICK | {"seed": seed}).learn(100).policy.parameters_to_vector()
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)


def test_callbacks_the_progress_bar_and_tensorboard_work(tmp_path):
    model = HDQN("MlpPolicy", make_vec_env(Chain, 2), tensorboard_log=tmp_path, train_freq=2, **QUICK)
    evaluation = EvalCallback(make_vec_env(Chain, 1), eval_freq=25, verbose=0)
    model.learn(100, [evaluation, CheckpointCallback(50, tmp_path, save_replay_buffer=True)], progress_bar=True)
    assert 0 <= evaluation.last_mean_reward <= 3
    assert HDQN.load(tmp_path / "rl_model_100_steps.zip").num_timesteps == 100
    events = EventAccumulator(str(tmp_path / "HDQN_1")).Reload()
    assert {"train/loss", "train/v_max", "train/priority_beta", "rollout/ep_rew_mean"} <= {*events.Tags()["scalars"]}
    assert events.Scalars("train/updates_per_transition")[-1].value == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"replay_buffer_class": ReplayBuffer}, "priorities, sequences and recurrent states"),
        ({"v_min": 1, "v_max": -1}, "below v_max"),
        ({"v_max": 1}, "both v_min and v_max"),
        ({"sequence_length": 4, "burn_in": 4}, "leaves nothing"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1"),
        ({"batch_size": 0}, "batch_size"),
        ({"n_steps": 2.5}, "whole number"),
        ({"n_atoms": 1}, "at least 2"),
        ({"distribution": "gaussian"}, "'scalar', 'categorical', 'quantile' or 'implicit'"),
        ({"exploration_decay": "cosine"}, "'linear', 'exponential', .* or a rate"),
        ({"exploration_decay": "exponential", "exploration_final_eps": 0}, "never reaches 0"),
    ],
)
def test_a_bad_argument_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        Rainbow("MlpPolicy", Chain(), **arguments)


def test_a_mask_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="one entry for each of the 3 actions"):
        Rainbow("AutoPolicy", Anything(spaces.Dict(action_mask=spaces.MultiBinary(4))))


def test_importing_the_package_leaves_the_zoo_alone():
    subprocess.run([sys.executable, "-c", "import sb3_horizon, sys; assert 'rl_zoo3' not in sys.modules"], check=True)


@pytest.mark.skipif(not th.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
def test_a_model_trained_on_a_gpu_plays_the_same_on_the_cpu(algorithm, tmp_path):
    model = algorithm("MlpPolicy", Chain(), device="cuda", **QUICK).learn(300)
    model.save(tmp_path / "model")
    states = th.arange(3)
    on_cpu = algorithm.load(tmp_path / "model", device="cpu").q_net(states)
    th.testing.assert_close(on_cpu, model.q_net(states.cuda()).cpu(), rtol=1e-3, atol=1e-3)
