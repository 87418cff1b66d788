import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.callbacks import ProgressBarCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from sb3_horizon import C51, HDQN, ActionMaskObservation, QLearner, Rainbow
from tests.envs import Chain, Counter, Doors

COLLECT_ONLY = {"gradient_steps": 0, "gamma": 1.0, "seed": 0}


def sample(model, size=2000):
    return model.replay_buffer.sample(size, model._sampling())


def assert_only_real_transitions(model):
    batch = sample(model)
    assert batch.rewards.equal((batch.next_observations - batch.observations).flatten())


def test_a_truncated_episode_bootstraps_from_its_true_last_observation():
    model = QLearner("MlpPolicy", make_vec_env(lambda: Counter(truncates=True), 2), n_steps=3, **COLLECT_ONLY).learn(40)
    assert_only_real_transitions(model)
    assert sample(model).discounts.all()


@pytest.mark.parametrize(
    ("truncates", "options"), [(False, None), (True, {"handle_timeout_termination": False})], ids=["ends", "told to"]
)
def test_a_terminated_episode_does_not_bootstrap(truncates, options):
    model = QLearner("MlpPolicy", Counter(truncates=truncates), replay_buffer_kwargs=options, **COLLECT_ONLY).learn(8)
    batch = sample(model)
    assert (batch.discounts == 0).equal(batch.next_observations.flatten() == 105)


@pytest.mark.parametrize("reset_num_timesteps", [True, False])
@pytest.mark.parametrize("stop", ["budget", "callback", "exception"])
def test_a_second_learn_stores_nothing_that_never_happened(stop, reset_num_timesteps):
    model = QLearner("MlpPolicy", Counter(length=50), n_steps=3, **COLLECT_ONLY)

    def callback(*_):
        if stop == "exception" and model.num_timesteps == 6:
            raise KeyboardInterrupt
        return stop != "callback" or model.num_timesteps < 6

    try:
        model.learn(8, callback)
    except KeyboardInterrupt:
        assert model.replay_buffer.size() == 5
    else:
        assert model.replay_buffer.size() == model.num_timesteps
    model.learn(8, reset_num_timesteps=reset_num_timesteps)
    assert_only_real_transitions(model)


@pytest.mark.parametrize("n_stack", [1, 2])
def test_samples_use_the_newest_normalisation(n_stack):
    normalized = VecNormalize(make_vec_env(lambda: Counter(truncates=True), 1), clip_obs=1e6)
    env = VecFrameStack(normalized, n_stack) if n_stack > 1 else normalized
    model = QLearner("MlpPolicy", env, **COLLECT_ONLY).learn(8)
    normalized.obs_rms.mean[:], normalized.obs_rms.var[:], normalized.ret_rms.var = 100, 4, 16
    batch = sample(model)
    assert batch.rewards.unique().tolist() == [0.25]
    newest = (batch.next_observations[:, -1] * 2 + 100).round().unique()
    assert newest.tolist() == [101, 102, 103, 104, 105, 206, 207, 208]


@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
@pytest.mark.parametrize("wrappers", ["", "normalize", "stack", "normalize stack", "stack normalize"])
def test_masks_hold_through_normalising_and_stacking(algorithm, wrappers):
    env = make_vec_env(lambda: Doors(start=3), 4, wrapper_class=ActionMaskObservation)  # raises on an illegal action
    for name in wrappers.split():
        env = VecNormalize(env) if name == "normalize" else VecFrameStack(env, 3)
    model = algorithm("MultiInputPolicy", env, exploration_final_eps=0.3, train_freq=8, seed=0).learn(400)
    for deterministic in (True, False):
        evaluate_policy(model, env, 40, deterministic=deterministic)
    batch = sample(model)
    legal = model.policy.legal_actions(batch.observations)
    assert legal.sum(dim=1).unique().tolist() == [2]
    assert legal.gather(1, batch.actions.unsqueeze(1)).all()
    assert model.policy.legal_actions(batch.next_observations).sum(dim=1).min() == 0  # a final observation's mask


