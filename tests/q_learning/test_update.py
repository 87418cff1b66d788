import copy

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import nn

from sb3_horizon import HDQN, ActionMaskObservation, QLearner, Rainbow
from sb3_horizon.q_learning.unroll import unroll
from sb3_horizon.q_learning.update import Update
from tests.envs import Anything, Chain, Counter, Doors

VECTOR = spaces.Box(-1, 1, (3,))


def collected(algorithm, env, n_steps_collected=200, **kwargs):
    return algorithm("AutoPolicy", env, gradient_steps=0, seed=0, **kwargs).learn(n_steps_collected)


def losses_and_errors(model, batch):
    return Update(model.policy, model.double_q, model.kl_priorities, None).loss(batch)


def test_with_every_switch_off_an_update_is_sb3s_dqn(monkeypatch):
    ours = collected(QLearner, "CartPole-v1", learning_rate=1e-2, max_grad_norm=0.1)
    theirs = DQN("MlpPolicy", "CartPole-v1", learning_rate=1e-2, max_grad_norm=0.1).learn(1)
    for name in ("q_net", "q_net_target"):
        weights = nn.utils.parameters_to_vector(getattr(ours, name).parameters()).detach().clone()
        nn.utils.vector_to_parameters(weights, getattr(theirs, name).parameters())
    for _ in range(5):
        batch = ours.replay_buffer.sample(32, ours._sampling())
        dones = (batch.discounts == 0).float()
        columns = [column.unsqueeze(1) for column in (batch.actions, dones, batch.rewards)]
        same = ReplayBufferSamples(batch.observations, columns[0], batch.next_observations, *columns[1:])
        with monkeypatch.context() as patch:  # both get the same batch
            patch.setattr(ours.replay_buffer, "gather", lambda *_, batch=batch: batch)
            patch.setattr(theirs.replay_buffer, "sample", lambda *_, same=same, **__: same)
            ours.train(1, 32)
            theirs.train(1, 32)
    th.testing.assert_close(ours.q_net(batch.observations), theirs.q_net(batch.observations), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("double_q", "bootstrap"), [(True, 3), (False, 10)])
def test_double_q_selects_with_the_online_network(double_q, bootstrap):
    model = collected(QLearner, Chain(0, 0), double_q=double_q, gamma=1, policy_kwargs={"net_arch": []})
    for network, values in ((model.q_net, [1.0, 2.0]), (model.q_net_target, [10.0, 3.0])):
        layer = network.streams.streams[0][0]
        layer.weight.data.zero_()
        layer.bias.data = th.tensor(values)
    batch = model.replay_buffer.sample(32, model._sampling())
    _, errors = losses_and_errors(model, batch)
    assert errors.equal((batch.discounts * bootstrap - (batch.actions + 1)).abs())


@pytest.mark.parametrize("recurrent", [False, True])
def test_the_update_masks_the_state_that_it_bootstraps_from(recurrent):
    env = ActionMaskObservation(Doors())
    model = collected(QLearner, env, gamma=0.5, recurrent=recurrent, sequence_length=4 if recurrent else 1)
    for network, values in ((model.q_net, [0.0, 0, 0]), (model.q_net_target, [1.0, 2, 9])):
        layer = network.streams.streams[0][0]
        layer.weight.data.zero_()
        layer.bias.data = th.tensor(values)
    batch = model.replay_buffer.sample(32, model._sampling())
    loss, errors = losses_and_errors(model, batch)
    assert errors.equal(batch.rewards + 2 * batch.discounts)
    assert loss.isfinite()  # though the last state has no legal action


def test_importance_weights_scale_each_steps_loss():
    model = collected(QLearner, Chain(), distribution="categorical", kl_priorities=True, v_min=0, v_max=3)
    batch = model.replay_buffer.sample(8, model._sampling())._replace(weights=th.rand(8))
    loss, each = losses_and_errors(model, batch)
    assert loss.item() == pytest.approx((each * batch.weights).sum().item())


@pytest.fixture
def recurrent_model():
    return collected(HDQN, Anything(VECTOR), noisy=False, sequence_length=4, burn_in=1, v_min=0, v_max=10)


def test_sequences_resume_from_the_states_of_play(recurrent_model):
    """With unchanged weights, replaying any sequence gives what playing its whole episode did."""
    replay, played, state = recurrent_model.replay_buffer, {}, None
    for slot in range(replay.size()):
        observation = th.tensor(replay.observations.read(np.array([2 * slot])))
        values, state = recurrent_model.q_net.step(observation, state if replay.timeline.offsets[slot] else None)
        played[observation[0, 0].item()] = values[0]
    batch = replay.sample(128, recurrent_model._sampling())
    assert batch.sequences.has_burn_in.sum() > 5
    replayed = recurrent_model.q_net.head.expectation(unroll(recurrent_model.q_net, batch).at_trained_steps())
    th.testing.assert_close(replayed, th.stack([played[key] for key in batch.observations[:, 0].tolist()]))


def test_burn_in_shapes_the_state_but_carries_no_gradient(recurrent_model):
    batch = recurrent_model.replay_buffer.sample(64, recurrent_model._sampling())
    burn_in = batch.sequences.burn_in_observations.requires_grad_()
    batch.observations.requires_grad_()
    loss, _ = losses_and_errors(recurrent_model, batch)
    loss.backward()
    assert burn_in.grad is None
    assert batch.observations.grad.any()
    burn_in.data += 5
    assert losses_and_errors(recurrent_model, batch)[0] != loss


