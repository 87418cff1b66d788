import pytest
import torch as th
from torch import nn
from torch.nn import functional as F

from sb3_horizon.networks.streams import Streams


@pytest.mark.parametrize("hidden", [[], [8]])
@pytest.mark.parametrize("per_action", [False, True])
def test_dueling_gives_a_state_the_same_values_alone_and_in_a_batch(hidden, per_action):
    streams = Streams(5, 3, 7, hidden, nn.ReLU, dueling=True, per_action=per_action)
    features = th.randn((6, 3, 5) if per_action else (6, 5))
    assert streams(features).shape == (6, 3, 7)
    th.testing.assert_close(streams(features)[:1], streams(features[:1]))


def test_dueling_adds_the_value_to_centred_advantages():
    streams = Streams(1, 2, 1, [], nn.ReLU, dueling=True)
    streams.streams[0][0].bias.data = th.tensor([1.0, 3.0, 10.0])
    assert streams(th.zeros(1, 1)).flatten().tolist() == [9, 11]


@pytest.mark.parametrize("dueling", [False, True])
@pytest.mark.parametrize("hidden", [[], [8]])
@pytest.mark.parametrize("per_action", [False, True])
def test_a_map_of_the_outputs_folds_into_the_weights(hidden, dueling, per_action):
    streams = Streams(5, 3, 7, hidden, nn.ReLU, dueling, per_action)
    features, matrix, offset = th.randn((6, 3, 5) if per_action else (6, 5)), th.randn(7, 7), th.randn(7)
    expected = F.linear(streams(features), matrix, offset)
    streams.map_outputs(matrix, offset)
    th.testing.assert_close(streams(features), expected)


@pytest.mark.parametrize("dueling", [False, True])
@pytest.mark.parametrize("per_action", [False, True])
@pytest.mark.parametrize("n_actions", [1, 4])
def test_one_actions_outputs_are_those_among_all(dueling, per_action, n_actions):
    streams = Streams(5, n_actions, 3, [7], nn.ReLU, dueling, per_action)
    features, actions = th.randn(6, *[n_actions] * per_action, 5), th.randint(n_actions, (6,))
    th.testing.assert_close(streams(features, actions), streams(features)[th.arange(6), actions])
