"""Unpickling that follows moved names, and that never builds code from another Python's bytecode.

cloudpickle stores a lambda, and any function or class from ``__main__``, as bytecode. Running that on another version
of Python can end the process, with no exception to catch.
"""

import io
import pickle
import pickletools
import sys
from collections.abc import Sequence
from typing import IO, Any, NoReturn

import cloudpickle

from sb3_horizon.saving.migrations import migrate_name

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"  # bytecode is stable within such a version


class ForeignCodeError(Exception):
    """Something was pickled as code by another Python."""


class Unpickler(pickle.Unpickler):
    """Follows moved names. ``torch.load`` takes it from this module."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(*migrate_name(module, name))


class _SharingUnpickler(Unpickler):
    """:param shared: the objects that :func:`dumps` was told not to copy"""

    def __init__(self, file: IO[bytes], shared: Sequence[object]) -> None:
        super().__init__(file)
        self.shared = shared

    def persistent_load(self, index: int) -> object:
        return self.shared[index]


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise ForeignCodeError


class _ForeignFunction:
    """Stands in for one. It can be neither called nor pickled, which is how :func:`holds_foreign_code` finds it."""

    def __init__(self, *_: Any) -> None:
        pass

    __call__ = __reduce__ = _refuse


class _ForeignUnpickler(_SharingUnpickler):
    """Replaces the functions with which cloudpickle rebuilds code. A class that this program defines too is used."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._defined_here: set[type] = set()

    def find_class(self, module: str, name: str) -> Any:
        real = super().find_class(module, name)
        if "cloudpickle" not in module:
            return real
        return {
            "_builtin_type": lambda kind: _ForeignFunction if kind == "CodeType" else real(kind),
            "_make_function": _ForeignFunction,
            "_function_setstate": lambda *_: None,
            "_make_skeleton_class": lambda *args: self._find_defined(*args) or real(*args[:4], None, None),
            "_class_setstate": lambda owner, state: owner in self._defined_here or real(owner, state),
        }.get(name, real)

    def _find_defined(self, _: type, name: str, bases: tuple[type, ...], space: dict[str, Any], *__: Any) -> Any:
        found = getattr(sys.modules.get(space.get("__module__", "__main__")), name, None)
        if not isinstance(found, type) or found.__bases__ != bases:
            return None
        self._defined_here.add(found)
        return found


class _Pickler(cloudpickle.Pickler):
    """Names what ``__main__`` defines. A copy of an enum, say, would not equal the program's own."""

    def __init__(self, file: IO[bytes], shared: Sequence[object]) -> None:
        super().__init__(file)
        self._indices = {id(each): index for index, each in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self._indices.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        is_named = callable(value) and vars(sys.modules["__main__"]).get(getattr(value, "__qualname__", "")) is value
        return NotImplemented if is_named else super().reducer_override(value)


def dumps(value: Any, shared: Sequence[object] = ()) -> bytes:
    """:param shared: objects to refer to, and not to copy"""
    _Pickler(file := io.BytesIO(), shared).dump(value)
    return file.getvalue()


def loads(pickled: bytes, python: str | None, shared: Sequence[object] = ()) -> Any:
    """Unpickle what that version of Python wrote. Ask :func:`holds_foreign_code` before using the result."""
    if python == PYTHON:
        return _SharingUnpickler(io.BytesIO(pickled), shared).load()
    # Some objects, such as Numba's functions, hold a pickle of their own, which they would open by themselves.
    if any(isinstance(part, bytes) and b"CodeType" in part for _, part, _ in pickletools.genops(pickled)):
        raise ForeignCodeError
    return _ForeignUnpickler(io.BytesIO(pickled), shared).load()


def holds_foreign_code(value: Any, python: str | None, shared: Sequence[object] = ()) -> bool:
    """Whether what :func:`loads` gave, or a part of that, lacks a function."""
    try:
        if python != PYTHON:
            dumps(value, shared)
    except ForeignCodeError:
        return True
    return False
