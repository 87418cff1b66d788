"""Super Mario Bros as Gymnasium environments: one set of rules, and three ways to observe it."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3_horizon.checks import check_ranges, check_render_mode
from sb3_horizon.games.mario import pixels, ram, tiles
from sb3_horizon.games.mario.emulator import find_rom
from sb3_horizon.games.mario.game import DOWN, LEFT, POWER_UPS, RIGHT, UP, A, B, Game
from sb3_horizon.games.mario.stages import Stages, check_stage, choose_stages

if TYPE_CHECKING:
    from sb3_horizon.games.window import Window

# The paper's 12 actions. The smaller sets are the first few of them.
BUTTONS = (0, RIGHT, RIGHT | A, RIGHT | B, RIGHT | A | B, A, LEFT, LEFT | A, LEFT | B, LEFT | A | B, DOWN, UP)
ACTION_SETS = {"complex": 12, "simple": 7, "right": 5}
DEATH_PENALTY = REWARD_LIMIT = 15
FRAMES_PER_SECOND = 60
CELL_SIZE = 32  # pixels
RANGES = {
    "frame_skip": (1, math.inf),
    "noop_max": (0, 600),
    "sticky": (0, 1),
    "patience": (1, math.inf),
    "flag_reward": (0, math.inf),
}


class MarioEnv(gym.Env[Any, Any], ABC):
    """A step's reward is the pixels moved to the right, less the clock's ticks and 15 for a death, clipped to ±15.

    :param stages: a stage such as ``"1-1"``, a list or ``"all"`` to draw one for each episode, or ``"game"`` for the
        whole game with three lives
    :param held_out: stages that are never drawn
    :param play_held_out: whether to draw from those alone instead
    :param actions: ``"complex"`` (12), ``"simple"`` (7) or ``"right"`` (5)
    :param frame_skip: the frames that an action is held for
    :param noop_max: each episode starts after a random number of idle frames, up to this
    :param sticky: the chance, in each frame, that the last frame's buttons stay held
    :param patience: the steps without a new farthest position that truncate an episode, or None
    :param render_mode: ``"human"`` or ``"rgb_array"``, both of which show the real screen
    :param flag_reward: added for clearing a stage, after the clipping
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 15}  # noqa: RUF012
    game: Game  # the one under way
    _episode_attributes: ClassVar[tuple[str, ...]] = ("_stage", "_held", "_farthest", "_stalled_steps")

    def __init__(
        self,
        stages: Stages = "1-1",
        held_out: Stages | None = None,
        play_held_out: bool = False,
        actions: str = "complex",
        frame_skip: int = 4,
        noop_max: int = 0,
        sticky: float = 0.0,
        patience: int | None = 150,
        render_mode: str | None = None,
        flag_reward: float = 0.0,
    ) -> None:
        check_render_mode(render_mode)
        if actions not in ACTION_SETS:
            raise ValueError(f"actions must be one of {tuple(ACTION_SETS)}, not {actions!r}")
        self.stages = choose_stages(stages, held_out, play_held_out)
        self.frame_skip, self.noop_max, self.sticky, self.patience = frame_skip, noop_max, sticky, patience
        self.flag_reward = flag_reward
        check_ranges(self, RANGES, optional={"patience"}, counts={"frame_skip", "noop_max", "patience"})
        self.observation_space, self.action_space = self._make_space(), spaces.Discrete(ACTION_SETS[actions])
        self.metadata = {**self.metadata, "render_fps": max(FRAMES_PER_SECOND // self.frame_skip, 1)}
        self.render_mode = render_mode
        self._rom = find_rom()
        self._games: dict[str, Game] = {}  # one for each stage so far
        self._window: Window | None = None
        self._needs_reset = True

    @abstractmethod
    def _make_space(self) -> spaces.Space: ...

    @abstractmethod
    def _observe(self, info: dict[str, Any], is_new_scene: bool) -> Any:
        """A new array or dict of them, which shares nothing with the emulator."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """``options={"stage": "4-1"}`` plays that stage, listed or not."""
        super().reset(seed=seed)
        drawn = self.stages[self.np_random.integers(len(self.stages))]
        self._open(check_stage(options["stage"]) if options and "stage" in options else drawn)
        self.game.restart()
        for _ in range(self.np_random.integers(self.noop_max, endpoint=True)):
            if not self.game.is_dying:
                self.game.advance(0)
        self._held, self._farthest, self._stalled_steps = 0, self.game.x, 0
        self._needs_reset = False
        info = self.game.describe() | {"flag_get": False}
        return self._show_and_observe(info, is_new_scene=True), info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._needs_reset:
            raise gym.error.ResetNeeded("No episode is under way: call reset().")
        if not 0 <= action < self.action_space.n or action != int(action):  # type: ignore[attr-defined]
            raise ValueError(f"{action!r} is not in {self.action_space}")
        game = self.game
        moved, ticks = self._hold(BUTTONS[int(action)])
        died, cleared, terminated = game.is_dying, game.has_cleared_stage, game.is_over
        clipped = min(max(moved - ticks - DEATH_PENALTY * died, -REWARD_LIMIT), REWARD_LIMIT)
        reward = clipped + self.flag_reward * cleared

        is_new_scene = not terminated and (died or not game.is_playable)
        if is_new_scene:
            game.skip_to_play()
        if game.x > self._farthest or is_new_scene:
            self._farthest, self._stalled_steps = game.x, 0
        else:
            self._stalled_steps += 1
        truncated = not terminated and self.patience is not None and self._stalled_steps >= self.patience

        self._needs_reset = terminated
        info = game.describe() | {"flag_get": cleared}
        if terminated or truncated:
            info["is_success"] = cleared
        return self._show_and_observe(info, is_new_scene), float(reward), terminated, truncated, info

    def save_state(self) -> tuple[Any, ...]:
        """A snapshot for :class:`~sb3_horizon.ReturnThenExplore`. It lasts as long as the process."""
        return self.game.emulator.save(), {name: getattr(self, name) for name in self._episode_attributes}

    def load_state(self, snapshot: tuple[Any, ...]) -> tuple[Any, dict[str, Any]]:
        machine, attributes = snapshot
        vars(self).update(attributes)
        self._open(self._stage)
        self.game.emulator.load(machine)
        self._needs_reset = False
        info = self.game.describe() | {"flag_get": False}
        return self._observe_again(info), info

    def archive_cell(self, observation: Any, info: dict[str, Any]) -> tuple[Any, ...]:
        """Where Mario is, roughly. In a looping castle one place is several, by the right turns taken before it."""
        place = self.game.ram[ram.SCENERY], info["x_pos"] // CELL_SIZE, info["y_pos"] // CELL_SIZE
        return info["stage"], *place, self.game.ram[ram.RIGHT_TURNS]

    def render(self) -> Any:
        if self.render_mode is None or not self._games:
            return None
        screen = self.game.emulator.screen.copy()
        if self.render_mode == "rgb_array":
            return screen
        if self._window is None:
            from sb3_horizon.games.window import Window

            self._window = Window("Super Mario Bros", scale=2)
        return self._window.show(screen, self.metadata["render_fps"])

    def close(self) -> None:
        self._needs_reset = True
        vars(self).pop("game", None)
        self._games = {}  # an emulator is freed with the last reference to it
        if self._window is not None:
            self._window.close()

    def _open(self, stage: str) -> None:
        if stage not in self._games:
            self._games[stage] = Game(self._rom, stage)
        self._stage, self.game = stage, self._games[stage]

    def _observe_again(self, info: dict[str, Any]) -> Any:
        return self._observe(info, is_new_scene=False)

    def _hold(self, buttons: int) -> tuple[int, int]:
        """Run a step's frames, or as many as Mario stays in play for. Give the pixels moved and the clock's ticks."""
        moved = ticks = 0
        for _ in range(self.frame_skip):
            if not self.sticky or self.np_random.random() >= self.sticky:
                self._held = buttons
            frame_moved, frame_ticks = self.game.advance(self._held)
            moved, ticks = moved + frame_moved, ticks + frame_ticks
            if self.game.is_dying or not self.game.is_playable:
                break
        return moved, ticks

    def _show_and_observe(self, info: dict[str, Any], is_new_scene: bool) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._observe(info, is_new_scene)


class MarioPixelsEnv(MarioEnv):
    """The paper's input: the last four steps' screens, grey and 84 x 90, oldest first."""

    stack_size = 4
    _episode_attributes = (*MarioEnv._episode_attributes, "_frames")

    def _make_space(self) -> spaces.Space:
        return spaces.Box(0, 255, (self.stack_size, pixels.HEIGHT, pixels.WIDTH), np.uint8)

    def _observe(self, info: dict[str, Any], is_new_scene: bool) -> np.ndarray:
        frame = pixels.shrink(self.game.emulator.screen)
        self._frames: list[np.ndarray] = [frame] * self.stack_size if is_new_scene else [*self._frames[1:], frame]
        return self._observe_again(info)

    def _observe_again(self, info: dict[str, Any]) -> np.ndarray:
        return np.array(self._frames)


class MarioTilesEnv(MarioEnv):
    """A grid of what is around Mario, and a vector of his own state, both read from RAM."""

    def _make_space(self) -> spaces.Space:
        grid, state = spaces.Box(0, 255, tiles.GRID_SHAPE, np.uint8), spaces.Box(-1, 1, (tiles.N_STATE,), np.float32)
        return spaces.Dict(grid=grid, state=state)

    def _observe(self, info: dict[str, Any], is_new_scene: bool) -> dict[str, np.ndarray]:
        return {"grid": tiles.read_grid(np.asarray(self.game.ram)), "state": tiles.read_state(self.game.ram)}


class MarioFeaturesEnv(MarioEnv):
    """The paper's feature vector, which shows no enemy and no obstacle: numbers from ``info``, and the power-up."""

    scales: ClassVar[dict[str, int]] = {"x_pos": 4096, "y_pos": 256, "time": 400, "score": 10_000, "coins": 100}

    def _make_space(self) -> spaces.Space:
        return spaces.Box(-10, 1000, (len(self.scales) + len(POWER_UPS),), np.float32)

    def _observe(self, info: dict[str, Any], is_new_scene: bool) -> np.ndarray:
        numbers = [info[key] / scale for key, scale in self.scales.items()]
        return np.array(numbers + [info["status"] == status for status in POWER_UPS], np.float32)
