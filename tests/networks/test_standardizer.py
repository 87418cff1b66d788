import numpy as np
import pytest
import torch as th
from stable_baselines3.common.torch_layers import FlattenExtractor

from sb3_horizon import QLearner, Rainbow
from sb3_horizon.games.game2048 import OneHotBoardPolicy
from sb3_horizon.networks.standardizer import LIMIT, Standardize
from tests.envs import OBSERVATION_SPACES, Anything


def fitted(rows):
    layer = Standardize(rows.shape[1:])
    for chunk in rows.chunk(7):
        layer.update(chunk)
    return layer


def test_numbers_of_any_size_get_a_mean_of_0_and_a_deviation_of_1():
    rows = th.rand(700, 3).sort(dim=0).values * th.tensor([1e-6, 1, 1e6]) + th.tensor([0, -50, 1e7])
    outputs = fitted(rows)(rows)
    np.testing.assert_allclose(outputs.mean(dim=0), 0, atol=1e-3)
    np.testing.assert_allclose(outputs.std(dim=0, correction=0), 1, atol=1e-3)


def test_rare_values_stay_apart_and_new_ones_are_clipped():
    rows = th.zeros(7000, 1)
    rows[:2, 0] = th.tensor([4.0, 8.0])
    outputs = fitted(rows)(th.tensor([[0.0], [4], [8], [1e9]]))
    np.testing.assert_allclose(outputs[:, 0], [0, LIMIT / 2, LIMIT, LIMIT], atol=0.02)


@pytest.mark.parametrize("constant", [0, 0.1, 1e9 / 3])
def test_a_constant_stays_near_0(constant):
    rows = th.full((777, 1), constant, dtype=th.float32)
    assert fitted(rows)(rows).abs().max() < 0.05


@pytest.mark.parametrize(
    ("space", "keys"),
    [("box", ["observation"]), ("dict", ["x"]), ("auto dict", ["small"]), ("image", None), ("discrete", None)],
)
def test_only_boxes_that_are_flattened_are_standardised(space, keys):
    standardizer = Rainbow("AutoPolicy", Anything(OBSERVATION_SPACES[space])).q_net.standardizer
    assert (standardizer and standardizer.keys) == keys


def test_dqn_a_games_policy_and_a_users_extractor_see_the_raw_numbers():
    class Own(FlattenExtractor):
        pass

    models = [
        QLearner("MlpPolicy", "CartPole-v1"),
        Rainbow(OneHotBoardPolicy, "sb3_horizon/2048-v0"),
        Rainbow("MlpPolicy", "CartPole-v1", policy_kwargs={"features_extractor_class": Own}),
    ]
    assert [model.q_net.standardizer for model in models] == [None] * 3
