"""Checks of a quantised product's scales and zero points."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arrays import as_array
from fastconv._core.dtypes import INT32, Array, DType, is_float


class Quantisation(NamedTuple):
    """As the kernel takes it. Each array holds one value, or one for each row or column."""

    a_zero_points: Array
    a_scales: Array
    b_zero_points: Array
    b_scales: Array
    scale: float
    zero_point: int


def require_bytes(dtype: DType, name: str) -> None:
    if dtype not in (np.int8, np.uint8):
        raise TypeError(f"{name} must be int8 or uint8, got {dtype}; for other dtypes use matmul")


def _per_line(value: Any, name: str, length: int) -> Array:
    if value is None:
        raise TypeError(f"{name} must be a number, got None")
    array = as_array(value, name)
    kept_dims = (length, 1) if name.startswith("a_") else (1, length)
    if array.shape not in ((), (1,), (length,), kept_dims):
        expected = "a scalar" if length == 1 else f"a scalar or have shape ({length},)"
        raise ValueError(f"{name} has shape {array.shape}, but must be {expected}")
    return array.reshape(-1)


@np.errstate(all="ignore")
def as_scales(a_scale: Any, b_scale: Any, scale: Any, m: int, n: int) -> tuple[Array, Array, float]:
    left = _per_line(a_scale, "a_scale", m).astype(np.float32)
    right = _per_line(b_scale, "b_scale", n).astype(np.float32)
    (divisor,) = _per_line(scale, "scale", 1).astype(np.float32)
    largest = abs(left).max(initial=0) * abs(right).max(initial=0) / divisor
    if not (math.isfinite(largest) and math.isfinite(divisor)):
        raise ValueError(
            "a_scale * b_scale / scale must be finite in float32, and scale not zero: "
            f"got a_scale={a_scale!r}, b_scale={b_scale!r} and scale={scale!r}"
        )
    return left, right, float(divisor)


def as_int32(array: Array, name: str, dtype: DType) -> Array:
    if is_float(array.dtype):
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    if array.dtype != dtype and (misfits := array[array.astype(dtype) != array]).size:
        raise ValueError(f"{name} must fit {dtype}, but holds {misfits[0]}")
    return array.astype(INT32, copy=False)


def as_zero_points(value: Any, name: str, length: int, dtype: DType) -> Array:
    return as_int32(_per_line(value, name, length), name, dtype).copy()  # contiguous and aligned
