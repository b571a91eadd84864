"""`matmul`, its form with one constant operand, and the product of quantised matrices."""

from typing import Any

import numpy as np

from fastconv._core.arguments import as_dtype, is_high
from fastconv._core.arrays import as_array, as_native
from fastconv._core.clip import as_bounds
from fastconv._core.dtypes import INT32, Array, c_type, is_float
from fastconv._core.prepared import Prepared
from fastconv._matmul.arguments import as_axes, as_bias
from fastconv._matmul.arithmetic import result_dtype
from fastconv._matmul.contraction import contract
from fastconv._matmul.quantisation import (
    Quantisation,
    as_int32,
    as_scales,
    as_zero_points,
    require_bytes,
)
from fastconv._matmul.run import Constant, multiply, multiply_plainly
from fastconv.axes import MatMulAxes
from fastconv.axes._operations import resolve

_DEFAULT_PRECISION = "highest"


def matmul(
    a: Any,
    b: Any,
    *,
    axes: MatMulAxes | None = None,
    dtype: Any = None,
    bias: Any = None,
    clip: tuple[Any, Any] | None = None,
    precision: str = "highest",
    out: Array | None = None,
) -> Array:
    """Multiply matrices whose axes may be anywhere, without transposing them.

    Parameters
    ----------
    a, b : array_like
        Floats or integers, with any strides.
    axes : MatMulAxes, optional
        Where m, k and n are in `a`, `b` and the result. The other axes are batch axes, matched
        from the right and broadcast. Without it, shapes follow ``np.matmul``.
    dtype : dtype, optional
        Widens the result, within its kind. By default floats promote, integers narrower than 32
        bits give int32, and wider ones promote. Integer sums are exact, and wrap.
    bias : array_like, optional
        Cast to the result's dtype, broadcast against it and added.
    clip : (low, high), optional
        Bounds for the sum with the bias. Either may be None.
    precision : {"highest", "high"}
        "high" also allows algorithms that multiply less, whose error is small beside the largest
        elements of the result rather than beside each one.
    out : ndarray, optional
        Takes the result. It may be strided, and may overlap an input.

    Returns
    -------
    ndarray
        float16 and bfloat16 are summed in float32 and rounded once, after `bias` and `clip`.

    Examples
    --------
    >>> matmul([[1.0, 2.0], [3.0, 4.0]], [[1.0], [-1.0]], bias=[[3.0], [0.0]], clip=(0, None))
    array([[2.],
           [0.]])
    """
    is_plain = axes is None and dtype is None and bias is None and clip is None and out is None
    high = precision is not _DEFAULT_PRECISION and is_high(precision)
    if is_plain and type(a) is type(b) is np.ndarray:
        return multiply_plainly(a, b, high)
    a, b = as_array(a, "a"), as_array(b, "b")
    dtype = None if dtype is None else as_dtype(dtype, "dtype")
    return multiply(a, b, as_axes(axes), dtype, bias, as_bounds(clip), out, high=high)


class MatMul(Prepared):
    """A product with one constant operand, which is packed once, on first use.

    It keeps its own copy of the operand, may be called from several threads, and pickles.

    Parameters
    ----------
    a, b : array_like
        The constant, left or right: give exactly one.
    axes, dtype, bias, clip, precision
        As for `matmul`.

    Examples
    --------
    >>> layer = MatMul(b=[[1.0, 0.0], [1.0, -1.0]], clip=(0, None))
    >>> layer([[2.0, 3.0]])
    array([[5., 0.]])
    """

    __module__ = "fastconv"

    def __init__(
        self,
        *,
        a: Any = None,
        b: Any = None,
        axes: MatMulAxes | None = None,
        dtype: Any = None,
        bias: Any = None,
        clip: tuple[Any, Any] | None = None,
        precision: str = "highest",
    ) -> None:
        if (a is None) == (b is None):
            raise TypeError("MatMul takes exactly one constant operand: give either a= or b=")
        self._constant = Constant("b" if a is None else "a", {})
        self._operand = as_native(b if a is None else a, self._constant.name).copy()
        self._axes, self._bounds, self._high = as_axes(axes), as_bounds(clip), is_high(precision)
        self._dtype = None if dtype is None else as_dtype(dtype, "dtype")
        self._bias = None if bias is None else as_native(bias, "bias").copy()
        self._check_constant()

    def _check_constant(self) -> None:
        """Raise now for what no other operand could make right."""
        name, operand, dtype = self._constant.name, self._operand, self._dtype
        if operand.ndim == 0:
            raise ValueError(f"{name} needs at least one axis: use * to multiply by a scalar")
        other = dtype if dtype is not None and c_type(dtype) and is_float(dtype) else operand.dtype
        result_dtype(operand.dtype, other, dtype)
        if self._axes:
            for field in ("a_m", "a_k") if name == "a" else ("b_k", "b_n"):
                resolve(field, getattr(self._axes, field), operand.ndim, name)
        elif name == "b" and operand.ndim > 1 and self._bias is not None:
            as_bias(self._bias, (*self._bias.shape[:-1], operand.shape[-1]), self._bias.dtype)

    def _arguments(self) -> dict[str, Any]:
        return {
            self._constant.name: self._operand,
            "axes": self._axes and tuple(self._axes),
            "dtype": self._dtype,
            "bias": self._bias,
            "clip": self._bounds,
            **({"precision": "high"} if self._high else {}),  # so earlier releases load the rest
        }

    def __call__(self, other: Any, *, out: Array | None = None) -> Array:
        """Multiply the constant with `other`, which is the remaining operand."""
        a, b = self._operand, as_array(other, "other")
        if self._constant.name == "b":
            a, b = b, a
        return multiply(
            a, b, self._axes, self._dtype, self._bias, self._bounds, out, self._constant, self._high
        )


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
    a, b, dtype = as_array(a, "a"), as_array(b, "b"), as_dtype(dtype, "dtype")
    for name, given in (("a", a.dtype), ("b", b.dtype), ("dtype", dtype)):
        require_bytes(given, name)
    axes = as_axes(axes)
    shape, _, _, c_axes = contract(a.shape, b.shape, axes)
    m, n = (1 if axis is None else shape[axis] for axis in c_axes[-2:])
    a_scales, b_scales, divisor = as_scales(a_scale, b_scale, scale, m, n)
    quantisation = Quantisation(
        as_zero_points(a_zero_point, "a_zero_point", m, a.dtype),
        a_scales,
        as_zero_points(b_zero_point, "b_zero_point", n, b.dtype),
        b_scales,
        divisor,
        as_zero_points(zero_point, "zero_point", 1, dtype).item(),
    )
    if bias is not None:
        bias = as_int32(as_array(bias, "bias"), "bias", INT32)
    return multiply(a, b, axes, dtype, bias, None, out, quantisation=quantisation)
