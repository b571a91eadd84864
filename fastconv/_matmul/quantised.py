"""The product of quantised matrices."""

import math
from typing import Any

import numpy as np

from fastconv._core.arguments import as_dtype
from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array, DType, is_float
from fastconv._matmul.arithmetic import INT32
from fastconv._matmul.problem import contract, split
from fastconv._matmul.run import Levels, as_axes, as_bias, multiply
from fastconv.axes import MatMulAxes


def _require_bytes(dtype: DType, name: str) -> None:
    if dtype not in (np.int8, np.uint8):
        raise TypeError(f"{name} must be int8 or uint8, got {dtype}; for other dtypes use matmul")


def _series(value: Any, name: str, length: int) -> Array:
    if value is None:
        raise TypeError(f"{name} must be a number, got None")
    array = as_native(value, name)
    kept_dims = (length, 1) if name.startswith("a_") else (1, length)
    if array.shape not in ((), (1,), (length,), kept_dims):
        expected = "a scalar" if length == 1 else f"a scalar or have shape ({length},)"
        raise ValueError(f"{name} has shape {array.shape}, but must be {expected}")
    return array.reshape(-1)


@np.errstate(all="ignore")
def _scales(a_scale: Any, b_scale: Any, scale: Any, m: int, n: int) -> tuple[Array, Array, float]:
    left = _series(a_scale, "a_scale", m).astype(np.float32)
    right = _series(b_scale, "b_scale", n).astype(np.float32)
    (divisor,) = _series(scale, "scale", 1).astype(np.float32)
    largest = abs(left).max(initial=0) * abs(right).max(initial=0) / divisor
    if not (math.isfinite(largest) and math.isfinite(divisor)):
        raise ValueError(
            "a_scale * b_scale / scale must be finite in float32, and scale not zero: "
            f"got a_scale={a_scale!r}, b_scale={b_scale!r} and scale={scale!r}"
        )
    return left, right, float(divisor)


def _integers(array: Array, name: str, dtype: DType) -> Array:
    if is_float(array.dtype):
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    if array.dtype != dtype and (misfits := array[array.astype(dtype) != array]).size:
        raise ValueError(f"{name} must fit {dtype}, but holds {misfits[0]}")
    return array.astype(INT32, copy=False)


def _zero_points(value: Any, name: str, length: int, dtype: DType) -> Array:
    return _integers(_series(value, name, length), name, dtype)


def qmatmul(
    a: Any,
    b: Any,
    *,
    axes: MatMulAxes | None = None,
    a_scale: Any,
    a_zero_point: Any,
    b_scale: Any,
    b_zero_point: Any,
    scale: Any,
    zero_point: Any,
    bias: Any = None,
    dtype: Any = np.int8,
    out: Array | None = None,
) -> Array:
    """Multiply quantised matrices, in which a level q stands for ``(q - zero_point) * scale``.

    ``sum((a - a_zero_point) * (b - b_zero_point)) + bias`` is formed in int32. Then, in float32,
    it is multiplied by ``(a_scale * b_scale) / scale``, rounded with ties to even, shifted by
    `zero_point` and saturated.

    Parameters
    ----------
    a, b : array_like
        int8 or uint8, in any mix.
    axes : MatMulAxes, optional
        As for `matmul`.
    a_scale, a_zero_point : scalar, or one per row (m)
    b_scale, b_zero_point : scalar, or one per column (n)
    scale, zero_point : scalar
        Those of the result.
    bias : array_like, optional
        Integers that fit int32, broadcast against the result.
    dtype : {int8, uint8}
    out : ndarray, optional
        Takes the result. It may be strided, and may overlap an input.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> a, b = np.array([[130, 131]], np.uint8), np.array([[10], [20]], np.int8)
    >>> qmatmul(a, b, a_scale=0.5, a_zero_point=128, b_scale=0.25, b_zero_point=0,
    ...         scale=1.0, zero_point=-3)
    array([[7]], dtype=int8)
    """
    a, b, dtype = as_native(a, "a"), as_native(b, "b"), as_dtype(dtype, "dtype")
    for name, given in (("a", a.dtype), ("b", b.dtype), ("dtype", dtype)):
        _require_bytes(given, name)
    contraction = contract(a.shape, b.shape, as_axes(axes))
    _, m, n = split(contraction.shape, contraction.c, 1)
    left, right, divisor = _scales(a_scale, b_scale, scale, m, n)
    levels = Levels(
        (
            _zero_points(a_zero_point, "a_zero_point", m, a.dtype),
            _zero_points(b_zero_point, "b_zero_point", n, b.dtype),
        ),
        (left, right),
        divisor,
        _zero_points(zero_point, "zero_point", 1, dtype).item(),
    )
    if bias is not None:
        bias = as_bias(_integers(as_native(bias, "bias"), "bias", INT32), contraction.shape, INT32)
    return multiply(a, b, contraction, dtype, bias, out, levels=levels)
