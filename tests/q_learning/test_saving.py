import numpy as np
import pytest
import torch as th
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import HDQN, Rainbow
from tests.envs import Chain, Counter


def falling(remaining):
    return 1e-3 * remaining


@pytest.fixture(params=[Rainbow, HDQN])
def half_trained(request, tmp_path):
    """A model that stopped half way through 400 steps, saved with its buffer."""
    model = request.param(
        "MlpPolicy", Chain(7), falling, learning_starts=10, exploration_fraction=1, exploration_final_eps=0, seed=0
    )
    model.learn(400, lambda *_: model.num_timesteps < 200)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "replay")
    return model


def test_the_saved_state_is_complete(half_trained, tmp_path):
    loaded = type(half_trained).load(tmp_path / "model")
    loaded.load_replay_buffer(tmp_path / "replay")
    assert loaded.q_net.head.atoms[-1] > 7
    th.testing.assert_close(loaded.policy.state_dict(), half_trained.policy.state_dict(), rtol=0, atol=0)
    states = [model.policy.optimizer.state_dict()["state"] for model in (loaded, half_trained)]
    th.testing.assert_close(*states, rtol=0, atol=0)
    ours, theirs = (model.replay_buffer.priorities for model in (loaded, half_trained))
    np.testing.assert_array_equal(ours.tree.nodes, theirs.tree.nodes)
    assert ours.max_priority == theirs.max_priority


def test_resuming_goes_on_with_the_schedules(half_trained, tmp_path):
    loaded = type(half_trained).load(tmp_path / "model", Chain(7))
    loaded.learn(200, lambda *_: loaded.num_timesteps < 205, log_interval=None, reset_num_timesteps=False)
    logged = loaded.logger.name_to_value
    assert loaded.exploration_rate == pytest.approx(0.5, abs=0.02)
    assert logged["train/priority_beta"] == pytest.approx(0.7, abs=0.02)
    assert logged["train/learning_rate"] == pytest.approx(5e-4, rel=0.03)


def test_playing_a_model_allocates_no_replay(half_trained, tmp_path):
    loaded = type(half_trained).load(tmp_path / "model", Chain())
    loaded.predict(0)
    assert loaded.replay_buffer is None


def test_a_compiled_policy_saves_the_same_weights(half_trained, tmp_path):
    plain = half_trained.policy.state_dict()
    half_trained.policy = th.compile(half_trained.policy, backend="eager")
    half_trained.save(tmp_path / "compiled")
    th.testing.assert_close(type(half_trained).load(tmp_path / "compiled").policy.state_dict(), plain)


def test_the_policy_saves_by_itself(half_trained, tmp_path):
    half_trained.policy.save(tmp_path / "policy")
    policy = type(half_trained.policy).load(tmp_path / "policy")
    assert policy.q_net(th.arange(3)).equal(half_trained.q_net(th.arange(3)))


def test_a_model_and_its_buffer_go_on_with_other_environments(tmp_path):
    model = HDQN("MlpPolicy", Counter(length=50), gamma=1, seed=0).learn(32)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "replay")
    loaded = HDQN.load(tmp_path / "model", make_vec_env(Counter, 3))
    loaded.load_replay_buffer(tmp_path / "replay")
    loaded.learn(120, reset_num_timesteps=False)
    batch = loaded.replay_buffer.sample(1000, loaded._sampling())
    assert loaded.replay_buffer.size() == 152
    rows = th.cat((batch.observations, batch.next_observations))
    assert (rows[batch.sequences.bootstrap_rows] - batch.observations).flatten().equal(batch.rewards)


def test_a_buffer_that_does_not_suit_the_model_is_refused(tmp_path):
    Rainbow("MlpPolicy", Chain()).learn(4).save_replay_buffer(tmp_path / "rainbow")
    DQN("MlpPolicy", Chain(), buffer_size=10).save_replay_buffer(tmp_path / "dqn")
    with pytest.raises(ValueError, match="sequence_length is 1, but this model's is 20"):
        HDQN("MlpPolicy", Chain(), sequence_length=20).load_replay_buffer(tmp_path / "rainbow")
    with pytest.raises(ValueError, match="not a replay buffer saved by sb3-horizon"):
        Rainbow("MlpPolicy", Chain()).load_replay_buffer(tmp_path / "dqn")
