import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import C51, HDQN, Checkpoints, QLearner, Rainbow, Symmetry
from sb3_horizon.functional.masking import take_actions
from sb3_horizon.q_learning.actions import make_actions
from tests.envs import Picky
from tests.saving.runs import assert_same, make, stop_at

SPACES = {
    "joint": spaces.MultiDiscrete([3, 2], start=[-1, 5]),
    "factored": spaces.MultiDiscrete([[3, 2], [4, 5]], start=[[0, 1], [-2, 0]], dtype=np.int8),
    "switches": spaces.MultiBinary([2, 3]),
    "scalar": spaces.Box(-2, 2, ()),
    "box": spaces.Box(np.float32([-1, 0, 7, 0]), np.float32([0.3, 1e6, 7, 1])),
    "integers": spaces.Box(0, np.array([2, 100]), dtype=np.int64),
}


class Target(gym.Env):
    """One step, which costs the distance from a wanted action. It raises at one outside its space."""

    observation_space = spaces.Discrete(1)

    def __init__(self, space, wanted=0):
        self.action_space, self.wanted = space, wanted

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action))
        return 0, -float(np.abs(action - self.wanted).sum()), True, False, {}


def test_joint_actions_are_legal_where_each_part_is():
    actions = make_actions(SPACES["joint"], 5)
    assert actions.decode(np.arange(6)).tolist() == [[-1, 5], [-1, 6], [0, 5], [0, 6], [1, 5], [1, 6]]
    assert actions.legal(th.tensor([[1, 0, 1, 0, 1]]).bool()).tolist() == [[0, 1, 0, 0, 0, 1]]


def test_a_factored_action_takes_each_dimensions_best_legal_level_and_the_mean_of_their_outputs():
    actions = make_actions(spaces.MultiDiscrete([2, 3, 6]), 5)
    values = th.tensor([[9.0, 1, 0, 2, 1, 0, 0, 8, 0, 7, 0]])
    best = actions.greedy(values, values != 8)
    assert best.tolist() == [[0, 3, 9]]
    assert take_actions(values[..., None], best).item() == 6


def test_a_box_has_even_levels_and_an_action_is_read_as_the_nearest():
    actions = make_actions(SPACES["integers"], 5)
    assert [own.tolist() for own in actions.levels] == [[0, 1, 2], [0, 25, 50, 75, 100]]
    assert actions.decode(actions.encode(np.array([[2, 12], [0, 88]]))).tolist() == [[2, 0], [0, 100]]


def test_outputs_grow_with_the_sum_of_the_sizes():
    assert Rainbow("MlpPolicy", Target(spaces.MultiDiscrete([10] * 30))).q_net(th.zeros(1)).shape == (1, 300)


@pytest.mark.parametrize("name", SPACES)
def test_it_trains_saves_and_plays_within_any_space(name, tmp_path):
    space = SPACES[name]
    make(Rainbow, make_vec_env(lambda: Target(space), 2), action_bins=4).learn(40).save(tmp_path / "model")
    model = Rainbow.load(tmp_path / "model")
    action = model.predict(0, deterministic=True)[0]
    assert space.contains(action)
    assert np.array_equal(model.q_net.predict(np.zeros(3, int))[0], [action] * 3)
    assert np.array_equal(model.policy.actions.decode(model.policy.actions.encode(action[None]))[0], action)


@pytest.mark.parametrize(("algorithm", "settings"), [(Rainbow, {}), (QLearner, {"distribution": "implicit"})])
def test_it_finds_one_action_among_a_million(algorithm, settings):
    wanted = np.arange(10) % 4
    env = make_vec_env(lambda: Target(spaces.MultiDiscrete([4] * 10), wanted), 8)
    options = {"learning_rate": 5e-3, "train_freq": 1, "exploration_fraction": 1, "n_atoms": 11, "seed": 0}
    model = algorithm("MlpPolicy", env, batch_size=64, **options, **settings).learn(3200)
    assert model.predict(0, deterministic=True)[0].tolist() == wanted.tolist()


@pytest.mark.parametrize("space", [spaces.MultiDiscrete([3, 2]), spaces.MultiDiscrete([3, 2, 4, 5])])
@pytest.mark.parametrize(("algorithm", "settings"), [(C51, {}), (HDQN, {"rnd": True, "rnd_warm_up": 0})])
def test_masked_runs_stay_legal_and_resume_exactly(space, algorithm, settings, tmp_path):
    def envs():
        return make_vec_env(lambda: Picky(space), 2)

    unbroken = make(algorithm, envs(), **settings).learn(80)
    make(algorithm, envs(), **settings).learn(80, [Checkpoints(tmp_path), ConvertCallback(stop_at(50))])
    assert_same(algorithm.resume(tmp_path, envs()), unbroken)


def test_a_buffer_of_other_levels_is_refused(tmp_path):
    Rainbow("MlpPolicy", "Pendulum-v1", action_bins=3).learn(4).save_replay_buffer(tmp_path / "buffer")
    with pytest.raises(ValueError, match=r"action levels is \[3\], but this model's is \[5\]"):
        Rainbow("MlpPolicy", "Pendulum-v1").load_replay_buffer(tmp_path / "buffer")


def test_all_of_an_environments_holds_end_with_its_episode():
    actor = Rainbow("MlpPolicy", make_vec_env(lambda: Target(SPACES["factored"]), 2))._actor
    actor.holds = np.ones((2, 8), int)
    actor.advance([1])
    assert actor.holds.tolist() == [[1] * 4 + [0] * 4] * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"munchausen": True}, "at most 32"),
        ({"symmetries": [Symmetry(np.negative, [0])]}, "need a Discrete"),
        ({"action_bins": 1}, "action_bins"),
    ],
)
def test_what_cannot_work_with_such_actions_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Rainbow("MlpPolicy", Target(SPACES["box"]), **settings)
