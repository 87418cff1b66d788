"""On the real emulator."""

import sys
import zlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from stable_baselines3.common.env_checker import check_env as sb3_check
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from sb3_horizon import Rainbow
from sb3_horizon.games.mario import STAGES, MarioFeaturesEnv, MarioPixelsEnv, MarioTilesEnv, pixels, ram
from sb3_horizon.games.mario.game import LEFT, RIGHT, A, B
from sb3_horizon.threads import ThreadVecEnv

IDS = [f"sb3_horizon/Mario{view}-v0" for view in ("Pixels", "Tiles", "Features")]
NOTHING, WALK, RUN, GO_LEFT, GO_DOWN = 0, 1, 3, 6, 10
# A trained agent's actions on 1-1, in hexadecimal.
TO_THE_FLAG = [
    int(digit, 16)
    for digit in "333333444444444444423142244443434444133444444052212334224421124334444443424133324333444444443413"
    "333333442333332222234433322244442344433340a83400322222233334410022222243423b4334444423334443344443434444008342"
    "13404334044333310343328444444420aa4444472232232b0112464a344a"
]


def play(env, actions, **reset):
    """The rewards, infos and last flags of an episode, or of as much of it as there are actions for."""
    env.reset(**reset)
    rewards, infos = [], []
    for action in actions:
        _, reward, terminated, truncated, info = env.step(action)
        rewards.append(reward), infos.append(info)
        if terminated or truncated:
            break
    return rewards, infos, (terminated, truncated)


def test_one_fixed_sequence_reaches_the_flag_with_the_same_positions_and_rewards():
    env = MarioTilesEnv()
    play(env, [RUN] * 100)  # an earlier death leaves nothing behind
    rewards, infos, end = play(env, TO_THE_FLAG)
    positions = [(info["x_pos"], info["y_pos"]) for info in infos]
    assert end == (True, False)
    assert [info["flag_get"] for info in infos] == [False] * 265 + [True]
    assert positions[49::50] == [(594, 145), (1194, 79), (1792, 156), (2386, 147), (2978, 193)]
    assert (infos[-1]["x_pos"], infos[-1]["time"], infos[-1]["is_success"]) == (3161, 347, True)
    assert sum(rewards) == (3161 - 40) - (400 - 347)
    assert zlib.crc32(repr((positions, rewards)).encode()) == 780689969


def test_a_flag_reward_comes_once_and_is_not_clipped():
    plain, rewarded = (play(MarioTilesEnv(flag_reward=reward), TO_THE_FLAG)[0] for reward in (0, 1000))
    assert rewarded == [*plain[:-1], plain[-1] + 1000]


def test_a_death_costs_fifteen_and_ends_the_episode():
    env = MarioTilesEnv()
    rewards, infos, end = play(env, [RUN] * 100)
    moved, ticks = infos[-1]["x_pos"] - infos[-2]["x_pos"], infos[-2]["time"] - infos[-1]["time"]
    assert (end, rewards[-1]) == ((True, False), moved - ticks - 15)
    assert (infos[-1]["lives"], infos[-1]["is_success"]) == (0, False)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(RUN)


def test_falling_and_running_out_of_time_are_deaths():
    assert play(MarioTilesEnv("1-3"), [RUN] * 100)[1][-1]["y_pos"] < 0
    env = MarioTilesEnv()
    env.reset()
    env.game.ram[ram.CLOCK] = bytes([0, 0, 1])
    while not (step := env.step(NOTHING))[2]:
        assert step[1] >= -1
    assert (step[1], step[4]["time"]) == (-15, 0)


def test_rewards_are_clipped():
    assert max(play(MarioTilesEnv(frame_skip=20), [RUN] * 4)[0]) == 15


def test_a_height_above_the_screen_does_not_overflow():
    env = MarioTilesEnv()
    env.reset()
    env.game.ram[ram.Y_PAGE], env.game.ram[ram.Y] = 0, 241
    assert env.game.describe()["y_pos"] == 270
    assert not env.step(NOTHING)[2]


def test_standing_still_is_a_truncation_and_going_back_is_no_advance():
    assert [len(result) for result in play(MarioTilesEnv(patience=7), [NOTHING] * 20)] == [7, 7, 2]
    rewards, _, end = play(MarioTilesEnv(patience=30), [WALK] * 15 + [GO_LEFT] * 25 + [WALK] * 25)
    assert end == (False, True)
    assert rewards[-1] > 0


def test_a_lap_of_a_looping_castle_is_no_advance():
    env = MarioTilesEnv(patience=5)
    play(env, TO_THE_FLAG[:20])
    env._farthest += 1024  # as when a maze sends Mario back four pages
    steps = [env.step(action) for action in TO_THE_FLAG[20:25]]
    assert [(reward > 0, truncated) for _, reward, _, truncated, _ in steps] == [(True, False)] * 4 + [(True, True)]


