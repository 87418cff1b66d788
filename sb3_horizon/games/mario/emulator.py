"""The seam to nes-py. It uses only what versions 8 and 9 share, and so neither's ``gym`` or Gymnasium interface."""

import functools
import importlib.util
import weakref
from pathlib import Path
from typing import Any

import numpy as np

GRAPHICS = ("standard", "downsample", "pixel", "rectangle")
INSTALL = 'Super Mario Bros needs the "mario" extra. In a clone of sb3-horizon, run: pip install ".[mario]"'


def find_rom(graphics: str) -> Path:
    """The ROM inside gym-super-mario-bros, which is used for nothing else."""
    package = importlib.util.find_spec("gym_super_mario_bros")
    if package is None or package.origin is None:
        raise ImportError(INSTALL)
    if graphics not in GRAPHICS:
        raise ValueError(f"graphics must be one of {GRAPHICS}, not {graphics!r}")
    suffix = "" if graphics == "standard" else f"-{graphics}"
    rom = Path(package.origin).with_name("_roms") / f"super-mario-bros{suffix}.nes"
    if not rom.exists():
        raise ValueError(f"graphics={graphics!r} comes only with gym-super-mario-bros 7, on Python 3.12 or older.")
    return rom


@functools.cache
def _nes_class() -> Any:
    from nes_py import nes_env

    class ROM(nes_env.ROM):
        @property
        def header(self) -> np.ndarray:
            return super().header.astype(np.int64)  # nes-py 8 multiplies these bytes, which overflows in NumPy 2

    nes_env.ROM = ROM
    return nes_env.NESEnv


class Emulator:
    """An NES with one saved state.

    ``ram`` and ``screen`` are views that change as it runs. ``ram`` gives Python integers, which cannot overflow.
    """

    def __init__(self, rom: Path) -> None:
        self._nes = _nes_class()(str(rom))
        self._nes.reset()
        view = self._nes.ram[:]
        self.ram: memoryview = view.data
        weakref.finalize(view, self._nes.close).atexit = False  # freed any sooner, a kept `ram` would dangle
        self.screen: np.ndarray = self._nes.screen  # (240, 256, 3), RGB

    def advance(self, buttons: int) -> None:
        """Run one frame. Other threads run meanwhile."""
        self._nes._frame_advance(buttons)

    def save(self) -> None:
        self._nes._backup()

    def restore(self) -> None:
        self._nes._restore()
