import pytest
import torch as th
from torch import nn

from sb3_horizon import QLearner, Rainbow
from sb3_horizon.networks.norms import SpectralNorm
from tests.envs import OBSERVATION_SPACES, Anything, Counter


def test_spectral_norm_follows_the_largest_singular_value_only_in_training():
    layer = SpectralNorm(nn.Linear(2, 2, bias=False))
    layer.layer.weight.data = th.tensor([[4.0, 0], [0, 1]])
    direction = layer.direction.clone()
    layer.eval()(th.ones(2))
    assert layer.direction.equal(direction)
    outputs = [layer.train()(th.ones(2)) for _ in range(9)]
    assert outputs[-1].tolist() == pytest.approx([1, 0.25])


@pytest.mark.parametrize(("norm", "statistic"), [("batch", "mlp.1.running_mean"), ("spectral", "mlp.2.direction")])
def test_statistics_are_learnt_and_reach_the_target(norm, statistic):
    model = QLearner("MlpPolicy", Counter(), norm=norm, dropout=0.5, learning_starts=8, learning_rate=0.1)
    first = model.q_net.get_buffer(statistic).clone()
    model.learn(24).policy.update_target(1.0)
    assert not model.q_net.get_buffer(statistic).equal(first)
    observations = th.rand(5, 1)
    th.testing.assert_close(model.q_net_target(observations), model.q_net(observations))


def test_weight_decay_shrinks_a_weight_that_has_no_gradient():
    model = QLearner("MlpPolicy", Counter(), learning_rate=0.1, weight_decay=0.5, learning_starts=0)
    first, second = model.q_net.mlp[0], model.q_net.mlp[2]
    first.weight.data.zero_(), first.bias.data.fill_(-1)  # so that the second layer sees only zeros
    weight = second.weight.detach().clone()
    model.learn(12)
    th.testing.assert_close(second.weight, weight * 0.95**3)


def test_dropout_and_weight_decay_can_change_for_fine_tuning(tmp_path):
    QLearner("MlpPolicy", Counter()).save(tmp_path / "model")
    model = QLearner.load(tmp_path / "model", dropout=0.5, weight_decay=0.1)
    (group,) = model.policy.optimizer.param_groups
    assert (group["weight_decay"], group["decoupled_weight_decay"]) == (0.1, True)
    model.q_net.save(tmp_path / "network")
    assert type(model.q_net).load(tmp_path / "network", "cpu")(th.ones(1, 1)).equal(model.q_net.cpu()(th.ones(1, 1)))


@pytest.mark.parametrize(("space", "n_features"), [("image", 64 * 5 * 5), ("small image", 64)])
def test_impala_takes_images_of_any_size(space, n_features):
    kwargs = {"features_extractor_kwargs": {"width": 2, "spectral_norm": True}, "head_arch": [8]}
    model = Rainbow(
        "ImpalaPolicy", Anything(OBSERVATION_SPACES[space]), learning_starts=4, batch_size=4, policy_kwargs=kwargs
    )
    weight = model.q_net.features_extractor.cnn[0].weight
    first = weight.detach().clone()
    assert model.learn(8).q_net.features_extractor.features_dim == n_features
    assert not weight.equal(first)
    with pytest.raises(ValueError, match="takes images"):
        Rainbow("ImpalaPolicy", Counter())
