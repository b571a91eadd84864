"""The value of what lies outside the image, as a table for the kernel."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array, DType, as_storage, is_float
from fastconv._layout import Layout, channels_hint

_CACHED_CHANNELS = 4096


def fill_table(fill: Any, layout: Layout, dtype: DType, carrier: DType, wanted: bool) -> Array:
    """Return each channel's fill and, below it, its value at an undefined point.

    If the table is not `wanted`, `fill` is only checked.
    """
    if type(fill) is int and layout.channels <= _CACHED_CHANNELS:
        return _cached_fill_table(fill, layout.channels, dtype, carrier)
    # As objects, 64-bit integers stay exact, also beside floats.
    given = as_native(fill, "fill") if hasattr(fill, "__array__") else _as_objects(fill)
    if given.shape not in ((), (1,), (layout.channels,)):
        hint = channels_hint(layout, len(given))
        raise ValueError(
            f"fill has shape {given.shape}, but must be a number or one for each of the "
            f"{layout.channels} channels of x{hint}"
        )
    values = _convert(given.ravel().tolist(), dtype, fill)
    return _tabulate(values, layout.channels, carrier) if wanted else values


@lru_cache(maxsize=64)
def _cached_fill_table(fill: int, channels: int, dtype: DType, carrier: DType) -> Array:
    return _tabulate(_convert([fill], dtype, fill), channels, carrier)


def _tabulate(values: Array, channels: int, carrier: DType) -> Array:
    table = np.empty((2, channels), values.dtype)
    table[0] = values
    table[1] = np.nan if is_float(values.dtype) else values
    return as_storage(table.view(carrier))


def _not_numbers(fill: Any) -> TypeError:
    return TypeError(f"fill must be a real number, or one for each channel, got {fill!r}")


def _as_objects(fill: Any) -> Array:
    try:
        return np.asarray(fill, object)
    except ValueError:  # ragged
        raise _not_numbers(fill) from None


def _convert(items: list[Any], dtype: DType, fill: Any) -> Array:
    """Convert the items of `fill`. Floats may round; nothing may overflow or be truncated."""
    numbers = [item.item() if getattr(item, "ndim", None) == 0 else item for item in items]
    if not all(isinstance(number, int | float) for number in numbers):
        raise _not_numbers(fill)
    try:
        with np.errstate(over="ignore"):
            values = np.array(numbers, np.float64 if is_float(dtype) else dtype).astype(dtype)
        if is_float(dtype):
            fits = np.isfinite(values).tolist() == [math.isfinite(number) for number in numbers]
        else:
            fits = values.tolist() == numbers
    except (OverflowError, ValueError):
        fits = False
    if not fits:
        raise ValueError(
            f"x has dtype {dtype}, which cannot hold fill={fill!r}: choose another fill, or cast x"
        )
    return values
