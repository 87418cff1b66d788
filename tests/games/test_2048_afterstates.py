import numpy as np
import pytest
import torch as th
from gymnasium_2048.envs import TwentyFortyEightEnv as Reference
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import C51, HDQN, Rainbow
from sb3_horizon.games.game2048 import SYMMETRIES, AfterstatePolicy
from sb3_horizon.games.game2048.afterstates import VIEWS, Slides
from sb3_horizon.games.game2048.engine import observe
from sb3_horizon.games.game2048.rules import Rules2048
from sb3_horizon.q_learning.update import Update
from sb3_horizon.search import Rules, look_ahead
from tests.games.test_2048_env import OURS, THEIRS, random_boards


def test_afterstates_and_points_are_the_games_own():
    boards, slides = random_boards(200), Slides()
    exponents = th.tensor(boards.reshape(-1, 16)).float()
    afterstates, points = slides.afterstates(exponents), slides.points(exponents)
    for board, own_afterstates, own_points in zip(boards, afterstates, points, strict=True):
        for move in range(4):
            slid, earned, _ = Reference.apply_action(board, move)
            assert own_afterstates[move].tolist() in slid.ravel()[VIEWS].tolist()
            assert own_points[move] == earned
    moves = th.randint(4, (200,))
    assert slides.afterstates(exponents, moves)[:, 0].equal(afterstates[th.arange(200), moves])


def test_values_are_the_same_in_every_view():
    board = np.array([[[0, 1, 0, 3], [2, 2, 0, 5], [0, 4, 1, 7], [1, 0, 6, 9]]], np.uint8)
    network = C51(AfterstatePolicy, OURS, distribution="scalar").q_net
    values = network(th.tensor(observe(board.reshape(1, 16))))[0]
    for symmetry in SYMMETRIES:
        image = th.tensor(observe(symmetry.observations(board).reshape(1, 16)))
        th.testing.assert_close(network(image)[0, symmetry.actions], values)


@pytest.mark.parametrize(("algorithm", "env"), [(C51, OURS), (Rainbow, THEIRS), (HDQN, OURS)])
@pytest.mark.parametrize("dueling", [False, True])
def test_the_error_is_that_of_whole_q_values(algorithm, env, dueling):
    options = {"distribution": "scalar", "noisy": False, "double_q": False, "dueling": dueling, "n_steps": 1}
    model = algorithm(AfterstatePolicy, make_vec_env(env, 2), gradient_steps=0, seed=0, **options).learn(600)
    if algorithm is HDQN:  # without its memory, values do not depend on where a sequence starts
        for network in (model.q_net, model.q_net_target):
            network.streams.last_layers[0].weight.data[:, :64] = 0
    batch = model.replay_buffer.sample(128, model._sampling())
    later = batch.next_observations
    if batch.sequences:
        later = th.cat((batch.observations, later))[batch.sequences.bootstrap_rows]
    best = model.q_net_target(later).where(model.policy.legal_actions(later), -1e9).max(dim=1).values
    taken = model.q_net(batch.observations)[th.arange(len(later)), batch.actions]
    _, errors = Update(model.policy, False, False, None).loss(batch)
    assert batch.rewards.max() > 0
    th.testing.assert_close(errors, (batch.rewards + batch.discounts * best - taken).abs(), atol=1e-3, rtol=1e-3)


def heuristic(boards, _=None):
    return (boards == 0).sum(axis=1, keepdims=True) * np.arange(1.0, 5.0)


def slow_search(board, depth):
    values = np.full(4, np.nan)
    for move in range(4):
        slid, points, is_legal = Reference.apply_action(board, move)
        if is_legal and depth == 0:
            values[move] = heuristic(board.reshape(1, 16))[0, move]
        elif is_legal:
            values[move], empty = points, np.argwhere(slid == 0)
            for cell in empty:
                for tile, chance in ((1, 0.9), (2, 0.1)):
                    child = slid.copy()
                    child[tuple(cell)] = tile
                    values[move] += 0.5 * chance / len(empty) * np.nan_to_num(slow_search(child, depth - 1)).max()
    return values


class EvenDepth(Rules2048):
    depths = Rules.depths


def expectimax(boards, evaluate, depth, gamma, counts_moves=False, kind=EvenDepth):
    rules = kind(counts_moves)
    return look_ahead(rules, rules.observe(boards), lambda seen, roots: evaluate(rules.read(seen), roots), depth, gamma)


def test_search_goes_deepest_on_crowded_boards():
    boards = np.random.default_rng(0).integers(1, 9, (4, 16), np.uint8)
    for board, n_empty in zip(boards, (3, 2, 6, 1), strict=True):
        board[:n_empty] = 0
    assert Rules2048().depths(boards, 3).tolist() == [2, 3, 1, 3]
    expected = [slow_search(board.reshape(4, 4), depth) for board, depth in zip(boards, (1, 2, 1, 2), strict=True)]
    np.testing.assert_allclose(expectimax(boards, heuristic, 2, 0.5, kind=Rules2048), expected)


@pytest.mark.parametrize(("depth", "n_boards"), [(0, 30), (1, 30), (2, 3)])
def test_search_equals_a_slow_one(depth, n_boards):
    boards = random_boards(n_boards)
    found = expectimax(boards.reshape(-1, 16), heuristic, depth, 0.5)
    np.testing.assert_allclose(found, [slow_search(board, depth) for board in boards])


def test_a_search_that_counts_moves_pays_one_for_each_legal_move():
    board = np.array([[1, 1, 0, 0] + [0] * 12], np.uint8)  # up is illegal
    found = expectimax(board, lambda boards, _: np.full((len(boards), 4), 8), 2, 0.5, counts_moves=True)
    np.testing.assert_allclose(found[0], [np.nan, 3.5, 3.5, 3.5])


def test_each_leaf_knows_its_root():
    boards = np.zeros((600, 16), np.uint8)
    boards[:, 5] = 3
    found = expectimax(boards, lambda _, roots: roots[:, None] * np.ones(4), 1, 1.0)
    np.testing.assert_allclose(found[:, 0], np.arange(600))
