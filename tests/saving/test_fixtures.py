"""Files of every released format open whole."""

import json
import shutil

import pytest
import torch as th

from sb3_horizon.saving.files import FORMAT
from tests.saving.make_fixtures import (
    BUDGET,
    CASES,
    FIXTURES,
    MODEL,
    POLICY,
    Q_NET,
    REPLAY,
    describe,
    describe_policy,
    describe_replay,
    read_observations,
    total,
)
from tests.saving.runs import assert_figures

pytestmark = pytest.mark.parametrize("number", range(1, FORMAT + 1))


def open_case(number, name):
    folder = FIXTURES / f"format-{number}" / name
    return folder, json.loads((folder / "expected.json").read_text()), read_observations(folder)


def assert_replay(replay, expected):
    assert describe_replay(replay)[: len(expected)] == pytest.approx(expected)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_model_and_its_buffer_open_and_train_on(number, name):
    algorithm, make_env, _, files = CASES[name]
    folder, expected, observations = open_case(number, name)
    model = algorithm.load(folder / (MODEL if MODEL in files else "checkpoint"), make_env())
    assert_figures(describe(model, observations), expected["model"])
    if REPLAY in files:
        model.load_replay_buffer(folder / REPLAY)
        assert_replay(model.replay_buffer, expected["replay"])
    model.learn(64, reset_num_timesteps=False)
    assert total(model.policy.state_dict()) != pytest.approx(expected["model"]["policy"], rel=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_checkpoint_opens_and_finishes_its_run(number, name, tmp_path):
    algorithm, make_env, _, _ = CASES[name]
    folder, expected, observations = open_case(number, name)
    model = algorithm.load(folder / "checkpoint", make_env())
    model.restore_run(shutil.copy(folder / "checkpoint.zip", tmp_path))
    assert_figures(describe(model, observations), expected["model"])
    if "replay" in expected:
        assert_replay(model.replay_buffer, expected["replay"])
    assert name == "mario" or model._last_obs is not None  # its environments came back too
    assert model.finish().num_timesteps == BUDGET
    assert model._n_updates > expected["model"]["updates"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if POLICY in case[-1]])
def test_a_saved_policy_and_its_q_network_open(number, name):
    folder, expected, observations = open_case(number, name)
    twin = CASES[name][0].load(folder / "checkpoint").policy
    figures = describe_policy(type(twin).load(folder / POLICY), observations)
    assert_figures(figures, {key: expected["model"][key] for key in figures})
    if Q_NET in CASES[name][-1]:
        network = type(twin.q_net).load(folder / Q_NET)
        th.testing.assert_close(network.state_dict(), twin.q_net.state_dict(), rtol=0, atol=0)
        values = network(network.obs_to_tensor(observations)[0]).flatten().tolist()
        assert_figures({"values": values}, {"values": expected["model"]["values"]})
