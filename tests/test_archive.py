import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

from sb3_horizon import C51, HDQN, RNDPPO, Checkpoints, Rainbow, ReturnThenExplore, RouteFinder
from sb3_horizon.archive.cells import Archive, Route
from sb3_horizon.archive.wrapper import Returning, as_cell
from sb3_horizon.envs.threads import ThreadVecEnv
from tests.saving.runs import assert_same, make, stop_at

LENGTH = 20


class Lock(gym.Env):
    """One wrong action of two ends the episode, so random play opens it once in a million. It also slips at random."""

    observation_space, action_space = spaces.Discrete(LENGTH + 1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.load_state(0)

    def step(self, action):
        is_right = action == self.place % 2
        self.place += int(is_right and self.np_random.random() < 0.7)
        is_open = self.place == LENGTH
        return self.place, float(is_open), is_open or not is_right, False, {"is_success": is_open}

    def save_state(self):
        return self.place

    def load_state(self, snapshot):
        self.place = snapshot
        return self.place, {}

    def archive_cell(self, observation, info):
        return observation


def opens(model):
    return all(model.predict(place, deterministic=True)[0] == place % 2 for place in range(LENGTH))


def test_returning_opens_a_lock_that_epsilon_cannot():
    settings = {"exploration_final_eps": 0.4, "learning_rate": 2e-3, "seed": 0}
    learnt = [C51("MlpPolicy", Lock(), **settings).learn(2500, each) for each in (ReturnThenExplore(), None)]
    assert [opens(model) for model in learnt] == [True, False]
    assert learnt[0]._demonstrations.replay.size() >= LENGTH


def test_a_route_through_many_returns_plays_again_from_a_real_reset():
    finder = RouteFinder(Lock(), seed=0)
    route = finder.search(None, 5000)
    assert len(route.legs) > 3
    episode = RouteFinder(Lock(), seed=1).record(route)
    assert (episode["observations"][0], episode["observations"][-1], episode["terminations"][-1]) == (0, LENGTH, True)
    assert len(episode["actions"]) == route.length
    assert (
        C51("MlpPolicy", Lock(), seed=0).add_demonstrations([episode]).pretrain(200).predict(1, deterministic=True)[0]
    )


def test_a_search_stops_at_its_budget_and_goes_on():
    finder = RouteFinder(Lock(), seed=0)
    assert finder.search(None, 10) is None
    assert 10 <= finder.n_steps < 40
    assert finder.search(None, 5000) == RouteFinder(Lock(), seed=0).search(None, 5000)


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN, RNDPPO])
def test_only_training_episodes_return(algorithm):
    envs = make_vec_env(Lock, 2, seed=0)
    model = make(algorithm, envs).learn(400, ReturnThenExplore())
    assert max(model._archive.entries) > 8
    assert all(type(env.env) is Lock for env in envs.envs)
    assert not any(envs.reset().any() for _ in range(10))


def test_threads_give_the_run_of_one_process():
    kinds = None, ThreadVecEnv
    runs = [make(Rainbow, make_vec_env(Lock, 3, vec_env_cls=kind)).learn(600, ReturnThenExplore()) for kind in kinds]
    assert_same(*runs)


def test_a_checkpoint_keeps_the_archive_as_routes(tmp_path):
    first = make(Rainbow, make_vec_env(Lock, 2))
    first.learn(600, [ReturnThenExplore(), Checkpoints(tmp_path), ConvertCallback(stop_at(300))])
    model = Rainbow.load(tmp_path / "checkpoint.zip", make_vec_env(Lock, 2))
    model.restore_run(tmp_path)
    assert model._archive.get_state() == first._archive.get_state()
    assert {entry.snapshot for entry in model._archive.entries.values()} == {None}
    model.finish(ReturnThenExplore())
    rebuilt = {cell: model._archive.entries[cell].snapshot for cell in first._archive.entries}
    assert all(snapshot in (None, cell) for cell, snapshot in rebuilt.items())
    assert rebuilt[max(rebuilt)] == max(rebuilt) > 5


def test_a_route_that_no_longer_leads_to_its_cell_is_dropped():
    archive = Archive()
    archive.put(5, None, Route(0, ((0, (1,)),), length=1))
    env = Returning(Lock(), archive, lambda seen, _: seen, share=1, seed=0)
    assert env.reset()[0] == 0
    env.commit()
    assert list(archive.entries) == [0]


def test_draws_favour_rare_and_failed_cells_and_the_limit_keeps_them():
    archive, rng = Archive(max_cells=3), np.random.default_rng(0)
    for cell, counts in {"common": (99, 0), "safe": (9, 0), "rare": (4, 0), "failed": (9, 9)}.items():
        archive.put(cell, None)
        archive.count(cell, *counts)
    weights = {"safe": 0.02 / 100, "rare": 0.02 / 25, "failed": 1.02 / 100}
    assert {cell: entry.weight for cell, entry in archive.entries.items()} == pytest.approx(weights)
    draws = [archive.draw(rng) for _ in range(2000)]
    assert [draws.count(cell) / 2000 for cell in weights] == pytest.approx([0.018, 0.071, 0.911], abs=0.02)


def test_cells_are_plain():
    assert as_cell((np.int8(1), np.array([[2.0]]), ["a"])) == (1, ((2.0,),), ("a",))
    for bad in (np.nan, {}, object()):
        with pytest.raises(ValueError, match="cannot hold"):
            as_cell([bad])


@pytest.mark.parametrize(
    ("make_env", "options", "message"),
    [
        (lambda: "CartPole-v1", {}, "CartPoleEnv lacks"),
        (Lock, {"cell": 3}, "Pass cell"),
        (lambda: gym.wrappers.FlattenObservation(Lock()), {}, "miss what FlattenObservation does"),
    ],
)
def test_what_cannot_return_is_refused(make_env, options, message):
    with pytest.raises(ValueError, match=message):
        C51("MlpPolicy", make_env()).learn(10, ReturnThenExplore(**options))


def test_other_wrappers_work_without_demonstrations():
    envs = VecFrameStack(make_vec_env(Lock, wrapper_class=gym.wrappers.FlattenObservation), 2)
    model = make(C51, envs, exploration_final_eps=1).learn(1000, ReturnThenExplore(max_demonstrations=0))
    assert max(model._archive.entries) == LENGTH - 1
    assert model._demonstrations is None


def test_other_libraries_algorithms_are_refused():
    with pytest.raises(ValueError, match="not PPO"):
        PPO("MlpPolicy", Lock()).learn(1, ReturnThenExplore())
