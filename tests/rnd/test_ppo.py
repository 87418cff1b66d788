import inspect

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize

from sb3_horizon import RNDPPO, ActionMaskObservation
from tests.envs import OBSERVATION_SPACES, Anything, Counter, Doors, Lock, Picky

SHORT = {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "seed": 0}


def train(env, policy="AutoPolicy", steps=64, **settings):
    return RNDPPO(policy, env, **SHORT | {"rnd_warm_up": 0} | settings).learn(steps)


def test_it_takes_ppos_arguments_with_their_defaults():
    ours, theirs = (list(inspect.signature(cls).parameters.values()) for cls in (RNDPPO, PPO))
    assert [(p.name, p.default) for p in ours[: len(theirs)]] == [(p.name, p.default) for p in theirs]


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_with_the_bonus_at_zero_it_learns_the_same_weights_as_ppo(env):
    ours, theirs = train(env, intrinsic_coef=0), PPO("MlpPolicy", env, **SHORT).learn(64)
    th.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict(), rtol=0, atol=0)


def test_the_second_head_leaves_the_first_ones_loss_as_it_is_in_ppo():
    settings = {"n_epochs": 1, "max_grad_norm": 1e9, "policy_kwargs": {"optimizer_class": th.optim.SGD}}
    ours, theirs = train("CartPole-v1", steps=16, **settings), PPO("MlpPolicy", "CartPole-v1", **SHORT | settings)
    th.testing.assert_close(ours.policy.value_net.weight.grad, theirs.learn(16).policy.value_net.weight.grad)


def test_each_reward_has_its_own_returns_and_only_the_extrinsic_ones_end_with_an_episode(monkeypatch):
    settings = {"n_steps": 3, "batch_size": 3, "gamma": 0.5, "intrinsic_gamma": 0.5, "gae_lambda": 1, "rnd_warm_up": 0}
    model = RNDPPO("MlpPolicy", Counter(length=2), intrinsic_coef=1, **settings)
    for head in (model.policy.value_net, model.intrinsic_value_net):
        th.nn.init.zeros_(head.weight), th.nn.init.zeros_(head.bias)
    observe = model.novelty.observe
    monkeypatch.setattr(model.novelty, "observe", lambda *arguments: th.ones_like(observe(*arguments)))
    model.learn(3)
    assert model.rollout_buffer.returns.tolist() == [[1.5, 1.75], [1, 1.5], [1, 1]]
    assert model.rollout_buffer.advantages[0] == pytest.approx((2 * 1.5 + 1.75) / 3)
    assert model.intrinsic_value_net.bias.item() > 0


def test_the_bonus_opens_a_lock_that_ppo_never_does():
    def success(**settings):
        settings |= {"n_steps": 32, "batch_size": 128, "n_epochs": 4, "learning_rate": 3e-3, "rnd_learning_rate": 1e-3}
        model = train(make_vec_env(Lock, 16), steps=30_000, ent_coef=0.01, **settings)
        return evaluate_policy(model, make_vec_env(Lock), 1)[0]

    assert (success(), success(intrinsic_coef=0)) == (1, 0)


def test_the_warm_up_is_whole_rollouts_of_plain_ppo():
    model, ppo = train("CartPole-v1", steps=32, rnd_warm_up=17), PPO("MlpPolicy", "CartPole-v1", **SHORT).learn(32)
    th.testing.assert_close(model.policy.state_dict(), ppo.policy.state_dict())
    assert not model.novelty.optimizer.state
    assert model.learn(16).novelty.optimizer.state


def test_episode_statistics_stay_extrinsic_and_the_bonus_has_its_own_keys():
    model = train(Counter(length=5))
    assert {episode["r"] for episode in model.ep_info_buffer} == {5}
    assert {"rnd/bonus_mean", "rnd/bonus_max", "rnd/loss", "rnd/explained_variance"} < model.logger.name_to_value.keys()


@pytest.mark.parametrize("name", OBSERVATION_SPACES)
def test_every_observation_space_trains_saves_and_plays(name, tmp_path):
    env = make_vec_env(lambda: Anything(OBSERVATION_SPACES[name]), 2)
    model = train(env)
    model.save(tmp_path / "model")
    observations = env.reset()
    actions = [agent.predict(observations, deterministic=True)[0] for agent in (model, RNDPPO.load(tmp_path / "model"))]
    np.testing.assert_equal(*actions)
    assert model.logger.name_to_value["rnd/bonus_mean"] > 0


