"""The value of what lies outside the image, as a table for the kernel."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from fastconv._dtypes import Array, DType, as_storage, is_float
from fastconv._layout import Layout, channels_hint


def fill_table(fill: Any, layout: Layout, dtype: DType, carrier: DType) -> Array:
    """Return each channel's fill and, below it, its value at an undefined point."""
    if type(fill) is int and layout.channels <= 4096:
        return _cached_fill_table(fill, layout.channels, dtype, carrier)
    values = _fill_values(fill, dtype)
    if values.shape not in ((), (1,), (layout.channels,)):
        hint = channels_hint(layout, len(values))
        raise ValueError(
            f"fill has shape {values.shape}, but must be a number or one for each of the "
            f"{layout.channels} channels of x{hint}"
        )
    return _tabulate(values, layout.channels, carrier)


@lru_cache(maxsize=64)
def _cached_fill_table(fill: int, channels: int, dtype: DType, carrier: DType) -> Array:
    return _tabulate(_fill_values(fill, dtype), channels, carrier)


def _tabulate(values: Array, channels: int, carrier: DType) -> Array:
    table = np.empty((2, channels), values.dtype)
    table[0] = values
    table[1] = np.nan if is_float(values.dtype) else values
    return as_storage(table.view(carrier))


def _fill_values(fill: Any, dtype: DType) -> Array:
    """Convert `fill` to `dtype`. Floats may round; nothing may overflow or be truncated."""
    given = np.asarray(fill, object)  # keeps 64-bit integers exact, also beside floats
    numbers = [item.item() if isinstance(item, np.generic) else item for item in given.flat]
    if not all(isinstance(number, int | float) for number in numbers):
        raise TypeError(f"fill must be a real number, or one for each channel, got {fill!r}")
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
    return values.reshape(given.shape)
