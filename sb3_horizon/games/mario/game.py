"""The game on one emulator: starting a stage, reading what happens, and skipping what cannot be played."""

from pathlib import Path
from typing import Any

from sb3_horizon.games.mario import ram
from sb3_horizon.games.mario.emulator import Emulator
from sb3_horizon.games.mario.stages import STAGES, WHOLE_GAME

A, B, START, UP, DOWN, LEFT, RIGHT = 1, 2, 8, 16, 32, 64, 128
WORLDS_WITH_A_PIPE_SCENE = (1, 2, 4, 7)  # before their second stage
POWER_UPS = ("small", "tall", "fireball")
MAX_PIXELS_PER_FRAME = 5  # a longer move is a jump to another place, such as through a pipe
MAX_SKIPPED_FRAMES = 10_000


class Game:
    """One stage with one life, or the whole game with three.

    :param rom: the ROM's file
    :param stage: a stage's name, or ``WHOLE_GAME``
    """

    def __init__(self, rom: Path, stage: str) -> None:
        self.emulator = Emulator(rom)
        self.ram = self.emulator.ram
        self.is_whole_game = stage == WHOLE_GAME
        self.first_stage = STAGES[0] if self.is_whole_game else stage
        world, level = map(int, self.first_stage.split("-"))
        area = level + (level > 1 and world in WORLDS_WITH_A_PIPE_SCENE)
        while self.ram[ram.MODE] != ram.PLAYING:
            for buttons in (0, START):
                self.ram[ram.WORLD], self.ram[ram.LEVEL], self.ram[ram.AREA] = world - 1, level - 1, area - 1
                self.emulator.advance(buttons)
        self.skip_to_play()
        self._start = self.emulator.save()

    def restart(self) -> None:
        self.emulator.load(self._start)
        self.emulator.advance(0)  # redraws the screen

    def advance(self, buttons: int) -> tuple[int, int]:
        """Run one frame, and give the pixels that Mario moved to the right and the ticks of the clock."""
        x, last_digit = self.x, self.ram[ram.CLOCK.stop - 1]
        self.emulator.advance(buttons)
        moved = self.x - x
        return moved if abs(moved) <= MAX_PIXELS_PER_FRAME else 0, int(self.ram[ram.CLOCK.stop - 1] != last_digit)

    def skip_to_play(self) -> None:
        """Run through any death, cut-scene or stage card, until Mario answers to the buttons again."""
        if self.is_dying:
            self.ram[ram.ROUTINE] = ram.LOSE_LIFE
        for _ in range(MAX_SKIPPED_FRAMES):
            if self.is_playable and not self.is_dying:
                return
            self.ram[ram.SCREEN_TIMER] = 0
            self.emulator.advance(0)
        raise RuntimeError(f"The game did not return to play in stage {self.stage}.")

    @property
    def is_playable(self) -> bool:
        is_running = self.ram[ram.MODE] == ram.PLAYING and self.ram[ram.TASK] == ram.LOADED
        return is_running and self.ram[ram.ROUTINE] >= ram.IN_CONTROL

    @property
    def is_dying(self) -> bool:
        has_fallen = 1 < self.ram[ram.Y_PAGE] < 128 and not self.ram[ram.IN_CLOUDS]
        return (has_fallen or self.ram[ram.ROUTINE] == ram.DYING) and self.is_playable

    @property
    def has_cleared_stage(self) -> bool:
        return self.ram[ram.ROUTINE] in (ram.FLAGPOLE, ram.STAGE_END) or self.ram[ram.MODE] == ram.CASTLE_WON

    @property
    def is_over(self) -> bool:
        if not self.is_whole_game:  # a warp pipe would lead to a stage that was not asked for
            return self.has_cleared_stage or self.is_dying or self.stage != self.first_stage
        return (self.has_cleared_stage and self.stage == STAGES[-1]) or (
            self.is_dying and not self.ram[ram.SPARE_LIVES]
        )

    @property
    def stage(self) -> str:
        return f"{self.ram[ram.WORLD] + 1}-{self.ram[ram.LEVEL] + 1}"

    @property
    def x(self) -> int:
        return 256 * self.ram[ram.X_PAGE] + self.ram[ram.X]

    def describe(self) -> dict[str, Any]:
        """A step's ``info``, but for its outcome. Heights count up from the bottom of the screen."""
        return {
            "stage": self.stage,
            "x_pos": self.x,
            "y_pos": 255 - ram.screen_y(self.ram),
            "time": self._number(ram.CLOCK),
            "lives": (self.ram[ram.SPARE_LIVES] + 1 if self.is_whole_game else 1) - self.is_dying,
            "coins": self._number(ram.COINS),
            "score": 10 * self._number(ram.SCORE),
            "status": POWER_UPS[min(self.ram[ram.POWER_UP], 2)],
        }

    def _number(self, digits: slice) -> int:
        number = 0
        for digit in self.ram[digits]:
            number = 10 * number + digit
        return number
