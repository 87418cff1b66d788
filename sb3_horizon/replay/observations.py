"""Treating a batch of observations alike, whether it is one array or a dict of them."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Observations = np.ndarray | dict[str, np.ndarray]
CHUNK_ROWS = 512


def map_parts(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to arrays, tensors or spaces, or key by key to dicts of them."""
    if isinstance(first, dict):
        return {key: function(part, *(other[key] for other in others)) for key, part in first.items()}
    return function(first, *others)


def count_rows(observations: Any) -> int:
    return (next(iter(observations.values())) if isinstance(observations, dict) else observations).shape[0]


def checksums(observations: Observations) -> np.ndarray:
    """One for each row."""
    sums = np.zeros(count_rows(observations), np.uint32)
    for part in observations.values() if isinstance(observations, dict) else [observations]:
        sums[:] = [zlib.crc32(row.tobytes(), before) for row, before in zip(part, sums.tolist(), strict=True)]
    return sums


def chunks(observations: Any) -> Iterator[Any]:
    """Split a batch of any length into ones that a convolutional network can take at once."""
    for start in range(0, count_rows(observations), CHUNK_ROWS):
        yield get_rows(observations, slice(start, start + CHUNK_ROWS))


def get_rows(observations: Any, rows: Any) -> Any:
    return map_parts(lambda part: part[rows], observations)


def set_rows(observations: Observations, rows: Any, values: Any) -> None:
    map_parts(lambda part, value: part.__setitem__(rows, value), observations, values)
