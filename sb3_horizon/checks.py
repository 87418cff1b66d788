"""Refusing bad arguments before any training."""

from collections.abc import Container, Mapping
from numbers import Real


def check_ranges(
    model: object, ranges: Mapping[str, tuple[float, float]], optional: Container[str] = (), counts: Container[str] = ()
) -> None:
    """Raise a ``ValueError`` that names the first bad argument.

    :param ranges: the lowest and the highest value of each argument
    :param optional: those that may be None
    :param counts: those that are whole numbers. One such as ``1e6`` becomes an integer.
    """
    for name, (low, high) in ranges.items():
        value = getattr(model, name)
        if value is None and name in optional:
            continue
        if not isinstance(value, Real) or not low <= float(value) <= high:
            raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}")
        if name in counts:
            if not float(value).is_integer():
                raise ValueError(f"{name} must be a whole number, not {value!r}")
            setattr(model, name, int(float(value)))


def check_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, "human", "rgb_array"):
        raise ValueError(f"render_mode must be 'human', 'rgb_array' or None, not {render_mode!r}")
