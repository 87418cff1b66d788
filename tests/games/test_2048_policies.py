import numpy as np
import pytest
import torch as th
from gymnasium_2048.envs import TwentyFortyEightEnv as Reference
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import C51, HDQN, Rainbow
from sb3_horizon.games.game2048 import SYMMETRIES, ConvBoardPolicy, Log2BoardPolicy, OneHotBoardPolicy, batch_games
from sb3_horizon.games.game2048.engine import observe
from tests.games.test_2048_env import OURS, THEIRS, random_boards


def test_legal_moves_are_derived_from_the_board():
    boards = random_boards(500)
    legal = C51(Log2BoardPolicy, OURS).policy.legal_actions(th.tensor(observe(boards.reshape(-1, 16))))
    assert legal.tolist() == [[Reference.apply_action(board, move)[2] for move in range(4)] for board in boards]


@pytest.mark.parametrize(
    ("algorithm", "policy", "trained_on", "played_on"),
    [
        (C51, Log2BoardPolicy, THEIRS, OURS),
        (Rainbow, OneHotBoardPolicy, OURS, THEIRS),
        (HDQN, ConvBoardPolicy, OURS, THEIRS),
    ],
)
def test_a_model_of_either_game_plays_the_other_to_the_end(algorithm, policy, trained_on, played_on, tmp_path):
    def assert_legal(variables, _):
        assert all(info["is_legal"] for info in variables["infos"])
        return True

    model = algorithm(policy, make_vec_env(trained_on, 4), symmetries=SYMMETRIES, seed=0)
    model.learn(300, assert_legal).save(tmp_path / "model")
    env = make_vec_env(played_on, 2, seed=0)
    assert evaluate_policy(algorithm.load(tmp_path / "model", env), env, 2, callback=assert_legal)[0] > 100


def test_every_board_plays_its_share_of_an_evaluation():
    env, finished = make_vec_env(OURS, 8, seed=0, vec_env_cls=batch_games), np.zeros(8, int)

    def count(variables, _):
        finished[variables["i"]] += variables["done"]

    evaluate_policy(C51(Log2BoardPolicy, env, seed=0), env, 16, callback=count)
    assert finished.tolist() == [2] * 8


def test_another_game_is_refused():
    with pytest.raises(ValueError, match="one-hot boards"):
        C51(ConvBoardPolicy, "CartPole-v1")
