"""The ``clip`` argument of products and convolutions."""

import math
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array, DType, is_float
from fastconv._core.foreign import from_foreign

Bounds = tuple[Any, Any]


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
    number = default if bound is None else bound
    if type(number) not in (int, float):
        number = from_foreign(number, "clip").item()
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
