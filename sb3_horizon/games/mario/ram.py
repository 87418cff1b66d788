"""Where Super Mario Bros keeps things in RAM. A position is a page of 256 pixels and an offset into it.

The table of sprites is of no use: nes-py's frames drift against the game's, and come to end while it is blank.
"""

from typing import Any

from numba.extending import register_jitable

# The game
MODE, TASK = 0x770, 0x772
WORLD, LEVEL, AREA = 0x75F, 0x75C, 0x760  # each from 0. AREA also counts the walk to a pipe before some stages.
SPARE_LIVES = 0x75A
SCORE, COINS, CLOCK = slice(0x7DD, 0x7E3), slice(0x7ED, 0x7EF), slice(0x7F8, 0x7FB)  # decimal digits
SCREEN_TIMER = 0x7A0  # holds the card that shows before a stage
CAMERA_PAGE, CAMERA_X = 0x71A, 0x71C
IN_CLOUDS = 0x743  # a bonus area, which Mario leaves by falling
SWIMMING = 0x704
SCENERY = 0x74E  # water, ground, underground or castle
RIGHT_TURNS = 0x6D9  # those taken so far in a looping castle
BUTTONS = 0x0D  # A and B in the last frame, in the top two bits

# Mario
ROUTINE = 0x0E
X_PAGE, X, Y_PAGE, Y = 0x6D, 0x86, 0xB5, 0xCE  # the screen is y page 1. Y is the top of a big Mario's head.
X_SPEED, Y_SPEED = 0x57, 0x9F  # signed
AIRBORNE = 0x1D
POWER_UP, IS_SMALL, CROUCHING = 0x756, 0x754, 0x714
STAR_TIMER, INJURY_TIMER = 0x79F, 0x79E

# Enemies, power-ups and other objects: the first of N_OBJECTS consecutive bytes
N_OBJECTS = 6
OBJECT_ACTIVE, OBJECT_KIND, OBJECT_STATE, OBJECT_DIRECTION = 0x0F, 0x16, 0x1E, 0x46
OBJECT_X_PAGE, OBJECT_X, OBJECT_Y_PAGE, OBJECT_Y = 0x6E, 0x87, 0xB6, 0xCF
FIRE_BAR_ANGLE = 0xA0  # clockwise from straight up, in 32nds of a turn
OBJECT_BOXES = 0x4B0  # four bytes each: left, top, right and bottom on the screen

# Hammers share their slots with coins that jump from blocks
N_MISSILES = 9
MISSILE_STATE, MISSILE_X_PAGE, MISSILE_X, MISSILE_Y_PAGE, MISSILE_Y = 0x2A, 0x7A, 0x93, 0xC2, 0xDB

TILES = 0x500  # two pages of 13 rows and 16 columns, used in turn

# Values of MODE
PLAYING, CASTLE_WON = 1, 2
# The value of TASK once an area has loaded. Until then, RAM is half cleared.
LOADED = 3
# Values of ROUTINE. Those below IN_CONTROL are cut-scenes.
FLAGPOLE, STAGE_END, LOSE_LIFE, IN_CONTROL, DYING = 4, 5, 6, 8, 11


@register_jitable
def screen_y(memory: Any) -> int:
    """The pixels from the top of the screen down to a big Mario's head, which are negative above it."""
    page = memory[Y_PAGE] - 256 * (memory[Y_PAGE] >= 128)
    return 256 * (page - 1) + memory[Y]
