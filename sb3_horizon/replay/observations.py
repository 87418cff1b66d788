"""Treating a batch of observations alike, whether it is one array or a dict of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

Observations = np.ndarray | dict[str, np.ndarray]


def map_parts(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to arrays, tensors or spaces, or key by key to dicts of them."""
    if isinstance(first, dict):
        return {key: function(part, *(other[key] for other in others)) for key, part in first.items()}
    return function(first, *others)


def get_rows(observations: Any, rows: Any) -> Any:
    return map_parts(lambda part: part[rows], observations)


def set_rows(observations: Observations, rows: Any, values: Any) -> None:
    map_parts(lambda part, value: part.__setitem__(rows, value), observations, values)
