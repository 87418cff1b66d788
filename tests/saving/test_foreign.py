"""Files from another version of Python, whose bytecode would end this process."""

import json
import shutil
import sys
from functools import partial

import numba
import pytest
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback

from sb3_horizon import RNDPPO, Checkpoints, Rainbow
from sb3_horizon.q_learning.policies import QPolicy
from tests.saving.make_fixtures import BUDGET, FIXTURES, describe, describe_policy, read_observations
from tests.saving.make_foreign_fixtures import FOREIGN_CASES, Doubled, OwnPolicy
from tests.saving.runs import assert_figures, assert_same, cartpoles, from_another_python, make, stop_at

ONLY_FOR_TRAINING = ["schedule", "symmetries", "clip_range"]
IN_THE_NETWORK = ["extractor", "policy"]
OBSERVATIONS = read_observations(FIXTURES)


@pytest.fixture
def case(name, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / f"foreign-{name}", tmp_path / "run")
    algorithm, arguments = FOREIGN_CASES[name]
    return algorithm, arguments, folder / "checkpoint.zip", json.loads((folder / "expected.json").read_text())["model"]


@pytest.mark.parametrize("name", ONLY_FOR_TRAINING)
def test_a_model_plays_without_its_lambdas_and_names_them_when_asked_to_train(case, tmp_path):
    algorithm, arguments, path, expected = case
    message = "Python 3.11.*Pass " + ", ".join(f"{name}=..." for name in arguments)
    with pytest.warns(UserWarning, match=message):
        model = algorithm.load(path, cartpoles())
    assert_figures(describe(model, OBSERVATIONS), expected)
    with pytest.raises(ValueError, match=message):
        model.learn(64)
    with pytest.raises(ValueError, match=message), pytest.warns(UserWarning, match=message):
        algorithm.resume(path, cartpoles())

    model.save(tmp_path / "again")  # which must not pass the defaults off as the run's own
    with pytest.raises(ValueError, match=message), pytest.warns(UserWarning, match=message):
        algorithm.load(tmp_path / "again", cartpoles()).learn(64)
    assert algorithm.load(tmp_path / "again", cartpoles(), **arguments).learn(32).num_timesteps == 32


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("as_custom_objects", [False, True])
@pytest.mark.parametrize("name", FOREIGN_CASES)
def test_a_run_resumes_when_the_missing_arguments_are_passed_again(case, as_custom_objects):
    algorithm, arguments, path, expected = case
    kwargs = {"custom_objects": arguments} if as_custom_objects else arguments
    assert_figures(describe(algorithm.load(path, **kwargs), OBSERVATIONS), expected)
    assert algorithm.resume(path, cartpoles(), **kwargs).num_timesteps == BUDGET
    assert algorithm.load(path).is_finished


@pytest.mark.parametrize("name", IN_THE_NETWORK)
def test_a_class_from_main_is_named_unless_this_program_defines_it_too(case, monkeypatch):
    algorithm, arguments, path, expected = case
    with pytest.raises(ValueError, match=f"network cannot be built.*Pass {next(iter(arguments))}="):
        algorithm.load(path)
    for own in (Doubled, OwnPolicy):
        monkeypatch.setattr(sys.modules["__main__"], own.__name__, own, raising=False)
    assert_figures(describe(algorithm.load(path), OBSERVATIONS), expected)


@pytest.mark.parametrize("name", ["schedule"])
def test_weights_and_a_saved_policy_need_none_of_the_code(case):
    _, _, path, expected = case
    settings = {"n_atoms": 5, "policy_kwargs": {"net_arch": [4]}}
    with pytest.raises(ValueError, match="standardize_observations=False"):
        make(Rainbow, cartpoles(), **settings).set_parameters(path)
    model = make(Rainbow, cartpoles(), standardize_observations=False, **settings)
    model.set_parameters(path)
    for policy in (model.policy, QPolicy.load(FIXTURES / "format-1" / "foreign-schedule" / "policy.pth")):
        assert_figures(describe_policy(policy, OBSERVATIONS), {"values": expected["values"]})


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_a_run_without_code_of_its_own_resumes_exactly_on_another_python(algorithm, tmp_path):
    make(algorithm, cartpoles()).learn(128, [Checkpoints(tmp_path), ConvertCallback(stop_at(70))])
    from_another_python(tmp_path / "checkpoint.zip")
    assert_same(algorithm.resume(tmp_path, cartpoles()), make(algorithm, cartpoles()).learn(128))


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_a_model_plays_without_its_optimizer_class_and_keeps_that_optimizers_state(algorithm, tmp_path):
    class Own(th.optim.SGD):
        def step(self, closure=None):
            return super().step(closure)

    policy_kwargs = {"net_arch": [4], "optimizer_class": Own, "optimizer_kwargs": {"momentum": 0.9}}
    model = make(algorithm, cartpoles(), policy_kwargs=policy_kwargs).learn(64)
    model.save(path := tmp_path / "model.zip")
    from_another_python(path)
    with pytest.warns(UserWarning, match="Pass policy_kwargs="):
        loaded = algorithm.load(path)
    assert describe(loaded, OBSERVATIONS) == describe(model, OBSERVATIONS)
    loaded.save(path)
    again = algorithm.load(path, cartpoles(), policy_kwargs=policy_kwargs)
    assert_same(again, model)
    assert again.learn(64)._n_updates > model._n_updates


def test_code_inside_an_object_is_found_and_a_users_own_attribute_does_not_stop_training(tmp_path):
    model = make(Rainbow, cartpoles(), learning_rate=partial(lambda rate, left: rate * left, 1e-3))
    model.notes = {"scores": [lambda: 1]}
    model.save(path := tmp_path / "model.zip")
    from_another_python(path)
    with pytest.warns(UserWarning, match="Pass learning_rate=..., notes="):
        Rainbow.load(path)
    with pytest.warns(UserWarning, match="Pass notes="):
        assert Rainbow.load(path, cartpoles(), learning_rate=1e-3).learn(8).num_timesteps == 8


def test_code_in_a_pickle_within_a_pickle_is_found(tmp_path):
    make(Rainbow, cartpoles(), learning_rate=numba.njit(lambda left: 1e-3 * left)).save(path := tmp_path / "model.zip")
    from_another_python(path)
    with pytest.warns(UserWarning, match="learning_rate holds code that Python 3.9 pickled"):
        Rainbow.load(path)


def schedule(_):
    return 1e-3


def test_a_schedule_that_cannot_be_imported_is_not_replaced_by_the_default(tmp_path, monkeypatch):
    make(Rainbow, cartpoles(), learning_rate=schedule).save(tmp_path / "model")
    monkeypatch.delattr(sys.modules[__name__], "schedule")
    with (
        pytest.raises(ValueError, match="learning_rate could not be unpickled"),
        pytest.warns(UserWarning, match="in part"),
    ):
        Rainbow.load(tmp_path / "model", cartpoles()).learn(8)
