"""Masks hold with no wrapper from the user, in whatever form an environment gives them."""

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_maskable
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.callbacks import CallbackList, EvalCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from sb3_horizon import C51, HDQN, RNDPPO, ActionMaskObservation, Rainbow, Symmetry, export_policy
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.threads import ThreadVecEnv
from tests.envs import IMAGE, Picky, Rota, train_briefly

FORMS = ["method", "info", "observation"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN, RNDPPO])
def test_masks_hold_in_training_and_after_loading(algorithm, form, tmp_path):
    model = train_briefly(algorithm, Rota(form), "MlpPolicy")
    assert evaluate_policy(model, model.get_env(), 2) == (5, 0)
    model.save(tmp_path / "model")
    loaded = algorithm.load(tmp_path / "model", Rota(form)).learn(32)
    assert evaluate_policy(loaded, loaded.get_env(), 2, deterministic=False) == (5, 0)


@pytest.mark.parametrize("form", FORMS)
def test_masks_hold_before_any_training(form):
    model = Rainbow("MlpPolicy", Rota(form))
    assert evaluate_policy(model, model.get_env(), 2) == (5, 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
def test_masks_hold_outside_normalising_and_stacking_and_in_an_eval_callback(algorithm, form):
    def make():
        return VecFrameStack(VecNormalize(make_vec_env(lambda: Rota(form), 2)), 3)

    evaluator = EvalCallback(make(), eval_freq=1, n_eval_episodes=2, verbose=0)
    with_bonus = {} if algorithm is RNDPPO else {"rnd": True, "rnd_warm_up": 0}
    train_briefly(algorithm, make(), callback=CallbackList([EveryNTimesteps(20, evaluator)]), **with_bonus)
    assert evaluator.last_mean_reward == 5


@pytest.mark.parametrize("form", ["method", "info"])
@pytest.mark.parametrize("vec_env", [DummyVecEnv, ThreadVecEnv, lambda makers: SubprocVecEnv(makers, "fork")])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_truncated_episode_ends_on_the_mask_of_its_last_state(vec_env, form):
    env = Rainbow("MlpPolicy", vec_env([lambda: Rota(form)] * 2)).get_env()
    env.reset()
    for step in range(5):
        observations, _, _, infos = env.step(np.full(2, step % 4))
    env.close()
    assert [info["terminal_observation"]["action_mask"].tolist() for info in infos] == [[0, 1, 0, 0]] * 2
    assert observations["action_mask"].tolist() == [[1, 0, 0, 0]] * 2


def test_a_truncation_whose_mask_cannot_be_read_is_left_out_of_replay():
    class Opaque(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            return self.venv.step_wait()

    class Foreign:
        def __getattr__(self, name, envs=make_vec_env(Rota)):  # noqa: B008
            return getattr(envs, name)

    with pytest.warns(UserWarning, match="leave that step out"):
        model = Rainbow("MlpPolicy", Opaque(Foreign())).learn(20)
    assert model.replay_buffer.size() == 16


@pytest.mark.parametrize(
    ("action_space", "convert"),
    [
        (spaces.Discrete(3, start=2), lambda masks: masks[0].tolist()),
        (spaces.Discrete(3), lambda masks: tuple(masks[0].astype(int).tolist())),
        (spaces.MultiDiscrete([3, 2]), lambda masks: tuple(mask.astype(np.int8) for mask in masks)),
        (spaces.MultiBinary(3), np.stack),
        (spaces.MultiBinary(3), lambda masks: np.array([2 if mask.all() else mask[1] for mask in masks], np.int8)),
    ],
)
def test_masks_may_have_sb3_contribs_layout_or_gymnasiums(action_space, convert):
    model = train_briefly(RNDPPO, ActionMasker(Picky(action_space), lambda env: convert(env.masks)))
    assert evaluate_policy(model, model.get_env(), 2) == (9, 0)


@pytest.mark.parametrize("wrap", [lambda env: env, ActionMaskObservation])
@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
def test_predict_takes_masks_and_refuses_to_do_without(algorithm, wrap, tmp_path):
    model = train_briefly(algorithm, wrap(Rota()))
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    for player in (model, algorithm.load(tmp_path / "model"), type(model.policy).load(tmp_path / "policy")):
        assert evaluate_maskable(player, make_vec_env(Rota, 2), 2) == (5, 0)
        assert player.predict(np.zeros(1), action_masks=[False, False, True, False])[0] == 2
        with pytest.raises(ValueError, match=r"action_masks=\.\.\."):
            player.predict(np.zeros(1))
    assert evaluate_maskable(model, model.get_env(), 2) == (5, 0)


@pytest.mark.parametrize("form", ["method", "info"])
@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_a_model_that_was_trained_without_masks_goes_on_without(algorithm, form, tmp_path):
    train_briefly(algorithm, Rota(None, strict=False)).save(tmp_path / "model")
    env = Rota(form, strict=False)
    model = algorithm.load(tmp_path / "model", env).learn(32)
    assert env.n_illegal > 0
    assert model.get_env().observation_space == env.observation_space
    assert model.predict(np.zeros(1), action_masks=[0, 0, 0, 1])[0] == 3


def test_a_masked_model_refuses_an_environment_without_masks():
    model = train_briefly(Rainbow, Rota())
    model.set_env(Rota(None))
    with pytest.raises(ValueError, match="this environment gives none"):
        model.learn(8)


def test_a_mask_that_only_step_gives_is_refused():
    env = Rota("info", strict=False)
    env.reset = lambda **kwargs: (Rota.reset(env, **kwargs)[0], {})
    with pytest.raises(ValueError, match=r"Return it from reset\(\) too"):
        train_briefly(Rainbow, env)


class Doubling(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, space.shape[0])

    def forward(self, observations):
        return 2 * observations


@pytest.mark.parametrize("form", ["method", "info"])
@pytest.mark.parametrize(
    ("algorithm", "policy", "space", "settings"),
    [
        (Rainbow, "CnnPolicy", IMAGE, {}),
        (RNDPPO, "CnnPolicy", IMAGE, {}),
        (RNDPPO, ActorCriticPolicy, None, {}),
        (RNDPPO, "MlpPolicy", None, {"policy_kwargs": {"features_extractor_class": Doubling}}),
        (Rainbow, "MlpPolicy", None, {"policy_kwargs": {"features_extractor_class": Doubling}}),
        (HDQN, "MlpPolicy", None, {"symmetries": [Symmetry(np.negative, [1, 0, 2, 3])]}),
        (Rainbow, "MultiInputPolicy", spaces.Dict(image=IMAGE, n=spaces.Discrete(2)), {}),
        (Rainbow, "MlpPolicy", spaces.Tuple([spaces.Discrete(2)] * 2), {}),
    ],
)
def test_policies_and_symmetries_see_the_observations_they_were_written_for(algorithm, policy, space, settings, form):
    model = train_briefly(algorithm, Rota(form, space), policy, **settings)
    assert evaluate_policy(model, model.get_env(), 1) == (5, 0)


def test_a_policy_that_derives_masks_keeps_its_own_observations():
    class Counting(QPolicy):
        def legal_actions(self, observations):
            return th.arange(4) <= observations + 2

    model = train_briefly(Rainbow, Rota(strict=False), Counting)
    assert model.predict(np.zeros(1), action_masks=[0, 0, 1, 1])[0] == 2


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_an_exported_policy_takes_the_mask(algorithm):
    exported = export_policy(train_briefly(algorithm, Rota())).module()
    assert exported({"action_mask": th.eye(4), "observation": th.zeros(4, 1)}).tolist() == [0, 1, 2, 3]


def test_rndppo_trains_on_the_normalised_integer_masks_that_it_played_by():
    model = train_briefly(RNDPPO, VecNormalize(make_vec_env(lambda: Rota("observation"), 2)), learning_rate=0.0)
    assert (model.rollout_buffer.observations["action_mask"] > 0).sum(axis=1).tolist() == [1] * 32


def test_looking_for_masks_costs_no_reset():
    env = gym.wrappers.TransformObservation(Rota(None, strict=False), lambda seen: seen, None)
    Rainbow("MlpPolicy", env).learn(4)
    assert env.unwrapped.n_resets == 1
