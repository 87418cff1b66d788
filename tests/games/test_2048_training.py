import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecMonitor

from sb3_horizon import C51
from sb3_horizon.backends.lookup import sum_rows
from sb3_horizon.backends.tracing import trace
from sb3_horizon.games.game2048 import Game2048VecEnv, LateStarts, SurvivalPolicy, SurvivalReward
from sb3_horizon.games.game2048.patches import N_INPUTS, PatchFilters, hot_inputs
from tests.games.test_2048_env import OURS


def test_looking_rows_up_has_the_value_and_gradient_of_indexing():
    table, indices, weights = th.randn(7, 5, requires_grad=True), th.randint(7, (9, 3)), th.randn(9, 5)
    sums = sum_rows(table, indices), table[indices].sum(dim=1)
    th.testing.assert_close(*sums)
    th.testing.assert_close(*(th.autograd.grad(each, table, weights) for each in sums))


def test_a_traced_step_calls_the_kernel_for_the_sum_of_rows():
    """Inductor's own sum makes the whole step six times slower than an eager one."""
    graph, _ = trace(sum_rows, [th.randn(7, 5), th.randint(7, (9, 3))], [], {})
    assert "gather_rows" in graph.code


def test_tiles_compare_alike_at_every_size():
    small, large, other = hot_inputs()[[0x0123, 0x0789, 0x0779]]
    assert small[4:].tolist() == large[4:].tolist() != other[4:].tolist()
    assert not set(small[:3]) & set(large[:3])
    assert len(np.unique(hot_inputs())) == N_INPUTS


def test_a_tile_reaches_only_the_patches_that_hold_it():
    filters, boards = PatchFilters(32), th.zeros(2, 16)
    boards[1, 1] = 5  # in the first row, the second column and the first two squares
    empty, changed = filters(boards).view(2, 17, 32)
    assert (empty != changed).any(dim=1).nonzero().ravel().tolist() == [0, 5, 8, 9]


def collect(callback, n_steps=400):
    """The first board of each game after the first, and the model."""
    starts = []

    def note(variables, _):
        starts.extend(variables["new_obs"][variables["dones"]].argmax(axis=-1))
        return True

    env = SurvivalReward(VecMonitor(Game2048VecEnv(32)))
    model = C51(SurvivalPolicy, env, learning_starts=10**6, seed=0)
    model.learn(32 * n_steps, [callback, model._init_callback(note)])
    return np.array(starts), model


def test_a_share_of_games_starts_late_and_only_while_training():
    starts, model = collect(LateStarts(0.5))
    assert (np.count_nonzero(starts, axis=(1, 2)) > 2).mean() == pytest.approx(0.5, abs=0.12)
    games = model.env.unwrapped
    assert (np.count_nonzero(games.reset().argmax(axis=-1), axis=(1, 2)) == 2).all()
    assert games.late_share == 0
    cells = {cell: sum(2**tile for tile in entry.snapshot if tile) for cell, entry in model._archive.entries.items()}
    assert len(cells) > 1
    assert all(total // 64 == cell <= games._reach for cell, total in cells.items())


def test_survival_pays_one_and_logs_the_score():
    _, model = collect(LateStarts(0), 200)
    assert set(model.replay_buffer.timeline.rewards[: model.replay_buffer.size()]) == {1}
    assert all(game["r"] > 2 * game["l"] for game in model.ep_info_buffer)


def test_late_starts_say_which_environment_they_need():
    with pytest.raises(ValueError, match="needs a Game2048VecEnv"):
        C51(SurvivalPolicy, make_vec_env(OURS)).learn(1, LateStarts())
