import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3_horizon import C51, HDQN, ActionMaskObservation, QLearner, Rainbow
from sb3_horizon.networks.noisy import NoisyLinear
from tests.envs import Anything, Chain, Doors

PIXELS, VECTOR = spaces.Box(0, 255, (4, 84, 84), np.uint8), spaces.Box(-1, 1, (5,))
SUPPORT = {"v_min": 0, "v_max": 1}


def layers(model):
    linear = (layer for layer in model.q_net.modules() if isinstance(layer, nn.Linear))
    return [(layer.in_features, layer.out_features, isinstance(layer, NoisyLinear)) for layer in linear]


def test_rainbows_default_shapes():
    vector = Rainbow("MlpPolicy", Anything(VECTOR), policy_kwargs={"net_arch": [32, 32]})
    assert layers(vector) == [(5, 32, False), (32, 32, False), (32, (3 + 1) * 51, True)]
    streams = [(3136, 512, True), (512, 3 * 51, True), (3136, 512, True), (512, 51, True)]
    assert layers(Rainbow("CnnPolicy", Anything(PIXELS))) == layers(Rainbow("AutoPolicy", Anything(PIXELS))) == streams


def test_the_nature_cnn_takes_sb3s_arguments():
    assert layers(QLearner("CnnPolicy", Anything(PIXELS))) == [(3136, 512, False), (512, 3, False)]
    options = {"features_extractor_kwargs": {"features_dim": 32}, "net_arch": [16]}
    model = QLearner("CnnPolicy", Anything(PIXELS), policy_kwargs=options)
    assert layers(model) == [(3136, 32, False), (32, 16, False), (16, 3, False)]


def test_hdqn_has_noise_on_every_linear_layer():
    assert layers(HDQN("CnnPolicy", Anything(PIXELS))) == [(3136, 512, True), (1024, 2048, True), (512, 204, True)]
    assert [noisy for *_, noisy in layers(HDQN("MlpPolicy", Anything(VECTOR)))] == [True] * 4
    assert not any(noisy for *_, noisy in layers(HDQN("MlpPolicy", Anything(VECTOR), noisy=False)))


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
def test_noise_is_off_in_greedy_play_and_in_q_values(algorithm):
    model, same = algorithm("MlpPolicy", Chain(), noise_std=5, **SUPPORT), np.zeros(200, int)
    model.policy.set_training_mode(True)
    values = model.q_net(th.tensor(same))
    assert values.equal(model.q_net(th.tensor(same)))
    assert set(model.predict(same, deterministic=True)[0]) == {values[0].argmax().item()}
    assert set(model.predict(same)[0]) == {0, 1}


def test_epsilon_is_tossed_for_each_environment_among_legal_actions():
    model = C51("MultiInputPolicy", ActionMaskObservation(Doors(start=3)), **SUPPORT)
    model.exploration_rate = 0.5
    observations = {"observation": np.zeros((4000, 1)), "action_mask": np.tile([True, False, True], (4000, 1))}
    actions, greedy = model.predict(observations)[0], model.predict(observations, deterministic=True)[0]
    assert set(actions) == {3, 5}
    assert (actions != greedy).mean() == pytest.approx(0.25, abs=0.03)


def test_an_episodes_first_output_ignores_what_came_before():
    model, observations = HDQN("MlpPolicy", Chain()), np.array([1, 1])
    _, fresh = model.predict(observations, deterministic=True)
    assert [part.shape for part in fresh] == [(1, 2, 64)] * 2
    kept = np.copy(fresh)
    _, later = model.predict(observations, fresh, np.array([True, False]), deterministic=True)
    np.testing.assert_array_equal(fresh, kept)
    np.testing.assert_array_equal(np.array(later)[:, :, 0], kept[:, :, 0])
    assert not np.allclose(np.array(later)[:, :, 1], kept[:, :, 1])


def test_one_observation_gives_one_action():
    for algorithm in (C51, HDQN):
        model = algorithm("MlpPolicy", Chain())
        action, state = model.predict(1)
        assert action.shape == model.predict(1, state, np.array([False]))[0].shape == ()
        with pytest.raises(ValueError, match="tuple"):
            model.predict(Chain().reset())


class PerAction(BaseFeaturesExtractor):
    """Each action's features are its own entry of the observation."""

    per_action = True

    def __init__(self, observation_space):
        super().__init__(observation_space, 1)

    def forward(self, observations):
        return observations.unsqueeze(2)


@pytest.mark.parametrize("algorithm", [C51, Rainbow, HDQN])
def test_features_per_action_are_scored_by_one_shared_network(algorithm):
    options = {"features_extractor_class": PerAction}
    model = algorithm("MlpPolicy", Anything(spaces.Box(-1, 1, (3,))), policy_kwargs=options, seed=0).learn(200)
    observations = th.randn(5, 3)
    th.testing.assert_close(model.q_net(observations.flip(1)), model.q_net(observations).flip(1))
    assert model.q_net(observations).std(dim=1).min() > 0


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
def test_an_extractors_linear_layers_keep_their_hooks_and_buffers(algorithm):
    class Muted(BaseFeaturesExtractor):
        def __init__(self, observation_space):
            super().__init__(observation_space, 8)
            self.layer = nn.Linear(4, 8)
            self.layer.register_buffer("gain", th.zeros(8))
            self.layer.register_forward_hook(lambda layer, _, outputs: outputs * layer.gain)

        def forward(self, observations):
            return self.layer(observations)

    model = algorithm("MlpPolicy", "CartPole-v1", policy_kwargs={"features_extractor_class": Muted}).learn(120)
    assert not model.q_net.features_extractor(th.ones(1, 4)).any()


@pytest.mark.parametrize(
    ("policy", "space", "options", "n_norms"),
    [
        ("MlpPolicy", VECTOR, {}, 2),
        ("MlpPolicy", VECTOR, {"net_arch": [8, 8, 8]}, 3),
        ("CnnPolicy", PIXELS, {}, 0),
    ],
)
def test_only_a_stock_mlp_is_normalised_unasked(policy, space, options, n_norms, tmp_path):
    model = Rainbow(policy, Anything(space), policy_kwargs=options)
    model.policy.save(tmp_path / "policy")
    for each in (model.policy, type(model.policy).load(tmp_path / "policy")):
        assert sum(isinstance(layer, nn.LayerNorm) for layer in each.q_net.modules()) == n_norms


def test_a_file_that_names_no_norm_has_none(tmp_path):
    Rainbow("MlpPolicy", Anything(VECTOR), norm=None).save(tmp_path / "model", exclude=["norm"])
    assert Rainbow.load(tmp_path / "model").norm is None
