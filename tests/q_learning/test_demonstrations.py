from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import C51, HDQN, Checkpoints, QLearner, Rainbow
from sb3_horizon.functional.losses import conservative_loss
from tests.envs import OBSERVATION_SPACES, Anything, Chain, Doors, Picky, record
from tests.saving.runs import assert_same, cartpoles, make, stop_at


def first_legal(env):
    return int(np.argmax(env.action_masks()))


def test_the_conservative_loss_is_the_surprise_at_the_action_among_the_legal_ones():
    values, legal = th.tensor([[1.0, 3, 99]]).log(), th.tensor([[True, True, False]])
    assert conservative_loss(values, legal, th.tensor([0])).exp().item() == pytest.approx(4)


@pytest.mark.parametrize("algorithm", [QLearner, Rainbow])
def test_pretraining_carries_values_back_through_the_target_network(algorithm):
    settings = {"gamma": 0.5, "n_steps": 1, "target_update_interval": 100, "learning_rate": 5e-3, "seed": 0}
    model = algorithm("MlpPolicy", Chain(), conservative_coef=0, **settings)
    model.add_demonstrations(record(Chain(), 20)).pretrain(400)
    np.testing.assert_allclose(model.q_net(th.arange(3)).detach(), Chain().true_values(), atol=0.1)
    assert model.num_timesteps == 0


@pytest.mark.parametrize("algorithm", [C51, HDQN])
@pytest.mark.parametrize("cost", [-1e4, -1e-3])
def test_actions_that_the_data_lacks_are_not_taken_for_good_ones(algorithm, cost):
    """An untrained value is about 0, which beats any cost."""
    env = Chain(good=cost, bad=2 * cost)
    model = algorithm("MlpPolicy", env, learning_rate=5e-3, batch_size=16, seed=0)
    model.add_demonstrations(record(env, act=lambda _: 1)).pretrain(100)
    assert model.predict(np.arange(3), deterministic=True)[0].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("share", "sizes"), [(0.25, (12, 4)), (1, (1, 16))])
def test_a_share_of_every_later_batch_is_of_demonstrations_that_are_never_evicted(share, sizes, monkeypatch):
    model = make(Rainbow, cartpoles(), demonstration_share=share).add_demonstrations(record(gym.make("CartPole-v1")))
    size, batches, start = model._demonstrations.replay.size(), [], model._trainer.start
    monkeypatch.setattr(model._trainer, "start", lambda *given: batches.append(given[3:6:2]) or start(*given))
    model.learn(400)
    assert model._demonstrations.replay.size() == size
    assert {(len(own.actions), len(shown.actions)) for own, shown in batches} == {sizes}
    assert batches[-1][1].weights.sum().item() == pytest.approx(sizes[1] / sum(sizes))


@pytest.mark.parametrize("space", [*OBSERVATION_SPACES.values(), gym.spaces.Tuple([OBSERVATION_SPACES["box"]] * 2)])
def test_any_observations_are_taken_in_several_calls(space):
    episodes, model = record(Anything(space), 40), make(C51, Anything(space))
    whole = make(C51, Anything(space)).add_demonstrations(episodes)._demonstrations.replay
    parts = model.add_demonstrations(episodes[:1]).add_demonstrations(iter(episodes[1:]))._demonstrations.replay
    assert parts.size() == whole.size() == sum(len(episode["rewards"]) for episode in episodes) > 100
    walks = (each.timeline.walk(np.arange(whole.size()), whole.size(), 1, 0.5) for each in (whole, parts))
    th.testing.assert_close(*(each.gather(next(walks), model._sampling(), 1)[:6] for each in (whole, parts)))


def test_masked_compound_actions_are_taken():
    def act(env):
        return np.array([mask.argmax() for mask in env.masks])

    env = Picky(gym.spaces.MultiDiscrete([3, 2, 4, 5]))
    episodes = record(env, act=act)
    model = make(Rainbow, env).add_demonstrations(episodes).pretrain(2).learn(30)
    assert np.array_equal(model._demonstrations.replay.actions[:9], episodes[0]["actions"])


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("actions", [0, 2], "Episode 1: at step 1, the action is illegal"),
        ("actions", [0, 3], "Episode 1: at step 1, the action is not in"),
        ("actions", [0.5, 0], "Episode 1: at step 0, the action is not in"),
        ("actions", ["left", "right"], "actions are not numbers"),
        ("rewards", [0, np.nan], "Episode 1: at step 1, rewards are not finite"),
        ("rewards", [], "it has no steps"),
        ("terminations", [True, True], "at step 0, the episode ends"),
        ("truncations", None, "it has no truncations"),
        ("observations", np.zeros((2, 1)), r"shape \(2, 1\), where \(3, 1\) is needed. There is one more"),
        ("observations", [[0], [0], [0, 0]], "Episode 1: at step 2, observations change their shape"),
    ],
)
def test_bad_data_is_refused_with_its_place_and_nothing_is_added(field, value, message):
    episodes, model = record(Doors(), act=first_legal), make(C51, Doors())
    model.add_demonstrations(deepcopy(episodes))
    episodes[1][field] = value
    with pytest.raises(ValueError, match=message):
        model.add_demonstrations(episodes)
    assert model._demonstrations.replay.size() == 4


def test_pretraining_needs_demonstrations():
    with pytest.raises(ValueError, match="add_demonstrations"):
        Rainbow("MlpPolicy", Chain()).pretrain(1)


@pytest.mark.parametrize(("algorithm", "settings"), [(Rainbow, {"rnd": True, "rnd_warm_up": 0}), (HDQN, {})])
def test_checkpoints_and_saved_buffers_keep_them(algorithm, settings, tmp_path):
    def start():
        return make(algorithm, cartpoles(), **settings).add_demonstrations(record(gym.make("CartPole-v1"))).pretrain(3)

    unbroken = start().learn(80)
    start().learn(80, [Checkpoints(tmp_path), ConvertCallback(stop_at(50))])
    assert_same(algorithm.resume(tmp_path, cartpoles()), unbroken)
    unbroken.save_replay_buffer(tmp_path / "buffer")
    other = make(algorithm, cartpoles())
    other.load_replay_buffer(tmp_path / "buffer")
    assert other._demonstrations.replay.size() == unbroken._demonstrations.replay.size()


@pytest.mark.filterwarnings("ignore:.*is set to None", "ignore:env_spec is None")
def test_a_minari_dataset_is_read_by_its_id_as_a_config_would_give_it(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")  # which a GPU image lacks
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = record(gym.make("CartPole-v1"))
    minari.create_dataset_from_buffers(
        "poles-v0", [minari.data_collector.EpisodeBuffer(**each) for each in episodes], "CartPole-v1"
    )
    model = make(Rainbow, make_vec_env("CartPole-v1"), demonstrations="poles-v0", pretrain_updates=7).learn(4)
    assert model._n_updates == model.learn(4)._n_updates == 7
    assert model._demonstrations.replay.size() == sum(len(each["rewards"]) for each in episodes)
