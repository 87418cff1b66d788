"""The grid against the screen, in overworld, underground, water and castle stages."""

import numpy as np
import pytest

from sb3_horizon.games.mario import MarioTilesEnv, ram, tiles
from sb3_horizon.games.mario.tiles import ENEMY, HAZARD, HEADING_RIGHT, ITEM, MARIO, PLATFORM, SOLID

RUN, RUN_AND_JUMP = 3, 4


def fly(stage, x, extra_steps=0):
    """Carry Mario unharmed to a position. Give the grid, and the screen's pixels in each of its cells."""
    env, rng = MarioTilesEnv(stage, patience=None, render_mode="rgb_array"), np.random.default_rng(0)
    env.reset()
    memory = env.game.ram
    for step in range(600):
        memory[ram.INJURY_TIMER] = 2
        if (memory[ram.Y] > 180 and memory[ram.Y_PAGE] == 1) or (step % 12 == 0 and env.game.x < x - 60):
            memory[ram.Y], memory[ram.Y_SPEED] = rng.integers(40, 130), 0
        if env.step(RUN)[4]["x_pos"] > x:
            break
    for _ in range(extra_steps + 1):
        memory[ram.INJURY_TIMER] = 2
        grid = env.step(0)[0]["grid"]
    left = env.game.x - 256 * memory[ram.CAMERA_PAGE] - memory[ram.CAMERA_X] - 16 * tiles.MARIO_COLUMN
    screen = np.pad(env.render()[32:].astype(int), ((0, 0), (256, 256), (0, 0)), constant_values=-1)
    return grid, screen[:, 256 + left : 512 + left].reshape(13, 16, 16, 16, 3).swapaxes(1, 2)


@pytest.mark.parametrize(
    ("stage", "x", "channel", "extra_steps"),
    [
        ("1-1", 250, ENEMY, 0),  # a goomba
        ("1-2", 120, ENEMY, 0),
        ("1-3", 800, PLATFORM, 0),
        ("1-3", 800, ITEM, 0),  # coins
        ("1-2", 2200, PLATFORM, 0),
        ("2-4", 1330, PLATFORM, 0),  # lifts in pairs
        ("2-2", 250, HAZARD, 0),  # a blooper
        ("1-4", 400, HAZARD, 0),  # a fire bar
        ("5-4", 250, HAZARD, 0),  # a long one
        ("3-1", 1770, HAZARD, 12),  # hammers
    ],
)
def test_what_the_grid_marks_is_drawn_on_the_screen(stage, x, channel, extra_steps):
    grid, cells = fly(stage, x, extra_steps)
    colours, counts = np.unique(cells[cells[..., 0] >= 0], axis=0, return_counts=True)
    drawn = (cells != colours[counts.argmax()]).any(axis=-1).mean(axis=(2, 3))  # the share that is not backdrop
    on_screen = (cells >= 0).all(axis=(2, 3, 4))
    marked = (grid[channel] >= 48) & on_screen
    assert marked.any()
    assert drawn[marked].min() > 0.03
    assert drawn[(grid[SOLID] == 255) & on_screen].min() > 0.4
    if stage in ("1-2", "1-4"):  # where there is no scenery, an empty cell is bare but for the edge of a sprite
        assert drawn[:10][(~grid.any(axis=0) & on_screen)[:10]].max() < 0.3


def test_the_first_grid_has_the_ground_the_screens_edge_and_mario():
    grid = MarioTilesEnv().reset()[0]["grid"]
    assert (grid[SOLID, 11:] == 255).all()
    assert grid[SOLID, 5].tolist() == [255, 255, 128] + [0] * 13  # he stands 40 pixels from the edge
    assert np.argwhere(grid[MARIO]).tolist() == [[10, tiles.MARIO_COLUMN]]
    assert not grid[[PLATFORM, ENEMY, HAZARD, HEADING_RIGHT, ITEM]].any()


@pytest.mark.parametrize(("state", "is_shown"), [(5, False), (6, True), (0x80, True)])
def test_a_power_up_shows_once_it_has_a_box_of_its_own(state, is_shown):
    env = MarioTilesEnv()
    env.reset()
    memory = np.array(env.game.ram)
    memory[[ram.OBJECT_ACTIVE, ram.OBJECT_KIND, ram.OBJECT_STATE, ram.OBJECT_Y_PAGE]] = 1, tiles.POWER_UP, state, 1
    memory[[ram.OBJECT_X_PAGE, ram.OBJECT_X]] = 0, 100
    memory[ram.OBJECT_BOXES : ram.OBJECT_BOXES + 4] = 100, 100, 112, 112
    assert tiles.read_grid(memory)[ITEM].sum() == 12 * 12 * is_shown


def test_the_state_has_speeds_buttons_and_the_power_up():
    env = MarioTilesEnv()
    env.reset()
    for _ in range(15):
        env.step(RUN)
    env.game.ram[ram.POWER_UP] = 2
    x_speed, y_speed, _, *flags = env.step(RUN_AND_JUMP)[0]["state"]
    assert (x_speed, y_speed) == (1, 1)
    assert flags == [1, 0, 1, 1, 0, 0, 1, 1]
