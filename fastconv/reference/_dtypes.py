"""Which dtype a result has, and the one rounding that leads to it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]


def is_float(dtype: DType) -> bool:
    return dtype.name in ("float16", "bfloat16", "float32", "float64")


def promote_floats(first: DType, second: DType) -> DType:
    """NumPy's promotion, in which bfloat16 behaves as a float16 of its own kind."""
    if not (is_float(first) or is_float(second)):
        raise TypeError("all operands are integers; cast one with .astype(np.float32)")
    if first.name != "bfloat16" and second.name != "bfloat16":
        return np.promote_types(first, second)
    bfloat16, other = (first, second) if first.name == "bfloat16" else (second, first)
    if other == bfloat16 or other.itemsize == 1:
        return bfloat16
    return np.promote_types(np.float32, other)


def lowest(dtype: DType) -> float:
    if dtype.kind == "b":
        return False
    return -np.inf if is_float(dtype) else np.iinfo(dtype).min


def round_to(values: Array, dtype: DType) -> Array:
    """Round floats, or exact Python numbers, to nearest with ties to even. Integers saturate."""
    values = np.asarray(values)
    if dtype.name == "bfloat16":
        # A plain cast would round twice, by way of float32.
        values = values.astype(np.float64)
        step = np.ldexp(1.0, np.maximum(np.frexp(values)[1] - 8, -133))
        return np.asarray(np.rint(values / step) * step).astype(dtype)
    if is_float(dtype):
        return values.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if values.dtype.kind == "f" and dtype.itemsize < 8:
        return np.asarray(np.rint(values.astype(np.float64)).clip(low, high)).astype(dtype)
    whole = [round(min(max(value, low), high)) for value in values.ravel().tolist()]
    return np.array(whole, dtype).reshape(values.shape)


def check_precision(precision: str) -> None:
    if precision not in ("highest", "high"):
        raise ValueError(f"precision must be 'highest' or 'high', got {precision!r}")
