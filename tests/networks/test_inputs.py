import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import nn

from sb3_horizon import Rainbow
from sb3_horizon.networks.inputs import preprocessor, scale_for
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
@pytest.mark.parametrize(("precision", "dtype"), [("float32", th.float32), ("bfloat16", th.bfloat16)])
def test_convolutions_get_the_same_numbers_with_the_channels_last(n_channels, precision, dtype):
    space = spaces.Box(0, 255, (n_channels, 40, 45), "uint8")
    policy = Rainbow("CnnPolicy", Anything(space), precision=precision).policy
    images = th.randint(256, (32, n_channels, 45, 40), dtype=th.uint8).mT
    with policy.rounding:
        scaled = scale_for(policy.q_net.features_extractor.cnn, images)
    th.testing.assert_close(scaled, preprocess_obs(images, space).to(dtype), atol=0, rtol=0)
    assert scaled.is_contiguous(memory_format=th.channels_last)
    th.testing.assert_close(policy.q_net(images), policy.q_net(images.float()))


@pytest.mark.parametrize("replaces", [False, True])
def test_a_users_hook_or_layers_get_what_sb3_would_give(replaces):
    policy = Rainbow("CnnPolicy", Anything(spaces.Box(0, 255, (4, 40, 40), "uint8")), precision="bfloat16").policy
    extractor, seen = policy.q_net.features_extractor, []

    class Records(nn.Module):
        def forward(self, images):
            seen.append((images.dtype, images.is_contiguous()))
            return images

    if replaces:
        extractor.cnn = nn.Sequential(Records(), extractor.cnn)
    else:
        extractor.register_forward_pre_hook(lambda _, inputs: Records()(*inputs))
    with policy.rounding:
        policy.q_net(th.zeros(32, 4, 40, 40, dtype=th.uint8))
    assert seen == [(th.float32, True)]
