"""The gradients of a matrix product, which are products themselves."""

from typing import Any

import numpy as np

from fastconv._core.arguments import as_dtype, is_high
from fastconv._core.arrays import as_array
from fastconv._core.clip import as_bounds
from fastconv._core.dtypes import FLOAT32, Array, is_float, promote
from fastconv._core.layout import Axes
from fastconv._matmul import api
from fastconv._matmul.arguments import as_axes, as_bias
from fastconv._matmul.arithmetic import result_dtype
from fastconv._matmul.contraction import contract
from fastconv.axes import MatMulAxes
from fastconv.grad._request import Gradients, Request, Wrt, as_dy, unclipped
from fastconv.grad._sums import multiply_into, sum_into


def matmul(
    dy: Any,
    a: Any,
    b: Any,
    *,
    axes: MatMulAxes | None = None,
    dtype: Any = None,
    bias: Any = None,
    clip: tuple[Any, Any] | None = None,
    precision: str = "highest",
    wrt: Wrt = "a",
    out: Any = None,
) -> Gradients:
    """Gradients of `fastconv.matmul`.

    Parameters
    ----------
    dy : array_like
        The gradient to the product, of its shape.
    a, b, axes, dtype, bias, clip, precision
        As for `fastconv.matmul`.
    wrt : {"a", "b", "bias"}, or a tuple of them
    out : ndarray, or a tuple of them, optional

    Returns
    -------
    ndarray, or a tuple of them
        Each has its argument's shape, dtype and memory order.

    Examples
    --------
    >>> matmul([[1.0], [10.0]], [[1.0, 2.0], [3.0, 4.0]], [[5.0], [6.0]], wrt="b")
    array([[31.],
           [42.]])
    """
    a, b, axes, bounds = as_array(a, "a"), as_array(b, "b"), as_axes(axes), as_bounds(clip)
    bias = None if bias is None else as_array(bias, "bias")
    is_high(precision)
    shape, a_axes, b_axes, c_axes = contract(a.shape, b.shape, axes)
    dy = as_dy(dy, shape)
    request = Request(wrt, out, dy, a=a, b=b, bias=bias)
    dtype = result_dtype(a.dtype, b.dtype, None if dtype is None else as_dtype(dtype, "dtype"))
    if not is_float(dtype):
        raise TypeError(
            f"a is {a.dtype} and b is {b.dtype}, but only a product of floats has gradients: "
            "pass np.asarray(a, np.float32)"
        )
    if bias is not None:
        bias = as_bias(bias, shape, dtype)
    if bounds:  # the clip saw the sums before they were rounded
        y = api.matmul(
            a, b, axes=axes, dtype=promote(dtype, FLOAT32), bias=bias, precision=precision
        )
        dy = unclipped(dy, np.asarray(y), bounds)

    dc = _stacked(dy, c_axes)
    if "a" in request:
        da = _stacked(request.destination("a"), a_axes)
        multiply_into(da, dc, _stacked(b, b_axes).swapaxes(-1, -2), precision)
    if "b" in request:
        db = _stacked(request.destination("b"), b_axes)
        multiply_into(db, _stacked(a, a_axes).swapaxes(-1, -2), dc, precision)
    if "bias" in request:
        sum_into(request.destination("bias"), dy)
    return request.deliver()


def _stacked(array: Array, axes: Axes) -> Array:
    """View an array as (..., rows, columns)."""
    moved = array.transpose([axis for axis in axes if axis is not None])
    return moved[(*[None if axis is None else slice(None) for axis in axes], ...)]
