"""Storage for arrays that repeat parts of one another."""

import math
from typing import Any

import numpy as np
import torch as th
from numpy.typing import DTypeLike

from sb3_horizon.backends.jit import jit
from sb3_horizon.replay.mirror import FrameMirror

EMPTY = -1
# An array is cut into frames along its first axis only where a frame is large enough to repay its bookkeeping,
# and where there are few enough to compare each with each.
MIN_FRAME_BYTES = 256
MAX_FRAMES = 32
GROWTH = 1 / 64
MIN_GROWTH_BYTES = 16_384


class FrameStore:
    """A table of equally shaped arrays, in which an entry shares equal frames with the entry that it follows.

    Consecutive frame stacks overlap in all frames but one, and a step's observation is the last step's next one.
    Sharing is found by comparing bytes, so every array comes back exactly. Memory is taken as frames arrive.

    :param n_entries: the size of the table
    :param shape: the shape of an entry
    :param dtype: the type that entries are stored as
    """

    def __init__(self, n_entries: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        n_bytes = math.prod(shape) * self.dtype.itemsize
        is_stack = len(shape) > 1 and shape[0] <= MAX_FRAMES and n_bytes >= shape[0] * MIN_FRAME_BYTES
        n_frames = shape[0] if is_stack else 1
        self.table = np.full((n_entries, n_frames), EMPTY, np.int32)  # rows of `frames`
        self.frames = np.empty((0, n_bytes // n_frames), np.uint8)
        self.users = np.empty(0, np.int32)  # how often the table names each frame
        self.free = np.empty(0, np.int32)  # a stack of the unused frames
        self.n_free = 0
        self.mirror: FrameMirror | None = None

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + self.frames.nbytes + self.users.nbytes + self.free.nbytes

    def reserve(self, n_entries: int) -> None:
        """Make room for writing that many."""
        if self.n_free < n_entries * self.table.shape[1]:
            self._grow(n_entries * self.table.shape[1])

    def write(self, entries: np.ndarray, values: np.ndarray, follows: np.ndarray) -> None:
        """Set entries to copies of values, sharing what is equal with the entries in ``follows`` (or ``EMPTY``)."""
        shape = (len(entries), self.table.shape[1], self.frames.shape[1])
        frames = np.ndarray(shape, np.uint8, np.ascontiguousarray(values, self.dtype))
        self.reserve(len(entries))
        n_free = _clear(self.table, self.users, self.free, self.n_free, entries)
        self.n_free = _write(self.table, self.frames, self.users, self.free, n_free, entries, frames, follows)
        if self.mirror is not None:
            self.mirror.write(self.frames, changed=self.free[self.n_free : n_free])

    def mirror_to(self, device: th.device | None) -> None:
        """Keep a copy of the frames there, if they are large enough to cost more to send than their indices."""
        if device is None or self.frames.shape[1] < MIN_FRAME_BYTES:
            self.mirror = None
        elif self.mirror is None or self.mirror.device != device:
            self.mirror = FrameMirror(self.frames, device)

    def clear(self, entries: np.ndarray) -> None:
        self.n_free = _clear(self.table, self.users, self.free, self.n_free, entries)

    def read(self, entries: np.ndarray) -> Any:
        """An array, or a tensor on the device that mirrors the frames."""
        rows, shape = self.table.take(entries, axis=0), (len(entries), *self.shape)
        if self.mirror is None or self.mirror.frames is None:
            return np.ndarray(shape, self.dtype, self.frames.take(rows, axis=0))
        return self.mirror.read(rows).view(getattr(th, self.dtype.name)).view(shape)

    def _grow(self, at_least: int) -> None:
        size, width = self.frames.shape
        extra = max(at_least, int(size * GROWTH), MIN_GROWTH_BYTES // max(width, 1))
        # Resizing in place lets the allocator move pages rather than hold two copies. No view of `frames` is kept.
        owner = self.frames.base if isinstance(self.frames.base, np.ndarray) else self.frames  # loading gives a view
        self.frames = np.require(owner, requirements=["OWNDATA"])
        self.frames.resize((size + extra, width), refcheck=False)
        self.users, self.free = np.pad(self.users, (0, extra)), np.pad(self.free, (0, extra))
        self.free[self.n_free : self.n_free + extra] = np.arange(size, size + extra)[::-1]
        self.n_free += extra


@jit()
def _clear(table: np.ndarray, users: np.ndarray, free: np.ndarray, n_free: int, entries: np.ndarray) -> int:
    for entry in entries:
        for i, frame in enumerate(table[entry]):
            if frame != EMPTY:
                table[entry, i] = EMPTY
                users[frame] -= 1
                if users[frame] == 0:
                    free[n_free] = frame
                    n_free += 1
    return n_free


@jit()
def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    # Whole blocks compile to vector instructions, and unequal frames still stop early.
    for start in range(0, len(first), MIN_FRAME_BYTES):
        a, b = first[start : start + MIN_FRAME_BYTES], second[start : start + MIN_FRAME_BYTES]
        different = False
        for i in range(len(a)):
            different |= a[i] != b[i]
        if different:
            return False
    return True


@jit()
def _write(
    table: np.ndarray,
    frames: np.ndarray,
    users: np.ndarray,
    free: np.ndarray,
    n_free: int,
    entries: np.ndarray,
    values: np.ndarray,
    follows: np.ndarray,
) -> int:
    for i, entry in enumerate(entries):
        for j in range(table.shape[1]):
            value, frame = values[i, j], EMPTY
            if follows[i] != EMPTY:
                for candidate in table[follows[i]]:
                    if candidate != EMPTY and _equal(frames[candidate], value):
                        frame = candidate
                        break
            if frame == EMPTY and j > 0 and _equal(frames[table[entry, j - 1]], value):  # padding after a reset
                frame = table[entry, j - 1]
            if frame == EMPTY:
                n_free -= 1
                frame = free[n_free]
                copy = frames[frame]
                for k in range(len(value)):
                    copy[k] = value[k]
            table[entry, j] = frame
            users[frame] += 1
    return n_free
