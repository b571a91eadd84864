"""Facts about rounding that the bounds share."""

from typing import Any

import numpy as np

from fastconv._core.dtypes import Array, DType, is_float

# Each float's significant bits, and the exponent that `frexp` gives its least normal number.
FORMATS = {
    "float16": (11, -13),
    "bfloat16": (8, -125),
    "float32": (24, -125),
    "float64": (53, -1021),
}


def widen(array: Array) -> Array:
    return array.astype(np.float64) if is_float(array.dtype) or array.itemsize < 4 else array


def magnitude(array: Array) -> Array:
    """Leave out NaN and inf: the results that they reach are compared exactly."""
    sizes: Array = np.abs(array.astype(np.float64))
    return sizes if np.isfinite(sizes).all() else np.nan_to_num(sizes, posinf=0)


def least_normal(dtype: DType) -> float:
    return 2.0 ** (FORMATS[dtype.name][1] - 1)


def half_ulp(size: Array, dtype: DType) -> Array:
    exponent = np.frexp(np.maximum(size, least_normal(dtype)))[1]
    return np.asarray(np.ldexp(0.5, exponent - FORMATS[dtype.name][0]))


def growth(roundings: Any, unit: float) -> Any:
    """Bound the relative error of so many roundings in a row."""
    return np.expm1(roundings * unit)
