"""A copy of replay's frames on a GPU, so that a batch crosses to it as indices alone."""

import numpy as np
import torch as th

from sb3_horizon.devices import free_memory, to_device

GROWTH = 1.5
MOST_OF_FREE_MEMORY = 0.5  # the rest is for activations, and for other runs


class FrameMirror:
    """The host's frames stay the master copy. Once they outgrow the device, ``frames`` is None for good."""

    def __init__(self, frames: np.ndarray, device: th.device) -> None:
        self.device = device
        self.frames: th.Tensor | None
        self._copy(frames)

    def write(self, frames: np.ndarray, changed: np.ndarray) -> None:
        if self.frames is None:
            return
        if len(frames) > len(self.frames):
            self._copy(frames)
        else:
            self.frames.index_copy_(0, self._indices(changed), to_device(frames[changed], self.device))

    def read(self, rows: np.ndarray) -> th.Tensor:
        assert self.frames is not None
        return self.frames.index_select(0, self._indices(rows.ravel()))

    def _copy(self, frames: np.ndarray) -> None:
        self.frames = None  # first, so that the device never holds two
        size, width = int(GROWTH * len(frames)), frames.shape[1]
        if size * width <= MOST_OF_FREE_MEMORY * free_memory(self.device):
            self.frames = th.empty(size, width, dtype=th.uint8, device=self.device)
            self.frames[: len(frames)] = th.from_numpy(frames)

    def _indices(self, rows: np.ndarray) -> th.Tensor:
        return to_device(rows.astype(np.int64), self.device)
