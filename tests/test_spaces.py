"""Environments and extractors are taken as they are."""

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from sb3_horizon import C51, HDQN, RNDPPO, Checkpoints, Rainbow, export_policy
from tests.envs import IMAGE, Anything, Rota, train_briefly

OFFSET, SCALAR = spaces.Discrete(3, start=-1), spaces.Box(0, 1, ())
GRID = spaces.MultiDiscrete([[2, 3], [3, 2]], start=[[5, 5], [0, 1]])
FLAT = {"offset": OFFSET, "scalar": SCALAR, "grid": GRID}
SPACES = FLAT | {
    "dict": spaces.Dict(FLAT),
    "tuple": spaces.Tuple([OFFSET, SCALAR, GRID, IMAGE]),
    "nested": spaces.Tuple([OFFSET, spaces.Dict(a_b=spaces.Tuple([SCALAR, GRID]), a=OFFSET)]),
}


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize(("algorithm", "settings"), [(HDQN, {"rnd": True}), (RNDPPO, {})])
def test_odd_spaces_train_resume_and_play_on_their_own_observations(algorithm, settings, name, tmp_path):
    space = SPACES[name]
    env = Anything(space) if name == "nested" else make_vec_env(lambda: Anything(space), 2)
    model = train_briefly(algorithm, env, callback=Checkpoints(tmp_path), rnd_warm_up=0, **settings)
    loaded = algorithm.resume(tmp_path, env)
    own = [space.sample() for _ in range(8)]
    actions = [model.predict(each, deterministic=True)[0] for each in own]
    assert all(action in env.action_space for action in actions)
    assert [loaded.predict(each, deterministic=True)[0] for each in own] == actions
    assert evaluate_policy(loaded, loaded.get_env() if name == "nested" else env, 2)[0] >= 0


def test_an_offset_observation_is_counted_from_its_start():
    shifted, plain = (Rainbow("MlpPolicy", Anything(space), seed=0) for space in (OFFSET, spaces.Discrete(3)))
    assert shifted.q_net(th.tensor([-1, 0, 1])).equal(plain.q_net(th.tensor([0, 1, 2])))


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_odd_spaces_are_normalised_and_exported(algorithm):
    env = VecNormalize(make_vec_env(lambda: Anything(SPACES["dict"]), 3), norm_obs_keys=["scalar"])
    model = train_briefly(algorithm, env)
    observations = env.reset()
    exported = export_policy(model).module()({key: th.tensor(part) for key, part in observations.items()})
    assert exported.tolist() == model.predict(observations, deterministic=True)[0].tolist()


def test_a_mask_for_each_part_of_an_action_may_be_a_tuple_in_the_observation():
    env = Anything(spaces.Dict(x=SCALAR, action_mask=spaces.Tuple([spaces.Box(1, 1, (n,), np.int8) for n in (2, 3)])))
    env.action_space = spaces.MultiDiscrete([2, 3])
    model = RNDPPO("MlpPolicy", env)
    assert model.predict({"x": 0.5, "action_mask": ([0, 1], [0, 0, 1])})[0].tolist() == [1, 2]


def convolutions(model):
    return [layer for layer in model.policy.modules() if isinstance(layer, nn.Conv2d)]


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
@pytest.mark.parametrize(
    ("shape", "in_dict", "n_channels"), [((36, 40, 3), False, 12), ((36, 40, 1), True, 4), ((3, 36, 40), False, 12)]
)
def test_gymnasiums_stacks_of_images_meet_convolutions(algorithm, shape, in_dict, n_channels, tmp_path):
    image = spaces.Box(0, 255, shape, np.uint8)
    env = gym.wrappers.FrameStackObservation(Anything(spaces.Dict(image=image) if in_dict else image), 4)
    model = train_briefly(algorithm, env)
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    assert convolutions(algorithm.load(tmp_path / "model"))[0].in_channels == n_channels
    observation, policy = env.reset()[0], type(model.policy).load(tmp_path / "policy")
    assert policy.predict(observation, deterministic=True)[0] == model.predict(observation, deterministic=True)[0]


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_a_model_that_was_saved_with_flattened_stacks_loads_as_it_was(algorithm, tmp_path):
    model = algorithm("AutoPolicy", gym.wrappers.FrameStackObservation(Anything(IMAGE), 4), _init_setup_model=False)
    model._merges_stacks = False
    model._setup_model()
    model.save(tmp_path / "model", exclude=["_merges_stacks"])
    assert not convolutions(algorithm.load(tmp_path / "model"))


class Encoded(BaseFeaturesExtractor):
    def __init__(self, space, make_encoder):
        super().__init__(space, 8)
        self.encoder = make_encoder()

    def forward(self, observations):
        return self.encoder(observations)


@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
def test_an_encoder_that_is_handed_in_is_trained_except_where_it_was_frozen(algorithm, tmp_path):
    encoder = nn.Sequential(nn.Linear(1, 8).requires_grad_(False), nn.Tanh(), nn.Linear(8, 8))
    frozen, free = encoder[0].weight.clone(), encoder[2].weight.clone()
    extractor = {"features_extractor_class": Encoded, "features_extractor_kwargs": {"make_encoder": lambda: encoder}}
    model = train_briefly(algorithm, Rota(), policy_kwargs=extractor)
    assert encoder[0].weight.equal(frozen)
    assert not encoder[2].weight.equal(free)
    assert model.q_net_target.features_extractor.encoder[2].weight.equal(free)

    model.save(tmp_path / "model")
    loaded = algorithm.load(tmp_path / "model", Rota())
    th.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict(), rtol=0, atol=0)
    again = loaded.learn(64).q_net.features_extractor.encoder
    assert again[0].weight.equal(frozen)
    assert not again[2].weight.equal(encoder[2].weight)
