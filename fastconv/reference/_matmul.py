"""Matrix products: move the matrix axes last, multiply there, and move them back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._arrays import deliver, intake
from ._dtypes import Array, DType, check_precision, is_float, promote_floats, round_to


def _stacks(a: Array, b: Array, axes: Any) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Return (..., m, k), (..., k, n), and the function that gives (..., m, n) its final axes."""
    if axes is not None:
        a_m, a_k, b_k, b_n, c_m, c_n = tuple(axes)
        a, b = np.moveaxis(a, (a_m, a_k), (-2, -1)), np.moveaxis(b, (b_k, b_n), (-2, -1))
        return a, b, lambda c: np.moveaxis(c, (-2, -1), (c_m, c_n))
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("an operand needs at least one axis")
    added = tuple(axis for axis, operand in ((-2, a), (-1, b)) if operand.ndim == 1)
    a, b = (a[None] if a.ndim == 1 else a), (b[:, None] if b.ndim == 1 else b)
    return a, b, lambda c: c.squeeze(added)


def _result_dtype(a: DType, b: DType, wanted: Any) -> DType:
    if "b" in (a.kind, b.kind):
        raise TypeError("cannot multiply bool; cast it with .astype(np.uint8)")
    if is_float(a) or is_float(b):
        natural = promote_floats(a, b)
    elif max(a.itemsize, b.itemsize) < 4:
        natural = np.dtype(np.int32)
    else:
        natural = np.promote_types(a, b)
        if is_float(natural):
            raise TypeError(f"no integer dtype holds both {a} and {b}")
    dtype: DType = natural if wanted is None else np.dtype(wanted)
    promote = promote_floats if is_float(dtype) else np.promote_types
    holds_both = is_float(dtype) == is_float(natural) and promote(promote(a, b), dtype) == dtype
    if dtype.itemsize < natural.itemsize or not holds_both:
        raise TypeError(f"dtype={dtype} does not widen {natural}")
    return dtype


@np.errstate(all="ignore")
def matmul(
    a: Any,
    b: Any,
    *,
    axes: Any = None,
    dtype: Any = None,
    bias: Any = None,
    clip: Any = None,
    precision: str = "highest",
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.matmul`. It is as accurate at either `precision`."""
    check_precision(precision)
    a, b = intake(a), intake(b)
    dtype = _result_dtype(a.dtype, b.dtype, dtype)
    a, b, arrange = _stacks(a, b, axes)
    wide = np.float64 if is_float(dtype) else dtype  # integers wrap in the result's dtype
    total = arrange(a.astype(wide) @ b.astype(wide))
    if bias is not None:
        bias = round_to(intake(bias), dtype) if is_float(dtype) else intake(bias)
        total += bias.astype(wide)
    if clip is not None:
        total = total if is_float(dtype) else total.astype(object)  # compares exactly to any bound
        for limit, bound in zip((np.maximum, np.minimum), clip, strict=True):
            if bound is not None:
                limit(total, np.asarray(bound).astype(total.dtype), out=total)
    result = total if total.dtype == dtype else round_to(total, dtype)
    return deliver(result.copy(), out)


def _along(value: Any, length: int, dtype: Any) -> Array:
    """Return a scalar, or a row or column of `length` values, as a vector."""
    return np.broadcast_to(intake(value).astype(dtype).reshape(-1), length)


@np.errstate(all="ignore")
def qmatmul(
    a: Any,
    b: Any,
    *,
    axes: Any = None,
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
    """Plain NumPy twin of `fastconv.qmatmul`."""
    a, b, dtype = intake(a), intake(b), np.dtype(dtype)
    if not {a.dtype.name, b.dtype.name, dtype.name} <= {"int8", "uint8"}:
        raise TypeError("a, b and dtype must be int8 or uint8")
    a, b, arrange = _stacks(a, b, axes)
    m, n = a.shape[-2], b.shape[-1]
    sums = (a - _along(a_zero_point, m, np.int32)[:, None]) @ (
        b - _along(b_zero_point, n, np.int32)
    )
    scales = _along(a_scale, m, np.float32)[:, None] * _along(b_scale, n, np.float32)
    factor = arrange(np.broadcast_to(scales / np.float32(scale), sums.shape))
    total = arrange(sums)
    if bias is not None:
        total += intake(bias).astype(np.int32)
    levels = np.rint(total.astype(np.float32) * factor) + np.float32(zero_point)
    return deliver(round_to(levels, dtype).copy(), out)
