import gymnasium as gym
import pytest
from gymnasium import spaces
from sb3_contrib.common.wrappers import ActionMasker

from sb3_horizon import ActionMaskObservation, Rainbow
from sb3_horizon.wrappers import adapt_observations, box_masks
from tests.envs import Anything, Chain, Doors


def test_sb3_contribs_masks_move_into_the_observation():
    env = ActionMaskObservation(ActionMasker(Chain(), lambda env: [env.t == 0, True]))
    assert env.reset()[0]["action_mask"].tolist() == [1, 1]
    observation = env.step(1)[0]
    assert (observation["observation"], observation["action_mask"].tolist()) == (1, [0, 1])
    assert observation in env.observation_space


def test_a_multi_binary_mask_becomes_a_box():
    env = box_masks(Anything(spaces.Dict(x=spaces.Discrete(2), action_mask=spaces.MultiBinary(3))))
    assert env.observation_space == spaces.Dict(x=spaces.Discrete(2), action_mask=spaces.Box(0, 1, (3,)))
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_missing_or_misshapen_mask_is_refused():
    with pytest.raises(ValueError, match="action_masks"):
        ActionMaskObservation(Chain())
    with pytest.raises(ValueError, match=r"shape \(3,\), but the actions need \(2,\)"):
        ActionMaskObservation(ActionMasker(Chain(), lambda env: [True] * 3)).reset()


def test_adapting_changes_only_what_needs_it():
    plain = gym.make("CartPole-v1")
    assert adapt_observations(plain) is plain
    assert set(adapt_observations(Doors()).observation_space) == {"observation", "action_mask"}


def test_nested_observations_are_flattened_and_text_is_left_out():
    pair = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([[2, 3]], start=[[5, 5]])])
    with pytest.warns(UserWarning, match="will not see 'mission'"):
        env = adapt_observations(Anything(spaces.Dict(pair=pair, mission=spaces.Text(5))))
    assert env.observation_space == spaces.Dict(pair_0=spaces.Discrete(3), pair_1=spaces.MultiDiscrete([2, 3]))
    assert all(env.reset(seed=seed)[0] in env.observation_space for seed in range(20))
    assert Rainbow("AutoPolicy", env).learn(120)._n_updates == 5
