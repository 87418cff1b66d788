"""Compiling loops over NumPy arrays."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's ``njit``, with its result kept on the disk if there is a folder that this user can write to."""

    def decorate(function: Callable[..., Any]) -> Any:
        with suppress(RuntimeError):  # raised where there is none
            return njit(cache=True, **options)(function)
        return njit(**options)(function)

    return decorate
