"""What is refused, and what users ordinarily type that is not."""

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sb3_horizon import C51, HDQN, RNDPPO, ActionMaskObservation, Checkpoints, Rainbow, memory
from tests.envs import Anything, Counter, Picky
from tests.saving.runs import assert_same, cartpoles, make

BOTH = pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])


class Masked(gym.Env):
    """Episodes of one step, whose mask is always the given array."""

    action_space = spaces.Discrete(3)

    def __init__(self, mask, mask_space=None):
        self.observation = {"x": np.zeros(2), "action_mask": mask}
        mask_space = mask_space or spaces.Box(0, 1, mask.shape, mask.dtype)
        self.observation_space = spaces.Dict(x=spaces.Box(-1, 1, (2,), np.float64), action_mask=mask_space)

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        assert self.observation["action_mask"][action]
        return self.observation, np.float64(action), np.True_, np.False_, {}


class Spoilt(gym.Wrapper):
    """Gives a bad value on its 70th step."""

    state_attributes = ("n_steps",)

    def __init__(self, env, part, value):
        super().__init__(env)
        self.part, self.value, self.n_steps = part, value, 0

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.n_steps += 1
        if self.n_steps == 70:
            reward = self.value if self.part == "reward" else reward
            observation = observation if self.part == "reward" else np.full_like(observation, self.value)
            truncated = self.part == "last observation"
        return observation, reward, terminated, truncated, info


def test_nested_actions_are_refused_with_what_to_do():
    env = gym.Wrapper(gym.make("CartPole-v1"))
    env.action_space = gym.spaces.Tuple([env.action_space] * 2)
    with pytest.raises(ValueError, match=r"takes Discrete, MultiDiscrete.*Wrap the environment"):
        C51("MlpPolicy", env)


def test_a_negative_clip_range_is_refused():
    with pytest.raises(ValueError, match=r"^clip_range must be"):
        make(RNDPPO, cartpoles(), clip_range=-0.2)


@BOTH
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learning_rate", -1),
        ("learning_rate", "1e-4"),
        ("gamma", 1.5),
        ("gamma", np.nan),
        ("seed", -1),
        ("n_steps", 2.5),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(algorithm, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        make(algorithm, cartpoles(), **{name: value})


@BOTH
@pytest.mark.parametrize("shape", [(2,), (6,), (3, 1)])
def test_a_mask_of_the_wrong_shape_is_refused(algorithm, shape):
    with pytest.raises(ValueError, match="one entry for each of the 3 actions"):
        make(algorithm, Masked(np.ones(shape, bool)))


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN, RNDPPO])
def test_a_live_state_with_no_legal_action_is_refused(algorithm):
    env = Masked(np.zeros(3, bool))
    model = make(algorithm, env)
    for call in (lambda: model.learn(8), lambda: model.predict(env.observation, deterministic=True)):
        with pytest.raises(ValueError, match="no legal action"):
            call()


def test_each_part_of_an_action_needs_a_legal_choice():
    model = make(RNDPPO, ActionMaskObservation(Picky(spaces.MultiDiscrete([2, 2]))))
    with pytest.raises(ValueError, match="no legal action"):
        model.predict({"observation": np.zeros(1), "action_mask": np.array([1, 1, 0, 0])})


def test_a_buffer_that_cannot_fit_is_refused_with_its_size_before_it_is_made():
    model = make(Rainbow, Anything(spaces.Box(0, 255, (1, 1000, 1000), np.uint8)), "MlpPolicy", buffer_size=10**8)
    with pytest.raises(ValueError, match=r"buffer_size=100,000,000 needs 100,00\d.\d GB.*Lower buffer_size"):
        model.learn(10**8)
    assert model.replay_buffer is None


