import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack
from torch.fx.experimental.proxy_tensor import make_fx

from sb3_horizon import RNDPPO, Rainbow
from sb3_horizon.rnd.novelty import Novelty
from tests.envs import Anything, Counter


def make_novelty(warm_up=0, batch_share=1.0, learning_rate=3e-3):
    return Novelty(spaces.Discrete(6), {"": []}, 0.5, learning_rate, batch_share, warm_up)


def inputs_of(network):
    seen = []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    return seen


def test_the_bonus_fades_where_the_predictor_has_trained_and_stays_elsewhere():
    novelty, visited = make_novelty(), np.arange(64) % 4
    novelty.observe(visited, n_envs=2)
    target = [parameter.clone() for parameter in novelty.target.parameters()]
    for _ in range(200):
        novelty.learn(visited, [np.random.permutation(len(visited))])
    bonuses = novelty(th.arange(6))
    assert bonuses[4:].min() > 100 * bonuses[:4].max()
    th.testing.assert_close(list(novelty.target.parameters()), target, rtol=0, atol=0)


def test_the_bonus_is_scaled_so_that_its_return_has_a_deviation_of_one():
    bonuses = make_novelty().observe(np.random.randint(6, size=1500), n_envs=3).numpy()  # more than one chunk
    returns = [np.convolve(column, 0.5 ** np.arange(30))[:500] for column in bonuses.T]
    assert np.std(returns) == pytest.approx(1, abs=1e-4)


def test_there_is_no_bonus_during_the_warm_up():
    novelty = make_novelty(warm_up=12)
    assert not novelty.observe(np.arange(6), n_envs=2).any()
    assert not novelty(th.arange(6)).any()
    assert not novelty.observe(np.arange(6), n_envs=2).any()
    assert novelty.observe(np.arange(6), n_envs=2).all()


def test_the_predictor_trains_on_its_share_of_a_batch():
    novelty = make_novelty(batch_share=0.25)
    seen = inputs_of(novelty.predictor)
    novelty.learn(np.zeros(32, int), [np.arange(32)])
    assert len(seen[0][0]) == 8


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "stacker", "newest"),
    [
        (spaces.Box(-1, 1, (3,)), "sb3", np.s_[:, -3:]),
        (spaces.Box(-1, 1, (4, 3)), "sb3", np.s_[:, :, -3:]),
        (image(40, 40, 3), "sb3", np.s_[:, -3:]),
        (image(1, 40, 40), "sb3", np.s_[:, -1:]),
        (spaces.Box(-1, 1, (3,)), "gymnasium", np.s_[:, -1:]),
        (image(40, 40), "gymnasium", np.s_[:, -1:]),
        (image(4, 40, 40), None, np.s_[:]),
    ],
)
@pytest.mark.parametrize("in_dict", [False, True])
def test_it_sees_the_newest_frame_whitened_and_clipped(space, stacker, newest, in_dict, tmp_path):
    wrapper = (lambda env: gym.wrappers.FrameStackObservation(env, 4)) if stacker == "gymnasium" else None
    whole = spaces.Dict(part=space, action_mask=spaces.Box(1, 1, (3,))) if in_dict else space
    env = make_vec_env(lambda: Anything(whole), 2, wrapper_class=wrapper)
    RNDPPO("AutoPolicy", VecFrameStack(env, 4) if stacker == "sb3" else env).save(tmp_path / "model")
    model = RNDPPO.load(tmp_path / "model")  # with no environment to ask

    stacked = model.observation_space["part"] if in_dict else model.observation_space
    batch = np.stack([stacked.sample() // 50 if space.dtype == np.uint8 else stacked.sample() / 50 for _ in range(50)])
    batch[0] = stacked.high
    seen = inputs_of(model.novelty.target)
    model.novelty.observe({"part": batch, "action_mask": np.ones((50, 12))} if in_dict else batch, n_envs=2)
    (frames,) = seen[0]
    expected = (batch[newest] - batch[newest].mean(axis=0)) / batch[newest].std(axis=0)
    assert expected.max() > 5
    np.testing.assert_allclose(frames, expected.clip(-5, 5), atol=1e-3)


@pytest.mark.parametrize("shape", [(40, 36), (40, 36, 3), (3, 40, 36), (1, 40, 36, 3)])
def test_a_picture_in_any_layout_goes_through_convolutions(shape):
    novelty = Novelty(image(*shape), {"": []}, 0.5, 1e-3, 1, 0)
    seen = inputs_of(novelty.target.encoders[0].cnn)
    novelty.learn(np.zeros((2, *shape), np.uint8), [np.arange(2)])
    assert seen[0].shape[2:] == (40, 36)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [(RNDPPO, {"n_steps": 4, "batch_size": 4}), (Rainbow, {"rnd": True, "intrinsic_coef": 1})],
)
def test_it_sees_each_next_observation_and_so_an_episodes_last(algorithm, settings):
    model = algorithm("MlpPolicy", Counter(length=3), **settings).learn(4)
    assert model.novelty.frame_moments[0].mean.item() == pytest.approx(np.mean([101, 102, 103, 204]))


def test_a_traced_bonus_and_loss_follow_the_warm_up_and_the_statistics():
    novelty, batch = Novelty(spaces.Box(0, 1, (2,)), {"": []}, 0.5, 1e-3, 1, warm_up=6), th.rand(6, 2)
    bonus, loss = make_fx(lambda rows: novelty(rows))(batch), make_fx(lambda rows: novelty.loss(rows))(batch)
    assert not bonus(batch).any()
    novelty.observe(batch, n_envs=2)
    assert bonus(batch).all()
    th.testing.assert_close((bonus(batch), loss(batch)), (novelty(batch), novelty.loss(batch)))


def test_the_saved_state_holds_no_float64_which_apples_gpus_lack():
    assert th.float64 not in {part.dtype for part in make_novelty().state_dict().values()}
