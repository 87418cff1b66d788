"""The process's memory."""

import ctypes
import functools
import platform
from pathlib import Path

import psutil

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LARGEST_HEAP_BLOCK = 32 << 20  # bytes, and the most that glibc allows
MOST_KEPT = 512 << 20
CGROUPS, CGROUPS_OF_PROCESS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
LIMIT_FILES = ("memory.max", "memory.limit_in_bytes")  # in versions 2 and 1


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each update's tensors back to the system, only to fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT)


def check_fits(n_bytes: float, held: float, what: str, fix: str) -> None:
    """Refuse what this machine cannot hold even with nothing else running.

    :param held: the part of ``n_bytes`` that the process has already
    """
    room = memory_limit() - psutil.Process().memory_info().rss + held
    if n_bytes > room:
        raise ValueError(f"{what} needs {n_bytes / 1e9:,.1f} GB, but there is room for {room / 1e9:,.1f}. {fix}")


def memory_limit() -> int:
    """The bytes of the machine, or of the container or the cluster job that this process is in."""
    limits = [psutil.virtual_memory().total]
    for line in CGROUPS_OF_PROCESS.read_text().splitlines() if CGROUPS_OF_PROCESS.exists() else []:
        _, controller, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            for file in (CGROUPS / controller / folder.relative_to("/") / name for name in LIMIT_FILES):
                if file.exists() and (limit := file.read_text().strip()).isdecimal():
                    limits.append(int(limit))
    return min(limits)
