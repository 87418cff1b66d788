"""Refusing bad arguments before any training, and bad steps before they are learnt from."""

import math
from collections.abc import Container, Mapping
from numbers import Real
from typing import Any

import numpy as np


def check_ranges(
    model: object,
    ranges: Mapping[str, tuple[float, float]],
    optional: Container[str] = (),
    counts: Container[str] = (),
    automatic: Container[str] = (),
) -> None:
    """Raise a ``ValueError`` that names the first bad argument.

    :param ranges: the lowest and the highest value of each argument
    :param optional: those that may be None
    :param counts: those that are whole numbers. One such as ``1e6`` becomes an integer.
    :param automatic: those that may be ``"auto"``

    NumPy's numbers become Python's, which SB3 saves without pickling.
    """
    for name, (low, high) in ranges.items():
        value = getattr(model, name)
        if (value is None and name in optional) or (name in automatic and str(value) == "auto"):
            continue
        setattr(model, name, check_number(name, value, low, high, name in counts))


def check_number(name: str, value: Any, low: float, high: float, is_count: bool = False) -> Any:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}")
    if is_count and not float(value).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return int(float(value)) if is_count else value.item() if isinstance(value, np.generic) else value


def check_common_arguments(model: Any) -> None:
    """Those that all of SB3's algorithms take."""
    check_ranges(model, {"seed": (0, 2**32 - 1)}, optional={"seed"}, counts={"seed"})
    model._stats_window_size = check_number("stats_window_size", model._stats_window_size, 0, math.inf, is_count=True)
    if not callable(model.learning_rate):
        check_ranges(model, {"learning_rate": (0, math.inf)})


def check_budget(total_timesteps: Any) -> int:
    return math.ceil(check_number("total_timesteps", total_timesteps, 0, 2**62))


def check_finite(what: str, values: Any, step: int) -> None:
    """:param values: an array with a row for each environment, or a dict of them"""
    if isinstance(values, dict):
        for key, part in values.items():
            check_finite(f"{what} {key!r}", part, step)
    elif values.dtype.kind == "f" and not math.isfinite(np.vdot(values, values)):  # quick, but large values overflow
        is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        if not is_finite.all():
            env = is_finite.argmin()
            raise ValueError(
                f"Environment {env} gave {what} that is not finite at step {step:,}: {values[env]}. "
                "Training stopped before it learnt from that. Mend the environment, or clip what it returns."
            )


def check_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, "human", "rgb_array"):
        raise ValueError(f"render_mode must be 'human', 'rgb_array' or None, not {render_mode!r}")
