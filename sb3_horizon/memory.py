"""The process's memory."""

import ctypes
import functools
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LARGEST_HEAP_BLOCK = 32 << 20  # bytes, and the most that glibc allows
MOST_KEPT = 512 << 20


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each update's tensors back to the system, only to fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT)
