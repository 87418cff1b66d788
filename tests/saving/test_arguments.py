"""Each argument of load and resume takes effect or is refused."""

import pytest
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback

from sb3_horizon import C51, RNDPPO, Checkpoints, Rainbow
from sb3_horizon.q_learning.policies import MlpPolicy
from tests.saving.runs import assert_same, cartpoles, make, stop_at

SUPPORT = {"v_min": 0, "v_max": 10}


def stopped(algorithm, folder, **kwargs):
    model = make(algorithm, cartpoles(), **kwargs).learn(128, [Checkpoints(folder), ConvertCallback(stop_at(64))])
    return model, folder / "checkpoint.zip"


@pytest.fixture
def path(tmp_path):
    return stopped(Rainbow, tmp_path, **SUPPORT)[1]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"learing_rate": 1.0}, TypeError, "Did you mean learning_rate"),
        ({"total_timesteps": 999}, TypeError, "belongs to learn"),
        ({"ent_coef": 0.1}, TypeError, "ent_coef is no argument of Rainbow"),
        ({"action_noise": None}, TypeError, "action_noise is no argument"),
        ({"exploration_schedule": abs}, TypeError, "exploration_schedule is no argument"),
        ({"v_min": 50, "v_max": 100}, ValueError, "trained with v_min=0"),
        ({"v_max": 100}, ValueError, "trained with v_max=10"),
        ({"noise_std": 0.1}, ValueError, "trained with noise_std=0.5"),
        ({"value_rescaling": True}, ValueError, "trained with value_rescaling=False"),
        ({"distribution": "quantile"}, ValueError, "trained with distribution='categorical'"),
        ({"n_atoms": 7, "gamma": 0.99}, ValueError, "do not fit the network with this n_atoms.$"),
        ({"dueling": False}, ValueError, "with this dueling"),
        ({"n_envs": 5}, ValueError, "follows the environment"),
        ({"policy": "NoPolicy"}, ValueError, "NoPolicy unknown"),
    ],
)
def test_an_argument_that_would_be_ignored_is_refused(path, changes, error, message):
    for method in (Rainbow.load, Rainbow.resume):
        for kwargs in (changes, {"custom_objects": changes}):
            with pytest.raises(error, match=message):
                method(path, cartpoles(), **kwargs)


def test_resume_refuses_what_the_run_would_override(path):
    with pytest.raises(ValueError, match="the run's budget"):
        Rainbow.resume(path, cartpoles(), n_episodes=3)
    with pytest.raises(TypeError, match="num_timesteps is no argument"):
        Rainbow.resume(path, cartpoles(), num_timesteps=0)


def test_a_support_may_be_repeated_or_set_free(path):
    assert Rainbow.load(path, **SUPPORT).q_net.head.atoms[-1] == 10
    assert Rainbow.load(path, cartpoles(), v_min=None, v_max=None).learn(2000).q_net.head.atoms[-1] > 10


def test_arguments_that_are_stored_under_other_names_take_effect(path):
    class Own(MlpPolicy):
        pass

    model = Rainbow.load(path, policy=Own, stats_window_size=3, replay_buffer_kwargs=None)
    assert (type(model.policy), model.ep_info_buffer.maxlen) == (Own, 3)
    assert Rainbow.load(path, custom_objects={"lr_schedule": lambda _: 0.25}).lr_schedule(1) == 0.25


def test_policy_kwargs_are_replaced_only_through_custom_objects(path):
    policy_kwargs = {"net_arch": [16], "optimizer_kwargs": {"eps": 0.5}}
    with pytest.raises(ValueError, match="do not equal the stored"):
        Rainbow.load(path, policy_kwargs=policy_kwargs)
    model = Rainbow.load(path, custom_objects={"policy_kwargs": policy_kwargs})
    assert model.policy.optimizer.param_groups[0]["eps"] == 0.5
    with pytest.raises(ValueError, match="optimiser is of another class"):
        Rainbow.load(path, custom_objects={"policy_kwargs": {"net_arch": [16], "optimizer_class": th.optim.SGD}})


@pytest.mark.parametrize("algorithm", [C51, RNDPPO])
def test_the_zoos_custom_objects_suit_every_algorithm(algorithm, tmp_path):
    model, path = stopped(algorithm, tmp_path)
    objects = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0, "clip_range": lambda _: 0.0}
    loaded = algorithm.load(path, custom_objects=objects, seed=0, buffer_size=1, optimize_memory_usage=False)
    assert_same(loaded, model)
    assert loaded.lr_schedule(1) == 0


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_resuming_with_another_seed_gives_another_run(algorithm, tmp_path):
    def weights(name, **kwargs):
        model = algorithm.resume(stopped(algorithm, tmp_path / name)[1], cartpoles(), **kwargs)
        return model.policy.parameters_to_vector().tolist()

    assert weights("same", seed=3) == weights("none") != weights("other", seed=4) == weights("again", seed=4)


def test_a_subclass_takes_its_own_arguments_and_its_bases(tmp_path):
    class Own(Rainbow):
        def __init__(self, *args, patience=1, **kwargs):
            self.patience = patience
            super().__init__(*args, **kwargs)

    model = Own.load(stopped(Own, tmp_path)[1], patience=2, gamma=0.5)
    assert (model.patience, model.gamma) == (2, 0.5)
