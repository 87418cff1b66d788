import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.classic.tictactoe import tictactoe
from shimmy import OpenSpielCompatibilityV0
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import C51, HDQN, RNDPPO, QLearner, Rainbow, TwoPlayerEnv
from tests.saving.runs import make


class Relay(AECEnv):
    """The movers are a, a, b, a. Action 1 takes 1 from the other player, but in the last turn it takes 8."""

    possible_agents = agents = ("a", "b")
    infos = {"a": {}, "b": {}}  # noqa: RUF012

    def observation_space(self, agent):
        return spaces.Discrete(5)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return self.turn

    def reset(self, seed=None, options=None):
        self.turn, self.agent_selection, self.terminations, self.truncations = 0, "a", {}, {}

    def step(self, action):
        gain = action * (8 if self.turn == 3 else 1)
        self.rewards = {each: gain if each == self.agent_selection else -gain for each in self.agents}
        self.turn += 1
        self.agent_selection, self.terminations = "aabab"[self.turn], dict.fromkeys(self.agents, self.turn == 4)

    def close(self):
        pass


def tic_tac_toe(opponent=None):
    return TwoPlayerEnv(tictactoe.raw_env(), opponent)


def test_returns_change_sign_whenever_the_mover_does():
    model = Rainbow("MlpPolicy", TwoPlayerEnv(Relay()), gamma=0.5, n_steps=2, exploration_hold=1).learn(4)
    timeline = model.replay_buffer.timeline
    timeline.rewards[:4] = 1, 1, 1, 8
    walk = timeline.walk(np.arange(4), 4, 2, 0.5)
    assert walk.rewards.tolist() == [[1, 1], [1, -1], [1, -8], [8, 0]]
    assert walk.discounts.tolist() == [-0.25, 0.25, 0, 0]
    assert timeline.discounted_returns(timeline.rewards[:4], 0.5).tolist() == [2.25, 2.5, -3, 8]


@pytest.mark.parametrize(("algorithm", "settings"), [(C51, {}), (QLearner, {"distribution": "quantile", "n_atoms": 5})])
def test_self_play_learns_the_minimax_values(algorithm, settings):
    options = {"gamma": 0.5, "learning_rate": 1e-2, "train_freq": 1, "target_update_interval": 80, "batch_size": 32}
    envs = make_vec_env(lambda: TwoPlayerEnv(Relay()), 4)
    model = algorithm("MlpPolicy", envs, exploration_final_eps=1, cooldown=0.5, seed=0, **options, **settings)
    expected = [[1.25, 2.25], [1.5, 2.5], [-4, -3], [0, 8]]
    np.testing.assert_allclose(model.learn(2000).q_net(th.arange(4)).detach(), expected, atol=0.2)


def test_an_opponent_plays_either_side_and_its_gains_are_losses():
    env, totals = TwoPlayerEnv(Relay(), opponent=lambda observation, legal: 1), set()
    for seed in range(10):
        env.reset(seed=seed)
        steps = [env.step(0) for _ in range(3 if env.side == "a" else 1)]
        assert steps[-1][2]
        totals.add((env.side, sum(step[1] for step in steps)))
    assert totals == {("a", -1), ("b", -10)}


@pytest.mark.parametrize("make_game", [tictactoe.env, lambda: OpenSpielCompatibilityV0(game_name="mancala")])
def test_a_model_plays_the_games_own_observations_and_serves_as_an_opponent(make_game):
    model = make(Rainbow, make_vec_env(lambda: TwoPlayerEnv(make_game()), 2)).learn(100)
    changes = model.replay_buffer.timeline.mover_changed[:100]
    assert changes.all() if make_game is tictactoe.env else 0.5 < changes.mean() < 1  # mancala has extra moves
    returns, _ = evaluate_policy(
        model, model.adapt_env(TwoPlayerEnv(make_game(), opponent=model)), 8, return_episode_rewards=True
    )
    assert set(returns) <= {-1, 0, 1}


def test_evaluations_during_training_are_against_random_play():
    callback = EvalCallback(make_vec_env(tic_tac_toe), eval_freq=10, verbose=0)
    make(Rainbow, tic_tac_toe()).learn(10, callback)
    assert callback.eval_env.get_attr("opponent") == ["random"]


@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
def test_learners_that_cannot_play_both_sides_need_an_opponent(algorithm):
    with pytest.raises(ValueError, match="Give TwoPlayerEnv an opponent"):
        make(algorithm, tic_tac_toe()).learn(32)
    assert make(algorithm, tic_tac_toe("random")).learn(32).num_timesteps == 32


def test_other_kinds_of_game_and_of_opponent_are_refused():
    with pytest.raises(ValueError, match="turn-based PettingZoo game"):
        TwoPlayerEnv("tictactoe")
    with pytest.raises(ValueError, match="opponent must be"):
        tic_tac_toe("rnadom")
