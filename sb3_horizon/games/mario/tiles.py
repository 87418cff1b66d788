"""A compact view from RAM: a grid around Mario, and his own state."""

import numpy as np

from sb3_horizon.backends.jit import jit
from sb3_horizon.games.mario import ram

SOLID, PLATFORM, ENEMY, HAZARD, HEADING_RIGHT, ITEM, MARIO = range(7)
N_CHANNELS, N_ROWS, N_COLUMNS = GRID_SHAPE = (7, 13, 16)
MARIO_COLUMN = 5
TILE, BALL, STATUS_BAR, SCREEN_WIDTH, PAGE_COLUMNS = 16, 8, 32, 256, 16  # in pixels, but for the last
N_STATE = 11
TOP_X_SPEED, TOP_Y_SPEED = 48, 5
NOTHING = -1
GOOMBA, BOWSER, POWER_UP = 0x06, 0x2D, 0x2E
FIRE_BARS, LONG_FIRE_BAR, PAIRED_LIFTS = (0x1B, 0x1C, 0x1D, 0x1E, 0x1F), 0x1F, (0x2B, 0x2C)
FLATTENED, OUT_OF_ITS_BLOCK, DEFEATED, FACING_RIGHT = 4, 6, 0x20, 1
SECOND_HALF = IS_HAMMER = 0x80
LIFT_WIDTH, LIFT_SPACING = 48, 128


def _table(default: int, *groups: tuple[int, list[int]]) -> np.ndarray:
    """The channel of each value of a byte."""
    table = np.full(256, default)
    for channel, values in groups:
        table[values] = channel
    return table


TILE_CHANNELS = _table(
    SOLID,
    (NOTHING, [0x00, 0x5F, 0x60]),  # air, and the blocks that are hidden from a player too
    (ITEM, [0x24, 0x25, 0x26, 0xC2, 0xC3, 0xC5]),  # the flagpole, vines, coins and the axe
)
OBJECT_CHANNELS = _table(
    NOTHING,
    (ENEMY, [*range(0x07), 0x08, 0x09, 0x0E, 0x0F, 0x10, 0x11, 0x14, 0x33]),  # those that can be stomped on
    (HAZARD, [0x07, 0x0A, 0x0B, 0x0C, 0x0D, 0x12, 0x15, 0x2D]),  # fish, lava, plants, spinies, flames and Bowser
    (HAZARD, list(FIRE_BARS)),
    (PLATFORM, list(range(0x24, 0x2D))),
    (ITEM, [POWER_UP]),
)