def test_an_emulator_lives_as_long_as_anything_uses_it_and_no_longer():
    env = MarioTilesEnv()
    env.reset()
    game, nes = env.game, env.game.emulator._nes
    env.close()
    game.advance(RIGHT)
    memory = game.ram
    del game
    assert memory[ram.X] == 40
    assert nes._env is not None
    del memory
    assert nes._env is None


def test_closing_one_window_leaves_another_working():
    import pygame

    first, second = MarioTilesEnv(render_mode="human"), MarioTilesEnv(render_mode="human")
    first.reset(), second.reset(), first.close()
    second.step(RUN)
    assert pygame.display.get_surface().get_size() == (512, 480)
    second.close()


@pytest.mark.parametrize("collection", [set, np.array, tuple])
def test_stages_may_be_any_collection(collection):
    assert MarioTilesEnv(collection(["2-1", "1-2", "1-1"]), held_out=collection(["1-2"])).stages == ["1-1", "2-1"]


def test_the_whole_game_goes_on_to_the_next_stage_and_has_three_lives():
    rewards, infos, end = play(MarioPixelsEnv("game"), TO_THE_FLAG + [WALK] * 200)
    cleared = infos[len(TO_THE_FLAG) - 1]
    assert (cleared["flag_get"], cleared["stage"], cleared["x_pos"], cleared["lives"]) == (True, "1-2", 40, 3)
    assert [info["lives"] for reward, info in zip(rewards, infos, strict=True) if reward < -10] == [2, 1, 0]
    assert end == (True, False)


@pytest.mark.parametrize(("stages", "next_stage"), [("1-4", "1-4"), ("game", "2-1")])
def test_the_axe_clears_a_castle(stages, next_stage):
    env = MarioTilesEnv(stages, patience=None)
    env.reset(options={"stage": "1-4"})
    env.game.is_whole_game, memory = stages == "game", env.game.ram
    for _ in range(400):  # he floats along unharmed, between the floor and the ceiling
        y = np.interp(env.game.x, [150, 151, 500, 501, 2200, 2201], [80, 100, 100, 112, 112, 100])
        memory[ram.INJURY_TIMER], memory[ram.Y], memory[ram.Y_SPEED] = 2, int(y), 0
        _, _, terminated, _, info = env.step(RUN)
        if info["flag_get"]:
            break
    assert (info["flag_get"], info["stage"], terminated) == (True, next_stage, stages != "game")


def test_a_pipe_is_passed_within_a_step_and_earns_nothing():
    env = MarioTilesEnv()
    play(env, TO_THE_FLAG[:76])
    memory = env.game.ram
    memory[ram.X_PAGE], memory[ram.X], memory[ram.Y], memory[ram.X_SPEED] = 3, 152, 100, 0  # over the fourth pipe
    steps = [env.step(GO_DOWN) for _ in range(12)]
    assert steps[-1][4]["x_pos"] < 50
    assert all(abs(reward) <= 2 and not terminated for _, reward, terminated, _, _ in steps)


@pytest.mark.parametrize("stages", ["1-1", "game"])
def test_a_warp_to_another_world_ends_a_single_stage_as_a_failure(stages):
    env = MarioTilesEnv(stages)
    env.reset()
    env.game.ram[ram.WORLD] = 3  # as entering a warp pipe does
    _, _, terminated, _, info = env.step(NOTHING)
    assert (terminated, info["flag_get"]) == (stages != "game", False)


def test_every_stage_starts_where_it_should():
    env = MarioTilesEnv("all")
    starts = {stage: env.reset(options={"stage": stage}) for stage in STAGES}
    assert all(info["stage"] == stage and info["x_pos"] == 40 for stage, (_, info) in starts.items())
    assert [stage for stage, (observation, _) in starts.items() if observation["state"][4]] == ["2-2", "7-2"]


def test_stages_are_drawn_by_the_seed_and_held_out_ones_are_kept_apart():
    def drawn(**kwargs):
        env = MarioTilesEnv(["1-1", "2-1", "3-1"], **kwargs)
        return [env.reset(seed=seed)[1]["stage"] for seed in range(12)]

    assert drawn() == drawn()
    assert set(drawn(held_out=["2-1", "8-3"])) == {"1-1", "3-1"}
    assert set(drawn(held_out=["2-1", "8-3"], play_held_out=True)) == {"2-1", "8-3"}


@pytest.mark.parametrize("randomness", [{"noop_max": 60}, {"sticky": 0.5}])
def test_random_starts_and_sticky_actions_vary_play_by_the_seed(randomness):
    env = MarioTilesEnv(**randomness)
    first, again, other = (play(env, TO_THE_FLAG[:70], seed=seed)[0] for seed in (0, 0, 1))
    assert first == again != other


