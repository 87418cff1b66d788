"""SuperSuit's VecEnv has no seed, get_attr, has_attr or env_method."""

from typing import ClassVar

import pytest
import torch as th
from stable_baselines3.common.vec_env import VecMonitor

from sb3_horizon import HDQN, RNDPPO, Rainbow
from tests.envs import Anything, Rota, train_briefly

ParallelEnv = pytest.importorskip("pettingzoo").ParallelEnv
supersuit = pytest.importorskip("supersuit")
pytestmark = pytest.mark.filterwarnings("ignore:The `render_mode` attribute")


class Pair(ParallelEnv):
    """Two players, each in an environment of their own. Both end at once."""

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["a", "b"]
    render_mode = None

    def __init__(self, make):
        self.envs = {agent: make() for agent in self.possible_agents}

    def observation_space(self, agent):
        return self.envs[agent].observation_space

    def action_space(self, agent):
        return self.envs[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.envs)
        return self._gather(env.reset(seed=seed) for env in self.envs.values())

    def step(self, actions):
        return self._gather(env.step(actions[agent]) for agent, env in self.envs.items())

    def _gather(self, results):
        return tuple(dict(zip(self.envs, each, strict=True)) for each in zip(*results, strict=True))


def vectorize(make):
    return supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(Pair(make)), 2, base_class="stable_baselines3"
    )


@pytest.mark.parametrize("form", ["info", "observation"])
@pytest.mark.parametrize(("algorithm", "settings"), [(HDQN, {"rnd": True}), (RNDPPO, {})])
def test_the_bonus_and_masks_work(algorithm, settings, form):
    model = train_briefly(algorithm, vectorize(lambda: Rota(form)), "MlpPolicy", rnd_warm_up=0, **settings)
    assert "action_mask" in model.get_env().observation_space.spaces
    assert model.novelty.optimizer.state


def test_a_seed_repeats_a_run():
    runs = [train_briefly(Rainbow, vectorize(lambda: Anything(Rota().observation_space))) for _ in range(2)]
    th.testing.assert_close(*(model.policy.state_dict() for model in runs), rtol=0, atol=0)


@pytest.mark.parametrize("is_monitored", [True, False])
def test_epsilon_decays_by_reward(is_monitored):
    env = vectorize(lambda: Rota("info"))
    if is_monitored:
        env = VecMonitor(env)
    else:
        env.env_is_wrapped = lambda *_, **__: env.venv.missing_method()
    model = train_briefly(
        Rainbow, env, exploration_initial_eps=1, exploration_decay="reward", exploration_returns=(5, 5)
    )
    assert model.exploration_rate == pytest.approx(1 - 8 * 0.0095)
