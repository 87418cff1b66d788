import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import NatureCNN

from sb3_horizon import Rainbow
from sb3_horizon.networks.inputs import preprocessor
from tests.envs import OBSERVATION_SPACES, Anything


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("name", ["box", "float64", "booleans", "discrete", "image"])
def test_preprocessing_is_sb3s_and_leaves_its_input_alone(name, normalize):
    space = OBSERVATION_SPACES[name]
    for observations in (th.tensor(space.sample())[None], th.tensor(space.sample())[None].float()):
        expected, before = preprocess_obs(observations, space, normalize).clone(), observations.clone()
        assert preprocessor(space, normalize)(observations).equal(expected)
        assert observations.equal(before)


@pytest.mark.parametrize("n_channels", [1, 3, 4])
def test_convolutions_get_the_same_numbers_with_the_channels_last(n_channels):
    space = spaces.Box(0, 255, (n_channels, 40, 45), "uint8")
    network = Rainbow("CnnPolicy", Anything(space)).q_net
    images = th.randint(256, (32, n_channels, 45, 40), dtype=th.uint8).mT
    assert network.preprocess(images).equal(preprocess_obs(images, space))
    assert network.preprocess(images).is_contiguous(memory_format=th.channels_last)
    th.testing.assert_close(network(images), network(images.float()))


def test_a_users_extractor_gets_images_as_sb3_lays_them_out():
    class Mine(NatureCNN):
        pass

    space, options = spaces.Box(0, 255, (4, 40, 40), "uint8"), {"features_extractor_class": Mine}
    network = Rainbow("CnnPolicy", Anything(space), policy_kwargs=options).q_net
    assert network.preprocess(th.zeros(32, 4, 40, 40, dtype=th.uint8)).is_contiguous()
