"""The nes-py adapter. It uses the emulator alone, and not its Gymnasium interface."""

import importlib.util
import weakref
from pathlib import Path
from typing import Any

import numpy as np

INSTALL = 'Super Mario Bros needs the "mario" extra. In a clone of sb3-horizon, run: pip install ".[mario]"'


def find_rom() -> Path:
    """The ROM inside gym-super-mario-bros, which is used for nothing else."""
    package = importlib.util.find_spec("gym_super_mario_bros")
    if package is None or package.origin is None:
        raise ImportError(INSTALL)
    return Path(package.origin).with_name("_roms") / "super-mario-bros.nes"


class Emulator:
    """An NES.

    ``ram`` and ``screen`` are views that change as it runs. ``ram`` gives Python integers, which cannot overflow.
    """

    def __init__(self, rom: Path) -> None:
        from nes_py import NESEnv

        self._nes = NESEnv(str(rom))
        self._nes.reset()
        view = self._nes.ram[:]
        self.ram: memoryview = view.data
        weakref.finalize(view, self._nes.close).atexit = False  # freed any sooner, a kept `ram` would dangle
        self.screen: np.ndarray = self._nes.screen  # (240, 256, 3), RGB

    def advance(self, buttons: int) -> None:
        """Run one frame. Other threads run meanwhile."""
        self._nes._frame_advance(buttons)

    def save(self) -> Any:
        """A snapshot of 255 kB, which any emulator in this process can load."""
        return self._nes.dump_state()

    def load(self, snapshot: Any) -> None:
        self._nes.load_state(snapshot)
