"""The value of what lies outside the image, and where the outside begins."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array, DType, is_float
from fastconv._core.foreign import from_foreign
from fastconv._core.layout import Layout, channels_hint

# How far rounding may have moved a point, relative to the image's longest side. A 16-bit point is
# taken to be rounded once, a float32 twice, and a float64 in each step of its arithmetic.
_RELATIVE_ERRORS = {"float16": 2.0**-11, "bfloat16": 2.0**-8, "float32": 2.0**-23}
_FLOAT64_ERROR = 2.0**-48
_WIDEST_TOLERANCE = 0.25  # pixels


class Fill(NamedTuple):
    table: bytes  # one fill, or one for each channel; then their values at an undefined point
    is_finite: bool
    is_zero: bool


def check_fill(fill: Any, layout: Layout, dtype: DType) -> Fill:
    """Convert `fill` to the image's dtype, which must be able to hold it."""
    if type(fill) is int:
        return _whole_fill(fill, dtype)
    # As objects, 64-bit integers stay exact, also beside floats.
    given = as_native(fill, "fill") if hasattr(fill, "__array__") else _as_objects(fill)
    if given.shape not in ((), (1,), (layout.channels,)):
        hint = channels_hint(layout, len(given))
        raise ValueError(
            f"fill has shape {given.shape}, but must be a number or one for each of the "
            f"{layout.channels} channels of x{hint}"
        )
    return _tabulate(_convert(given.ravel().tolist(), dtype, fill))


def edge_tolerance(fill: Fill, points: DType, lengths: tuple[int, ...]) -> float:
    """How near the edge, in pixels, a point from a grid or matrix of this dtype is put on it.

    That keeps a trace of the fill from spoiling the edge. A fill of 0 cannot spoil it, and with
    16-bit points only one that is not finite does more harm than moving them would.
    """
    if fill.is_zero or (fill.is_finite and points.itemsize == 2 and is_float(points)):
        return 0.0
    return min(_relative_error(points) * max(lengths), _WIDEST_TOLERANCE)


@lru_cache
def _relative_error(dtype: DType) -> float:
    return _RELATIVE_ERRORS.get(dtype.name, _FLOAT64_ERROR)


@lru_cache(maxsize=64)
def _whole_fill(fill: int, dtype: DType) -> Fill:
    return _tabulate(_convert([fill], dtype, fill))


def _tabulate(values: Array) -> Fill:
    table = np.empty((2, len(values)), values.dtype)
    table[0] = values
    table[1] = np.nan if is_float(values.dtype) else values
    numbers = values.tolist()
    return Fill(table.tobytes(), all(map(math.isfinite, numbers)), not any(numbers))


def _not_numbers(fill: Any) -> TypeError:
    return TypeError(f"fill must be a real number, or one for each channel, got {fill!r}")


def _as_objects(fill: Any) -> Array:
    try:
        return np.asarray(fill, object)
    except ValueError:  # ragged
        raise _not_numbers(fill) from None


def _convert(items: list[Any], dtype: DType, fill: Any) -> Array:
    """Convert the items of `fill`. Floats may round; nothing may overflow or be truncated."""
    numbers = [
        from_foreign(item, "fill").item() if getattr(item, "ndim", None) == 0 else item
        for item in items
    ]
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
