import gymnasium as gym
import numpy as np
import pytest
from ale_py import AtariVectorEnv
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import C51, HDQN, RNDPPO, Rainbow
from tests.envs import OBSERVATION_SPACES, Anything, Counter, Doors
from tests.saving.runs import make

each_mode = pytest.mark.parametrize("mode", AutoresetMode)


@each_mode
@pytest.mark.parametrize("copy", [True, False])
def test_batches_hold_real_transitions_alone(mode, copy):
    makers = [lambda: Counter(2), lambda: Counter(3, truncates=True)]
    model = make(C51, SyncVectorEnv(makers, copy, autoreset_mode=mode), gamma=0.5).learn(48)
    batch = model.replay_buffer.sample(500, model._sampling())
    assert (batch.next_observations - batch.observations).unique().tolist() == batch.rewards.unique().tolist() == [1]
    assert batch.discounts.unique().tolist() == [0, 0.5]
    assert {(episode["r"], episode["l"]) for episode in model.ep_info_buffer} == {(2, 2), (3, 3)}
    assert model._episode_num == len(model.ep_info_buffer) == (14 if mode == AutoresetMode.NEXT_STEP else 20)


@each_mode
@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
def test_masks_are_found_and_kept_to(mode, algorithm):
    model = make(algorithm, SyncVectorEnv([Doors] * 3, autoreset_mode=mode)).learn(96)
    assert model.policy.needs_masks
    assert evaluate_policy(model, model.get_env(), 6, return_episode_rewards=True)[1] == [2] * 6


@each_mode
def test_nested_observations_are_taken(mode):
    space = gym.spaces.Tuple([OBSERVATION_SPACES["dict"], OBSERVATION_SPACES["box"]])
    assert make(Rainbow, SyncVectorEnv([lambda: Anything(space)] * 2, autoreset_mode=mode)).learn(40)._n_updates


def test_a_policy_gradient_learns_nothing_from_a_step_that_only_resets():
    model = make(RNDPPO, SyncVectorEnv([lambda: Counter(3)]), intrinsic_coef=0).learn(16)
    assert (model.rollout_buffer.advantages.ravel() == 0).tolist() == [False, False, False, True] * 4


def test_a_native_vector_environment_is_seeded_and_a_loaded_model_takes_one(tmp_path):
    first, second = (make(Rainbow, gym.make_vec("CartPole-v1", 4)).learn(200) for _ in range(2))
    assert np.array_equal(first._last_obs, second._last_obs)
    first.save(tmp_path / "model")
    assert Rainbow.load(tmp_path / "model", gym.make_vec("CartPole-v1", 2)).learn(40).n_envs == 2


def test_environments_in_other_processes_give_their_masks():
    model = make(C51, AsyncVectorEnv([Doors] * 2, context="fork")).learn(40)
    model.env.close()
    assert model.policy.needs_masks


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_ale_s_native_environment_gives_stacks_that_follow_on(mode):
    env = AtariVectorEnv("breakout", 2, num_threads=1, max_num_frames_per_episode=80, noop_max=0, autoreset_mode=mode)
    model = make(C51, env, learning_starts=1000).learn(100)
    batch = model.replay_buffer.sample(200, model._sampling())
    assert model._episode_num >= 2
    assert batch.observations[:, 1:].equal(batch.next_observations[:, :-1])