def test_the_actions_are_the_papers_and_the_smaller_sets_are_the_packages():
    from gym_super_mario_bros import actions

    from sb3_horizon.games.mario.env import BUTTONS

    bits = {"NOOP": 0, "right": RIGHT, "left": LEFT, "A": A, "B": B, "down": 32, "up": 16}
    sets = {"complex": actions.COMPLEX_MOVEMENT, "simple": actions.SIMPLE_MOVEMENT, "right": actions.RIGHT_ONLY}
    for name, theirs in sets.items():
        ours = BUTTONS[: MarioTilesEnv(actions=name).action_space.n]
        assert list(ours) == [sum(bits[button] for button in action) for action in theirs]


def test_pixels_stack_grey_screens_that_never_change_afterwards():
    env = MarioPixelsEnv(render_mode="rgb_array")
    kept = [env.reset()[0], env.render(), *(env.step(RUN)[0] for _ in range(5))]
    copies = [array.copy() for array in kept]
    assert (kept[0].shape, kept[1].shape) == ((4, 84, 90), (240, 256, 3))
    np.testing.assert_equal(kept[-1][:3], kept[-2][1:])
    np.testing.assert_equal(kept[-1][3], pixels.shrink(env.render()))
    np.testing.assert_equal(env.reset()[0], kept[0])
    env.close()
    np.testing.assert_equal(kept, copies)
    assert env.render() is None


def test_shrinking_takes_the_mean_luma():
    screen = np.zeros((240, 256, 3), np.uint8)
    screen[:120], screen[120:, :, 1] = 255, 128
    assert pixels.shrink(screen).tolist() == [[255] * 90] * 42 + [[75] * 90] * 42


def test_the_feature_vector_is_the_papers():
    np.testing.assert_allclose(MarioFeaturesEnv().reset()[0], [40 / 4096, 79 / 256, 1, 0, 0, 1, 0, 0])


@pytest.mark.parametrize("env_id", IDS)
def test_both_checkers_pass(env_id):
    env = gym.make(env_id, stages=["1-1", "1-2"], noop_max=5, sticky=0.25).unwrapped
    gymnasium_check(env)  # which also renders in each mode
    sb3_check(env, warn=False)


@pytest.mark.parametrize("env_id", IDS[:2])
def test_threads_and_subprocesses_play_as_one_loop_does(env_id):
    def run(vec_env_cls):
        envs = make_vec_env(f"sb3_horizon:{env_id}", 2, seed=0, env_kwargs={"noop_max": 9}, vec_env_cls=vec_env_cls)
        envs.reset()
        steps = [envs.step(np.array([RUN, WALK])) for _ in range(35)]
        envs.close()
        assert any(dones.any() for _, _, dones, _ in steps)
        return [(*step[:3], [info | {"episode": None} for info in step[3]]) for step in steps]

    expected = run(DummyVecEnv)
    np.testing.assert_equal(run(ThreadVecEnv), expected)
    np.testing.assert_equal(run(SubprocVecEnv), expected)


def test_the_bonus_sees_the_newest_of_the_four_screens():
    model = Rainbow("CnnPolicy", MarioPixelsEnv(), rnd=True)
    assert model.novelty.frame_moments[0].mean.shape == (1, 84, 90)


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"stages": "9-1"}, "no stage '9-1'"),
        ({"stages": ["1-1", "1-5"]}, "no stage '1-5'"),
        ({"stages": 0}, "Stages are strings"),
        ({"held_out": "1-1"}, "No stage is left"),
        ({"stages": "game", "held_out": "1-2"}, "cannot hold stages out"),
        ({"actions": "all"}, "actions must be"),
        ({"sticky": 25}, "sticky must be"),
        ({"flag_reward": -1}, "flag_reward must be"),
    ],
)
def test_a_bad_argument_is_refused_by_name(kwargs, message):
    with pytest.raises(ValueError, match=message):
        MarioTilesEnv(**kwargs)


def test_without_the_extra_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gym_super_mario_bros", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[mario\]"'):
        gym.make(IDS[0])


@pytest.mark.parametrize("view", [MarioTilesEnv, MarioPixelsEnv])
def test_another_environment_goes_on_from_a_snapshot_as_its_own_does(view):
    first, second = view("1-1"), view("4-2")
    first.reset()
    second.reset()
    *_, (observation, *_, info) = [first.step(action) for action in TO_THE_FLAG[:15]]
    snapshot = first.save_state()
    expected = [first.step(action) for action in TO_THE_FLAG[15:40]]
    first.close()
    np.testing.assert_equal(second.load_state(snapshot), (observation, info))
    np.testing.assert_equal([second.step(action) for action in TO_THE_FLAG[15:40]], expected)
    assert second.archive_cell(observation, info)[:3] == ("1-1", 1, info["x_pos"] // 32)