def test_noise_is_fresh_for_each_step_and_environment_while_collecting():
    env = make_vec_env(lambda: gym.wrappers.TransformObservation(Chain(), lambda _: 0, None), 16)
    settings = {"learning_starts": 0, "noise_std": 5, "v_min": 0, "v_max": 1, "exploration_hold": 1}
    model = Rainbow("MlpPolicy", env, **settings, **COLLECT_ONLY).learn(16 * 20)
    actions = model.replay_buffer.actions[: 16 * 20].reshape(20, 16)
    assert model.exploration_rate == 0
    assert np.ptp(actions, axis=0).all()
    assert np.ptp(actions, axis=1).all()


@pytest.mark.parametrize("n_envs", [1, 4])
def test_the_target_interval_counts_transitions(n_envs):
    model = C51("MlpPolicy", make_vec_env(Chain, n_envs), learning_starts=0, train_freq=1, target_update_interval=20)
    synced_at, last = [], model.q_net_target.mlp[0].bias.clone()

    def watch(*_):
        if not last.equal(model.q_net_target.mlp[0].bias):
            last.copy_(model.q_net_target.mlp[0].bias)
            synced_at.append(model.num_timesteps - n_envs)
        return True

    model.learn(50, watch)
    assert synced_at == [20, 40]


@pytest.mark.parametrize(("decay", "half_way"), [("linear", 0.505), ("exponential", 0.1)])
def test_epsilon_decays_as_asked(decay, half_way):
    model = C51("MlpPolicy", Chain(), exploration_decay=decay, exploration_fraction=0.5, exploration_final_eps=0.01)
    assert [model.exploration_schedule(left) for left in (1, 0.75, 0.5, 0)] == pytest.approx([1, half_way, 0.01, 0.01])


def test_a_learner_without_noise_explores_by_epsilon():
    assert Rainbow("MlpPolicy", Chain(), exploration_hold=1).exploration_schedule(1) == 0
    assert Rainbow("MlpPolicy", Chain(), exploration_hold=1, noisy=False).exploration_schedule(1) == 1


@pytest.mark.parametrize("by_argument", [True, False])
def test_a_budget_in_episodes_stops_the_run_and_drives_every_schedule(by_argument):
    model = Rainbow(
        "MlpPolicy",
        Chain(),
        learning_rate=lambda remaining: remaining * 1e-3,
        learning_starts=0,
        train_freq=1,
        exploration_fraction=1.0,
        exploration_final_eps=0.0,
        n_episodes=20 if by_argument else None,
    )
    seen = {}

    def watch(*_):
        logged = model.logger.name_to_value
        seen[model.num_timesteps] = model.exploration_rate, logged["train/priority_beta"], logged["train/learning_rate"]
        return True

    model.learn(10**6, watch, log_interval=None) if by_argument else model.learn(None, watch, None, total_episodes=20)
    assert (model._episode_num, model.num_timesteps, model.replay_buffer.size()) == (20, 60, 60)
    assert seen[32] == seen[33] == pytest.approx((0.5, 0.7, 5e-4))  # half way, however often it is asked
    model.learn(total_episodes=5, reset_num_timesteps=False)
    assert model._episode_num == 25


def test_the_progress_bar_counts_episodes():
    callbacks = [ProgressBarCallback()]
    C51("MlpPolicy", make_vec_env(Chain, 4)).learn(total_episodes=10, callback=callbacks)
    assert (callbacks[0].pbar.n, callbacks[0].pbar.total) == (10, 10)


def test_a_reward_that_is_not_finite_is_refused():
    with pytest.raises(ValueError, match="reward that is not finite"):
        C51("MlpPolicy", Chain(th.nan, th.inf)).learn(10)


class LosesAStep(VecEnvWrapper):
    """Does at its third step what a RayVecEnv does when a worker dies."""

    n_steps = 0

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        self.n_steps += 1
        if self.n_steps != 3:
            return self.venv.step_wait()
        info = {"terminal_observation": self.venv._obs_from_buf()[0], "TimeLimit.truncated": True, "lost_step": True}
        return self.venv.reset(), np.zeros(1), np.ones(1, bool), [info]


def test_a_lost_step_stays_out_of_replay():
    model = QLearner("MlpPolicy", LosesAStep(DummyVecEnv([Counter])), n_steps=3, gamma=1, train_freq=6).learn(6)
    batch = model.replay_buffer.sample(64, model._sampling())
    assert model.replay_buffer.size() == 5
    assert (batch.next_observations - batch.observations)[:, 0].equal(batch.rewards)  # each step counts 1, and earns 1
    assert set(batch.discounts.tolist()) == {1}
