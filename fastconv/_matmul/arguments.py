"""Checks of a product's options."""

from typing import Any

import numpy as np

from fastconv._core.arrays import as_array, cast
from fastconv._core.dtypes import Array, DType, is_float
from fastconv.axes import MatMulAxes


def as_axes(axes: Any) -> MatMulAxes | None:
    if axes is None or isinstance(axes, MatMulAxes):
        return axes
    if not isinstance(axes, tuple | list) or len(axes) != 6:
        raise TypeError(f"axes must be a MatMulAxes(a_m, a_k, b_k, b_n, c_m, c_n), got {axes!r}")
    return MatMulAxes(*axes)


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
