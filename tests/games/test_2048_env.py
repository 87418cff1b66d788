import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium_2048.envs import TwentyFortyEightEnv as Reference
from stable_baselines3.common.env_checker import check_env as check_for_sb3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_horizon import Rainbow
from sb3_horizon.games.game2048 import SYMMETRIES, Game2048VecEnv, MonotonicityBonus, batch_games, engine
from sb3_horizon.games.game2048.shaping import monotonicity

OURS, THEIRS = "sb3_horizon/2048-v0", "gymnasium_2048/TwentyFortyEight-v0"


def random_boards(count):
    """Crowded boards of similar tiles, small and large, so that merges and dead ends are common."""
    rng = np.random.default_rng(0)
    tiles = rng.integers(1, 5, (count, 4, 4)) + rng.integers(0, 11, (count, 1, 1))
    return (tiles * (rng.random((count, 4, 4)) < rng.choice([0.2, 0.7, 1], (count, 1, 1)))).astype(np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_gives_gymnasium_2048s_games_move_for_move(seed):
    ours, theirs, rng = gym.make(OURS), gym.make(THEIRS), np.random.default_rng(seed)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert data_equivalence(ours.reset(seed=seed), theirs.reset(seed=seed), exact=True)
    n_games = 0
    for move in rng.integers(4, size=600):
        step = ours.step(move)
        assert data_equivalence(step, theirs.step(move), exact=True)
        if step[2]:
            n_games += 1
            assert data_equivalence(ours.reset(), theirs.reset(), exact=True)
    assert n_games >= 2


def test_the_engine_agrees_with_gymnasium_2048_on_crowded_boards():
    for board in random_boards(1000):
        assert engine.is_over(board.ravel()) == Reference.is_terminated(board)
        for move in range(4):
            slid, (expected, *outcome) = board.flatten(), Reference.apply_action(board, move)
            assert list(engine.slide(slid, move)) == outcome
            assert slid.tolist() == expected.ravel().tolist()


def test_the_largest_tiles_do_not_merge():
    assert engine.slide(np.array([15, 15] + [0] * 14, np.uint8), 3) == (0, False)


def test_the_batched_games_follow_gymnasium_2048s_rules_move_for_move():
    env, rng = Game2048VecEnv(16), np.random.default_rng(0)
    env.seed(0)
    boards, scores, new_tiles, places, n_games = env.reset().argmax(-1), np.zeros(16), [], [], 0
    for _ in range(300):
        moves = rng.integers(4, size=16)
        observations, rewards, dones, infos = env.step(moves)
        for i, info in enumerate(infos):
            slid, points, legal = Reference.apply_action(boards[i], moves[i])
            after = info.get("terminal_observation", observations[i]).argmax(-1)
            assert (rewards[i], dones[i], (after != slid).sum()) == (points, Reference.is_terminated(after), legal)
            assert not slid[after != slid].any()
            new_tiles += after[after != slid].tolist()
            places += ((np.flatnonzero(after[slid == 0]) + 0.5) / (slid == 0).sum()).tolist()
            scores[i] += points
            if dones[i]:
                assert (info["total_score"], np.count_nonzero(observations[i].argmax(-1))) == (scores[i], 2)
                scores[i], n_games = 0, n_games + 1
        boards = observations.argmax(-1)
    assert n_games > 16
    np.testing.assert_allclose(np.bincount(new_tiles) / len(new_tiles), [0, 0.9, 0.1], atol=0.02)
    assert np.mean(places) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("move", [-1, 4, 1.5])
def test_an_unknown_move_is_refused(move):
    for env, action in ((gym.make(OURS).unwrapped, move), (Game2048VecEnv(1), [move])):
        env.reset()
        with pytest.raises(ValueError, match="moves"):
            env.step(action)


@pytest.mark.parametrize("vec_env_cls", [DummyVecEnv, batch_games])
def test_repeating_an_illegal_move_ends_in_a_truncation(vec_env_cls):
    env = make_vec_env(OURS, 1, seed=0, vec_env_cls=vec_env_cls)
    env.reset()
    infos = (env.step(np.array([0]))[3][0] for _ in range(200))
    last = next(info for info in infos if "episode" in info)
    assert (last["TimeLimit.truncated"], last["illegal_count"]) == (True, 100)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_both_environment_checkers_pass():
    check_env(gym.make(OURS).unwrapped)
    check_for_sb3(gym.make(OURS).unwrapped)


def test_rendering_shows_the_board():
    env, window, batched = (
        gym.make(OURS, render_mode="rgb_array"),
        gym.make(OURS, render_mode="human"),
        Game2048VecEnv(4, "rgb_array"),
    )
    for each in (env, window):
        each.reset(seed=0)
    first = env.render()
    assert (first.shape, first.dtype, window.render()) == ((440, 392, 3), np.uint8, None)
    env.reset(seed=1)
    assert not np.array_equal(first, env.render())
    batched.reset()
    assert batched.render().shape == (880, 784, 3)
    window.close()


def test_batching_keeps_the_monitor_file_and_yields_to_other_wrappers(tmp_path):
    env = make_vec_env(OURS, 8, seed=0, monitor_dir=tmp_path, vec_env_cls=batch_games)
    assert isinstance(env.unwrapped, Game2048VecEnv)
    model = Rainbow("MlpPolicy", env, learning_starts=10**6).learn(total_episodes=10)
    assert sorted(load_results(tmp_path).r) == sorted(episode["r"] for episode in model.ep_info_buffer)
    for options in ({"wrapper_class": MonotonicityBonus}, {"env_kwargs": {"max_episode_steps": 9}}):
        assert isinstance(make_vec_env(OURS, 2, vec_env_cls=batch_games, **options), DummyVecEnv)


def test_each_symmetry_commutes_with_the_moves():
    boards = random_boards(50)
    assert len({boards.tobytes(), *(symmetry.observations(boards).tobytes() for symmetry in SYMMETRIES)}) == 8
    for symmetry in SYMMETRIES:
        for move, image_move in enumerate(symmetry.actions):
            slid = np.array([Reference.apply_action(board, move)[0] for board in boards])
            expected = [Reference.apply_action(image, image_move)[0] for image in symmetry.observations(boards)]
            np.testing.assert_array_equal(symmetry.observations(slid), expected)


def test_monotonicity_is_the_share_of_pairs_in_order():
    rising = np.arange(16).reshape(4, 4)
    assert [monotonicity(board) for board in (rising, rising[::-1], rising[::-1, ::-1], 0 * rising)] == [0, 0.5, 1, 1]


@pytest.mark.parametrize("env_id", [OURS, THEIRS])
def test_the_bonus_shapes_rewards_but_not_reported_scores(env_id):
    model = Rainbow("MlpPolicy", MonotonicityBonus(gym.make(env_id)), learning_starts=10**6, seed=0)
    model.learn(total_episodes=1)
    rewards = model.replay_buffer.timeline.rewards[: model.num_timesteps]
    assert 0 < (rewards % 1).min() < (rewards % 1).max() < 0.0101
    assert model.ep_info_buffer[0]["r"] == np.floor(rewards).sum()
