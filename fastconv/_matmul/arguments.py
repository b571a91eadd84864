"""Checks of a product's options."""

import math
from typing import Any

import numpy as np

from fastconv._core.arrays import as_array, cast
from fastconv._core.dtypes import Array, DType, is_float
from fastconv.axes import MatMulAxes

Bounds = tuple[Any, Any]


def as_axes(axes: Any) -> MatMulAxes | None:
    if axes is None or isinstance(axes, MatMulAxes):
        return axes
    if not isinstance(axes, tuple | list) or len(axes) != 6:
        raise TypeError(f"axes must be a MatMulAxes(a_m, a_k, b_k, b_n, c_m, c_n), got {axes!r}")
    return MatMulAxes(*axes)


def as_bounds(clip: Any) -> Bounds | None:
    """Check ``clip`` and give its bounds as Python numbers."""
    if clip is None:
        return None
    try:
        low, high = clip
        low, high = _as_bound(low, -math.inf), _as_bound(high, math.inf)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(
            f"clip must be a (low, high) pair of numbers or None, got {clip!r}"
        ) from None
    if not low <= high:
        raise ValueError(f"clip must have low <= high, and no NaN, got {clip!r}")
    return low, high


def _as_bound(bound: Any, default: float) -> float:
    """An integer stays one, since a float would round it."""
    number = default if bound is None else np.asarray(bound).item()
    rounded = float(number * 1.0)
    return number if isinstance(number, int) else rounded


def bounds_as_words(bounds: Bounds, dtype: DType, word: DType) -> Array:
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return np.array(bounds, np.float64).astype(word)
    if any(abs(bound) != math.inf and bound != int(bound) for bound in bounds):
        raise ValueError(
            f"clip must hold whole numbers for a result of dtype {dtype}, got {bounds}"
        )
    limits = np.iinfo(dtype)
    held = [int(min(max(bound, limits.min), limits.max)) for bound in bounds]
    return np.array(held, dtype).view(word)


def as_bias(bias: Any, shape: tuple[int, ...], dtype: DType) -> Array:
    array = as_array(bias, "bias")
    sizes = zip(reversed(array.shape), reversed(shape))
    if array.ndim > len(shape) or any(size not in (1, whole) for size, whole in sizes):
        raise ValueError(
            f"bias has shape {array.shape}, which does not broadcast to the result's, {shape}"
        )
    if is_float(array.dtype) and not is_float(dtype) and not np.isfinite(array).all():
        raise ValueError(f"bias holds NaN or inf, which a result of dtype {dtype} cannot")
    return cast(array, dtype)