@pytest.mark.parametrize(
    "settings",
    [
        {"use_sde": True, "policy_kwargs": {"squash_output": True}},
        {"clip_range_vf": 0.1, "target_kl": 1e-9, "normalize_advantage": False},
        {"policy": ActorCriticPolicy, "policy_kwargs": {"share_features_extractor": False, "net_arch": []}},
        {"rollout_buffer_class": type("OwnBuffer", (RolloutBuffer,), {})},
        {"extrinsic_coef": 0},
    ],
)
def test_ppos_options_work_on_continuous_actions(settings):
    model = train(VecNormalize(make_vec_env("Pendulum-v1", 2)), **settings)
    assert model.logger.name_to_value["rnd/loss"] > 0
    assert model.vf_coef == 0.5


@pytest.mark.parametrize(
    "action_space", [spaces.Discrete(4, start=-1), spaces.MultiDiscrete([2, 3], start=[5, 0]), spaces.MultiBinary(3)]
)
@pytest.mark.parametrize("normalise", [False, True])
def test_masks_hold_in_training_and_in_play(action_space, normalise):
    env = make_vec_env(lambda: ActionMaskObservation(Picky(action_space)), 2)  # it raises on an illegal action
    env = VecNormalize(env) if normalise else env
    model = train(env, learning_rate=0.0, ent_coef=0.1)
    assert model.logger.name_to_value["train/approx_kl"] < 1e-6  # training saw the probabilities that play used
    assert np.isfinite(model.logger.name_to_value["train/loss"])
    for deterministic in (True, False):
        evaluate_policy(model, env, deterministic=deterministic)


def test_the_saved_state_is_complete_and_goes_on_with_other_environments(tmp_path):
    model = train(make_vec_env("CartPole-v1", 2))
    model.save(tmp_path / "model")
    loaded = RNDPPO.load(tmp_path / "model", make_vec_env("CartPole-v1", 3))
    for name, saved in model.get_parameters().items():
        found = loaded.get_parameters()[name]
        th.testing.assert_close(found.get("state", found), saved.get("state", saved), rtol=0, atol=0)
    assert loaded.novelty.returns.latest.shape == (2,)
    assert loaded.learn(48).novelty.return_moments.count == 64 + 48
    faster = RNDPPO.load(tmp_path / "model", model.env, rnd_learning_rate=0.01).learn(32)
    assert faster.novelty.optimizer.param_groups[0]["lr"] == 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"intrinsic_gamma": 1.5}, "intrinsic_gamma"),
        ({"intrinsic_coef": 0, "extrinsic_coef": 0}, "nothing to learn"),
        ({"policy": type("Own", (MultiInputActorCriticPolicy,), {})}, "Own would ignore the action mask"),
    ],
)
def test_a_bad_argument_is_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        train(ActionMaskObservation(Doors()), **settings)


@pytest.mark.skipif(not th.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_goes_on_on_the_cpu(tmp_path):
    train(Anything(OBSERVATION_SPACES["image"]), device="cuda").save(tmp_path / "model")
    model = RNDPPO.load(tmp_path / "model", Anything(OBSERVATION_SPACES["image"]), device="cpu")
    assert model.learn(16).novelty.return_moments.count == 80


def test_saved_tensors_are_not_read_straight_onto_a_device_that_may_lack_their_type(tmp_path, monkeypatch):
    train("CartPole-v1", steps=16).save(tmp_path / "model")
    read, places = th.load, []
    monkeypatch.setattr(
        th, "load", lambda *args, **kwargs: places.append(kwargs["map_location"]) or read(*args, **kwargs)
    )
    assert RNDPPO.load(tmp_path / "model", device="cpu:0").device == th.device("cpu:0")
    assert set(places) == {th.device("cpu")}


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("settings", [{}, {"ent_coef": 0.1, "clip_range_vf": 0.01, "target_kl": 1e-3}])
def test_with_a_vanishing_bonus_its_epochs_are_ppos(env, settings):
    policy = {"net_arch": {"pi": [8], "vf": []}}  # so that the second head reaches no weight of PPO's
    settings = settings | {"batch_size": 4, "learning_rate": 0.02, "policy_kwargs": policy}
    ours = train(env, steps=16, intrinsic_coef=1e-12, **settings)
    theirs = PPO("MlpPolicy", env, **SHORT | settings).learn(16)
    th.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict(), rtol=1e-4, atol=1e-5)
    for name, value in theirs.logger.name_to_value.items():
        if name not in ("train/loss", "train/value_loss"):  # which cover both heads
            assert ours.logger.name_to_value[name] == pytest.approx(value, rel=1e-3, abs=1e-6), name
