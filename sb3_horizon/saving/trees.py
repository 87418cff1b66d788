"""Nested plain data in a zip file, as JSON beside NumPy's ``.npy`` files. Reading it unpickles nothing.

Arrays pass through in chunks, so neither way holds a second copy.
"""

import json
import math
from collections.abc import Iterable
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from stable_baselines3.common.save_util import recursive_getattr, recursive_setattr

PLAIN = (type(None), bool, int, float, str)
CHUNK_BYTES = 1 << 24


def get_attributes(owner: object, names: Iterable[str]) -> dict[str, Any]:
    """Those of the attributes that are set. A name may have dots."""
    return {name: value for name in names if (value := recursive_getattr(owner, name, ...)) is not ...}


def set_attributes(owner: object, values: dict[str, Any]) -> None:
    for name, value in values.items():
        recursive_setattr(owner, name, value)


def is_plain(tree: Any) -> bool:
    """Whether :func:`read_tree` would give it back with all its types."""
    if type(tree) in (list, tuple, dict):
        return all(map(is_plain, tree.items() if isinstance(tree, dict) else tree))
    if type(tree) is np.ndarray or isinstance(tree, np.generic):
        return tree.dtype.kind in "biufU"
    return type(tree) in (*PLAIN, np.random.Generator)


def write_tree(archive: ZipFile, name: str, tree: Any) -> None:
    """Write dicts, lists and tuples of numbers, text, arrays and NumPy's generators."""

    def encode(node: Any) -> Any:
        if type(node) in PLAIN:
            return node
        if isinstance(node, np.ndarray):
            member = f"{name}/{len(archive.filelist)}.npy"
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(node, order="C"), (1, 0), allow_pickle=False)
            return {"array": member}
        if isinstance(node, np.generic):
            return {"scalar": [node.dtype.str, node.item()]}
        if isinstance(node, np.random.Generator):
            return {"generator": encode(node.bit_generator.state)}
        if isinstance(node, dict):
            return {"dict": [[encode(key), encode(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            items = [encode(item) for item in node]
            return items if isinstance(node, list) else {"tuple": items}
        raise TypeError(f"A checkpoint holds numbers, text, arrays and generators, but no {type(node).__name__}.")

    archive.writestr(f"{name}.json", json.dumps(encode(tree)))


def read_tree(archive: ZipFile, name: str) -> Any:
    """What :func:`write_tree` wrote, or None."""

    def decode(node: dict[str, Any]) -> Any:
        match node.popitem():
            case "array", member:
                with archive.open(member) as file:
                    try:
                        return _read_array(file)
                    finally:  # zipfile checks a member at its end, which a damaged header may keep it from reaching
                        while file.read(CHUNK_BYTES):
                            pass
            case "scalar", [dtype, value]:
                return np.dtype(dtype).type(value)
            case "generator", state:
                generator = np.random.Generator(getattr(np.random, state["bit_generator"])())
                generator.bit_generator.state = state
                return generator
            case "dict", pairs:
                return dict(pairs)
            case _, items:
                return tuple(items)

    member = f"{name}.json"
    return json.loads(archive.read(member), object_hook=decode) if member in archive.namelist() else None


def _read_array(file: IO[bytes]) -> np.ndarray:
    """As ``np.load``, whose large arrays cannot grow in place: replay's frames would be copied at their next growth."""
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    array = np.empty(0, dtype)
    array.resize(math.prod(shape), refcheck=False)
    contents = array.view(np.uint8)  # which refuses an array of objects
    for start in range(0, len(contents), CHUNK_BYTES):
        contents[start : start + CHUNK_BYTES] = np.frombuffer(file.read(CHUNK_BYTES), np.uint8)
    return array.reshape(shape)