@jit(nogil=True)
def read_grid(memory: np.ndarray) -> np.ndarray:
    """How much of each cell each kind of thing covers, from 0 to 255.

    Rows are those of the screen. Columns move with Mario pixel by pixel, so that the grid tells exact distances.
    """
    memory = memory.astype(np.int64)
    covered = np.zeros(GRID_SHAPE, np.int64)
    camera = 256 * memory[ram.CAMERA_PAGE] + memory[ram.CAMERA_X]
    mario_x = 256 * memory[ram.X_PAGE] + memory[ram.X] - camera

    def paint(channel: int, left: int, top: int, right: int, bottom: int) -> None:
        """Add a rectangle of the screen. What lies past its right edge stays unseen."""
        shift, right = MARIO_COLUMN * TILE - mario_x, min(right, SCREEN_WIDTH)
        _cover(covered[channel], left + shift, top - STATUS_BAR, right + shift, bottom - STATUS_BAR)

    paint(SOLID, -SCREEN_WIDTH, STATUS_BAR, 0, STATUS_BAR + N_ROWS * TILE)  # the screen never scrolls back
    for column in range(camera // TILE, (camera + SCREEN_WIDTH - 1) // TILE + 1):
        first = ram.TILES + column // PAGE_COLUMNS % 2 * N_ROWS * PAGE_COLUMNS + column % PAGE_COLUMNS
        left = column * TILE - camera
        for row in range(N_ROWS):
            channel, top = TILE_CHANNELS[memory[first + row * PAGE_COLUMNS]], STATUS_BAR + row * TILE
            if channel != NOTHING:
                paint(channel, max(left, 0), top, left + TILE, top + TILE)

    for i in range(ram.N_OBJECTS):
        channel, kind = _object_channel(memory, i), memory[ram.OBJECT_KIND + i]
        x = 256 * memory[ram.OBJECT_X_PAGE + i] + memory[ram.OBJECT_X + i] - camera
        if channel != NOTHING and kind in FIRE_BARS:  # a line of balls, which has no box
            angle = 2 * np.pi * memory[ram.FIRE_BAR_ANGLE + i] / 32
            for radius in range(0, BALL * (12 if kind == LONG_FIRE_BAR else 6), BALL):
                left, top = x + round(radius * np.sin(angle)), memory[ram.OBJECT_Y + i] - round(radius * np.cos(angle))
                paint(HAZARD, left, top, left + BALL, top + BALL)
        elif channel != NOTHING and -LIFT_WIDTH < x < SCREEN_WIDTH:
            left, top, right, bottom = memory[ram.OBJECT_BOXES + 4 * i : ram.OBJECT_BOXES + 4 * i + 4]
            paint(channel, left, top, right, bottom)
            if kind in PAIRED_LIFTS:
                paint(channel, left, (top + LIFT_SPACING) % 256, right, (bottom + LIFT_SPACING) % 256)
            if channel != PLATFORM and memory[ram.OBJECT_DIRECTION + i] == FACING_RIGHT:
                paint(HEADING_RIGHT, left, top, right, bottom)

    for i in range(ram.N_MISSILES):
        if memory[ram.MISSILE_STATE + i] & IS_HAMMER and memory[ram.MISSILE_Y_PAGE + i] == 1:
            left = 256 * memory[ram.MISSILE_X_PAGE + i] + memory[ram.MISSILE_X + i] - camera
            paint(HAZARD, left, memory[ram.MISSILE_Y + i], left + TILE, memory[ram.MISSILE_Y + i] + TILE)

    feet = ram.screen_y(memory) + 2 * TILE
    height = TILE if memory[ram.IS_SMALL] or memory[ram.CROUCHING] else 2 * TILE
    paint(MARIO, mario_x, feet - height, mario_x + TILE, feet)
    return np.minimum(covered, 255).astype(np.uint8)


@jit()
def _object_channel(memory: np.ndarray, i: int) -> int:
    kind, state = memory[ram.OBJECT_KIND + i], memory[ram.OBJECT_STATE + i]
    is_harmless = state & DEFEATED or (kind == GOOMBA and state == FLATTENED)
    active, channel = memory[ram.OBJECT_ACTIVE + i], OBJECT_CHANNELS[kind]
    if not active or (active & SECOND_HALF and kind != BOWSER):  # a long fire bar's second slot keeps a stale kind
        return NOTHING
    if kind == POWER_UP and state < OUT_OF_ITS_BLOCK:  # its box is still the last one's
        return NOTHING
    if channel == PLATFORM:  # a lift's state names its partner, and a paired one wraps around the screen
        return channel if kind in PAIRED_LIFTS or memory[ram.OBJECT_Y_PAGE + i] == 1 else NOTHING
    return NOTHING if is_harmless or memory[ram.OBJECT_Y_PAGE + i] != 1 else channel


@jit()
def _cover(cells: np.ndarray, left: int, top: int, right: int, bottom: int) -> None:
    """Add to each cell the pixels of it that a rectangle covers."""
    if left < right and top < bottom:
        for row in range(max(top // TILE, 0), min((bottom - 1) // TILE + 1, N_ROWS)):
            height = min(bottom, (row + 1) * TILE) - max(top, row * TILE)
            for column in range(max(left // TILE, 0), min((right - 1) // TILE + 1, N_COLUMNS)):
                cells[row, column] += height * (min(right, (column + 1) * TILE) - max(left, column * TILE))


def read_state(memory: memoryview) -> np.ndarray:
    """What the grid cannot show, each from -1 to 1. A new jump needs A to have been let go."""
    signed = memory.cast("b")
    height = 1 - ram.screen_y(memory) / 256
    state = [
        signed[ram.X_SPEED] / TOP_X_SPEED,
        -signed[ram.Y_SPEED] / TOP_Y_SPEED,
        height - 0.5,
        memory[ram.AIRBORNE] > 0,
        memory[ram.SWIMMING] > 0,
        memory[ram.POWER_UP] >= 1,
        memory[ram.POWER_UP] >= 2,
        memory[ram.STAR_TIMER] > 0,
        memory[ram.INJURY_TIMER] > 0,
        memory[ram.BUTTONS] >> 7,
        memory[ram.BUTTONS] >> 6 & 1,
    ]
    return np.array(state, np.float32).clip(-1, 1)