def test_padding_changes_neither_the_loss_nor_the_errors(recurrent_model):
    batch = recurrent_model.replay_buffer.sample(64, recurrent_model._sampling())
    sequences, is_real = batch.sequences, batch.weights > 0
    assert not is_real.all()
    is_read = th.zeros(len(is_real) + len(batch.next_observations), dtype=bool)
    is_read[sequences.bootstrap_rows] = is_read[: is_real.sum()] = True
    is_read[len(is_real) :] = is_read[len(is_real) :].view(-1, 3).flip(1).cummax(1).values.flip(1).flatten()
    rows = th.cat((batch.observations, batch.next_observations))
    observations, next_observations = rows.where(is_read[:, None], 1e6 * th.randn_like(rows)).tensor_split(
        [len(is_real)]
    )
    with_garbage = batch._replace(observations=observations, next_observations=next_observations)
    th.testing.assert_close(losses_and_errors(recurrent_model, with_garbage), losses_and_errors(recurrent_model, batch))


class WithBatchNorm(BaseFeaturesExtractor):
    def __init__(self, observation_space):
        super().__init__(observation_space, 3)
        self.norm = nn.BatchNorm1d(3)

    def forward(self, observations):
        return self.norm(observations)


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
@pytest.mark.parametrize("tau", [1.0, 0.25])
def test_a_target_update_averages_weights_and_copies_statistics(algorithm, tau):
    model = collected(algorithm, Anything(VECTOR), policy_kwargs={"features_extractor_class": WithBatchNorm})
    assert model.q_net.features_extractor.norm.num_batches_tracked == 0  # collecting leaves them alone
    model.train(3, 8)
    assert model.q_net.features_extractor.norm.num_batches_tracked == 3
    before = copy.deepcopy(dict(model.q_net_target.named_parameters()))
    model.policy.update_target(tau)
    th.testing.assert_close(dict(model.q_net_target.named_buffers()), dict(model.q_net.named_buffers()))
    expected = {name: tau * online + (1 - tau) * before[name] for name, online in model.q_net.named_parameters()}
    th.testing.assert_close(dict(model.q_net_target.named_parameters()), expected)


def test_gradients_are_clipped():
    options = {"optimizer_class": th.optim.SGD}
    model = collected(QLearner, Chain(1000), max_grad_norm=0.01, learning_rate=1.0, policy_kwargs=options)
    before = model.policy.parameters_to_vector()
    model.train(1, 32)
    assert np.linalg.norm(model.policy.parameters_to_vector() - before) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("algorithm", [QLearner, Rainbow, HDQN])
def test_a_loss_that_is_not_finite_stops_before_it_reaches_the_weights(algorithm):
    model = collected(algorithm, Anything(VECTOR))
    model.train(2, 8)
    model.replay_buffer.observations.frames.view(np.float32)[:] = np.nan
    before = model.policy.parameters_to_vector()
    with pytest.raises(ValueError, match="not finite"):
        model.train(1, 8)
    np.testing.assert_array_equal(model.policy.parameters_to_vector(), before)


def test_training_weighs_by_the_schedules_beta_and_reprioritises_by_the_errors(monkeypatch):
    model = collected(QLearner, Counter(4), 4, prioritized_replay=True, priority_alpha=1, priority_beta=lambda _: 0.5)
    replay, seen, loss = model.replay_buffer, [], Update.loss
    replay.priorities.update(np.arange(4), np.array([1.0, 4, 9, 16]))
    monkeypatch.setattr(Update, "loss", lambda self, batch: seen.append((batch, loss(self, batch))) or seen[0][1])
    model.train(1, 500)
    ((batch, (_, errors)),) = seen
    slots = batch.observations[:, 0].long() - 100
    th.testing.assert_close(500 * batch.weights, 1 / (slots + 1))
    np.testing.assert_allclose(replay.priorities.tree.get(slots.numpy()), errors, rtol=1e-4)


def test_both_networks_have_noise_of_their_own_in_an_update():
    model = collected(Rainbow, Chain(), distribution="scalar", double_q=False)
    batch = model.replay_buffer.sample(32, model._sampling())
    for quiet, noisy in ((model.q_net, model.q_net_target), (model.q_net_target, model.q_net)):
        for network, sigma in ((quiet, 0), (noisy, 1)):
            for name, parameter in network.named_parameters():
                if name.endswith("sigma"):
                    parameter.data.fill_(sigma)
        assert losses_and_errors(model, batch)[0] != losses_and_errors(model, batch)[0]


def test_a_users_exploration_rule_acts_in_training_and_in_sampled_play_alone():
    def always_second(values, legal, epsilon):
        assert epsilon.tolist() == [7.0] * len(values)
        return th.ones(len(values), dtype=th.int64)

    model = collected(QLearner, Chain(), exploration_rule=always_second, exploration_decay=lambda _: 7.0)
    model.q_net.streams.last_layers[0].bias.data[0] = 99
    assert set(model.replay_buffer.actions[:100]) == {0, 1}  # before learning_starts
    assert set(model.replay_buffer.actions[100:200]) == {1}
    assert (model.predict(0)[0], model.predict(0, deterministic=True)[0]) == (1, 0)
