"""The state of a user's own environments in a checkpoint."""

import enum
import random
import sys
import threading
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_horizon import HDQN, RNDPPO, Checkpoints, Rainbow
from sb3_horizon.saving import environments
from tests.saving.runs import assert_same, from_another_python, make, stop_at

Point = namedtuple("Point", "x y")


class Mode(enum.IntEnum):
    CALM, WILD = 0, 1


@dataclass
class Pet:
    home: gym.Env
    age: int = 0


class Cluttered(gym.Env):
    """What it shows depends on a value of each of many kinds."""

    observation_space, action_space = gym.spaces.Box(-np.inf, np.inf, (9,)), gym.spaces.Discrete(2)
    state_attributes = ("recent", "seen", "point", "mode", "tensor", "dice", "counts", "visits", "pet", "extra")

    def __init__(self, extra=None):
        self.recent, self.seen, self.point, self.mode = deque(maxlen=3), set(), Point(0, 0), Mode.CALM
        self.tensor, self.dice, self.counts, self.visits = th.zeros(1), random.Random(0), Counter(), defaultdict(int)
        self.pet, self.extra = Pet(self), extra

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(9, np.float32), {}

    def step(self, action):
        assert self.pet.home is self
        self.recent.append(action)
        self.seen.add(self.dice.randrange(99))
        self.point = self.point._replace(x=self.point.x + 1)
        self.mode = Mode.WILD if self.mode is Mode.CALM else Mode.CALM
        self.tensor += 1
        self.counts[self.point.x] += 1
        self.visits[self.point.x] += 1
        self.pet.age += 1
        sizes = [sum(self.recent), len(self.seen), self.point.x, self.mode, self.tensor.item(), self.dice.random()]
        observation = np.array([*sizes, self.counts.total(), len(self.visits), self.pet.age], np.float32)
        return observation / 100, float(action), self.point.x % 7 == 0, False, {}


def stop(algorithm, env, folder, **kwargs):
    return make(algorithm, env, **kwargs).learn(96, [Checkpoints(folder), ConvertCallback(stop_at(52))])


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
@pytest.mark.parametrize("changes_python", [False, True])
def test_state_attributes_of_any_usual_kind_resume_exactly(algorithm, changes_python, tmp_path):
    stop(algorithm, Cluttered(), tmp_path)
    if changes_python:
        from_another_python(tmp_path / "checkpoint.zip")
    assert_same(algorithm.resume(tmp_path, Cluttered()), make(algorithm, Cluttered()).learn(96))


def test_a_class_from_main_is_saved_by_its_name(monkeypatch):
    def define():
        colour = enum.Enum("Colour", "RED", module="__main__")
        monkeypatch.setattr(sys.modules["__main__"], "Colour", colour, raising=False)
        return colour.RED

    first = define()
    state = environments.get_state(DummyVecEnv([lambda: Cluttered(first)]))
    red, env = define(), DummyVecEnv([Cluttered])  # as when the script runs again
    assert environments.set_state(env, state)
    assert env.envs[0].extra is red


def test_state_that_cannot_be_pickled_costs_only_the_open_episodes(tmp_path):
    with pytest.warns(RuntimeWarning, match="state_attributes cannot be pickled"):
        stop(Rainbow, Cluttered(threading.Lock()), tmp_path)
    assert Rainbow.resume(tmp_path, Cluttered()).replay_buffer.size() == 96


def test_a_lambda_in_the_state_comes_back_only_on_the_same_python(tmp_path):
    for folder in ("same", "other"):
        stop(Rainbow, Cluttered(defaultdict(lambda: 5)), tmp_path / folder)
    Rainbow.resume(tmp_path / "same", env := Cluttered())
    assert env.extra["new"] == 5
    from_another_python(tmp_path / "other" / "checkpoint.zip")
    with pytest.warns(RuntimeWarning, match="code that Python 3.9 pickled"):
        Rainbow.resume(tmp_path / "other", env := Cluttered())
    assert env.extra is None


@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
def test_a_run_on_supersuits_vec_env_resumes(algorithm, tmp_path):
    import supersuit
    from pettingzoo import ParallelEnv

    class CartPoles(ParallelEnv):
        """Two agents, each with its own pole. The episode ends when either falls."""

        metadata, render_mode = {}, None
        agents = possible_agents = (0, 1)

        def __init__(self):
            self.envs = [gym.make("CartPole-v1") for _ in self.agents]

        def observation_space(self, agent):
            return self.envs[agent].observation_space

        def action_space(self, agent):
            return self.envs[agent].action_space

        def reset(self, seed=None, options=None):
            return [dict(enumerate(part)) for part in zip(*(env.reset(seed=seed) for env in self.envs), strict=True)]

        def step(self, actions):
            steps = [env.step(actions[agent]) for agent, env in enumerate(self.envs)]
            observations, rewards, fell, cut, infos = (dict(enumerate(part)) for part in zip(*steps, strict=True))
            return observations, rewards, dict.fromkeys(fell, any(fell.values())), cut, infos

    def suited():
        vector_env = supersuit.pettingzoo_env_to_vec_env_v1(CartPoles())
        return supersuit.concat_vec_envs_v1(vector_env, 2, base_class="stable_baselines3")

    stop(algorithm, suited(), tmp_path)
    assert algorithm.resume(tmp_path, suited()).is_finished