def test_frames_that_are_not_shared_are_counted_after_a_few_seconds(monkeypatch):
    room = 10**9
    monkeypatch.setattr(memory, "memory_limit", lambda: memory.psutil.Process().memory_info().rss + room)
    env = make_vec_env(lambda: Anything(spaces.Box(0, 255, (8, 256), np.uint8)), 8)
    model = make(Rainbow, env, buffer_size=10**6, learning_starts=10**6).learn(4096)  # a short run never fills it
    with pytest.raises(ValueError, match=r"needs 2\.\d GB, but there is room for 1\.\d"):
        model.learn(10**6)
    assert model.num_timesteps < 4096


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("12345\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "CGROUPS_OF_PROCESS", tmp_path / "own")
    assert memory.memory_limit() == 12345


def test_a_rollout_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"GB.*Lower n_steps"):
        make(RNDPPO, cartpoles(), n_steps=2**40)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@BOTH
@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize(
    ("part", "value"), [("reward", np.nan), ("reward", np.inf), ("observation", -np.inf), ("last observation", np.nan)]
)
def test_a_bad_step_stops_the_run_with_good_weights_and_a_good_checkpoint(algorithm, normalised, part, value, tmp_path):
    def make_env(value):
        env = make_vec_env("MountainCar-v0", wrapper_class=lambda env: Spoilt(env, part, value))
        return VecNormalize(env) if normalised else env

    model = make(algorithm, make_env(value))
    with pytest.raises(ValueError, match=f"Environment 0 gave .*{part.split()[-1]} that is not finite at step 70"):
        model.learn(96, Checkpoints(tmp_path, every_steps=32))
    assert np.isfinite(model.policy.parameters_to_vector()).all()
    assert_same(algorithm.resume(tmp_path, make_env(0.0)), make(algorithm, make_env(0.0)).learn(96))


def test_rnd_ppo_undoes_updates_whose_loss_is_not_finite():
    model = make(RNDPPO, cartpoles()).learn(64)
    before = model.policy.parameters_to_vector()
    model.vf_coef = 1e38
    with pytest.raises(ValueError, match="loss is not finite"):
        model.learn(32)
    np.testing.assert_array_equal(model.policy.parameters_to_vector(), before)


@pytest.mark.parametrize("optimizer_class", [th.optim.Adam, th.optim.AdamW])
def test_a_gradient_that_is_not_finite_never_reaches_the_weights(optimizer_class):
    model = make(Rainbow, cartpoles(), policy_kwargs={"optimizer_class": optimizer_class}).learn(64)
    before = model.policy.parameters_to_vector()
    model.q_net.mlp[0].bias.register_hook(lambda gradient: gradient * th.nan)
    with pytest.raises(ValueError, match="gradient is not finite"):
        model.train(1, 8)
    np.testing.assert_array_equal(model.policy.parameters_to_vector(), before)


@pytest.mark.parametrize("algorithm", [C51, HDQN, RNDPPO])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float64, "MultiBinary"])
def test_any_type_of_mask_works_with_float64_observations_and_episodes_of_one_step(algorithm, dtype):
    mask = np.array([0, 1, 0], np.int8 if dtype == "MultiBinary" else dtype)
    env = Masked(mask, spaces.MultiBinary(3) if dtype == "MultiBinary" else None)
    assert make(algorithm, env).learn(48).predict(env.observation)[0] == 1


@pytest.mark.parametrize("number", [np.int64, np.uint8, float])
def test_counts_may_be_numpys_or_floats(number):
    counts = {"seed": 3, "batch_size": 16, "n_steps": 16, "stats_window_size": 10}
    for algorithm, own in (
        (HDQN, {"train_freq": 2, "gradient_steps": 2, "buffer_size": 200, "burn_in": 2}),
        (RNDPPO, {"n_epochs": 2}),
    ):
        typed = {name: number(value) for name, value in (counts | own).items()}
        expected = make(algorithm, cartpoles(), **counts | own).learn(64)
        assert_same(make(algorithm, cartpoles(), **typed).learn(number(64)), expected)


def test_a_stacked_mask_is_no_wrong_shape():
    env = VecFrameStack(make_vec_env(lambda: Masked(np.array([0, 1, 0], np.float32))), 2)
    assert make(Rainbow, env).learn(24).num_timesteps == 24


def test_large_finite_observations_are_not_mistaken_for_infinite_ones():
    env = gym.wrappers.TransformObservation(Counter(), lambda x: x * np.float32(1e25), Counter.observation_space)
    assert make(Rainbow, env).learn(8).num_timesteps == 8
