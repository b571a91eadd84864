"""Checks of the arguments that are not arrays."""

from collections.abc import Collection, Sequence
from operator import index
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = str | SupportsIndex | Sequence[Ints]

_MOST_AXES = 64  # NumPy's limit


def as_int(value: Any, name: str, minimum: int | None = None, maximum: int | None = None) -> int:
    """Return a Python int for an integer of any kind, within the given bounds."""
    try:
        number = index(None if isinstance(value, bool) else value)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if minimum is not None and number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    if maximum is not None and number > maximum:
        raise ValueError(f"{name} must be at most {maximum}, got {number}")
    return number


def as_flag(value: Any, name: str) -> bool:
    """Return a bool for True, False, 0 or 1. A string or None is a mistake, not a truth value."""
    if value is True or value is False:
        return value
    if isinstance(value, int | np.integer | np.bool_) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return `value` if it is one of the strings in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def is_high(precision: Any) -> bool:
    """Check ``precision``, and tell whether it allows algorithms that multiply less."""
    return as_choice(precision, "precision", ("highest", "high")) == "high"


def as_dtype(value: Any, name: str) -> np.dtype[Any]:
    """Return the dtype that `value` names."""
    try:
        dtype: np.dtype[Any] = np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{name} must be a dtype, such as np.float32, got {value!r}") from None
    return dtype


def freeze(value: Any, name: str, depth: int = 2) -> Any:
    """Make a window argument fit to be a cache key: None, a string, an int or tuples of them.

    Lists have no hash, and 2.0 would find the cache entry of 2 instead of being refused.
    """
    if type(value) is int or value is None or isinstance(value, str):
        return value
    if type(value) is tuple and depth and len(value) <= 3 and set(map(type, value)) == {int}:
        return value
    if isinstance(value, np.ndarray):
        _check_length(value.size, name)
        value = value.tolist()
    if depth and isinstance(value, Sequence):
        _check_length(len(value), name)
        return tuple([freeze(item, name, depth - 1) for item in value])
    return as_int(value, name)


def _check_length(length: int, name: str) -> None:
    if length > _MOST_AXES:
        raise ValueError(f"{name} has {length} entries, but takes at most one for each axis")


def per_axis(value: Any, name: str, rank: int, minimum: int) -> tuple[int, ...]:
    """Expand one int, or check one per spatial axis."""
    return tuple(as_int(item, name, minimum) for item in spread(freeze(value, name), name, rank))


def spread(value: Any, name: str, rank: int) -> tuple[Any, ...]:
    """Give a frozen argument one entry per spatial axis. As in torch, one entry serves all."""
    entries = value if isinstance(value, tuple) else (value,)
    if len(entries) == 1:
        return entries * rank
    if len(entries) != rank:
        raise ValueError(
            f"{name} must be one value, or one for each of the {rank} spatial axes, got {value!r}"
        )
    return entries
