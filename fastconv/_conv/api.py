"""The six convolution functions."""

from typing import Any

from fastconv._conv.arguments import forward_options, transposed_options
from fastconv._conv.run import convolve
from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv._core.dtypes import Array

_SHARED = """\
precision : {{"highest", "high"}}
    "highest" makes each output a sum of its own products. "high" also allows Winograd's algorithm
    and the FFT where they are faster: in float32, within 2e-5 of the largest output.
clip : (low, high), optional
    Bounds for the sum with the bias and the residual. Either may be None: ``(0, None)`` is a ReLU.
residual : array_like, optional
    Added before the clip. It has the result's shape, and may be `out` itself.
dtype : dtype, optional
    That of the result, to which it is rounded once. Integers saturate. By default floats promote,
    and integers and bools are summed exactly, in int32 or in their own wider dtype.
out : ndarray, optional
    Takes the result. It may be strided, and may overlap an input.

Returns
-------
ndarray
    In the memory order of `x`.
"""

_CONV = """Slide filters over {data}. As in torch, the kernel is not flipped.

Parameters
----------
x : array_like
    ``([N,] C_in, {axes})``, or a bare ``({axes})`` array.
weight : array_like
    ``(C_out, C_in / groups, *kernel)``, or a bare kernel, which serves each channel on its own.
bias : array_like, optional
    One value per output channel. It is cast to the dtype of the sums.
stride, dilation : int or one per axis
    The step between windows, and between a kernel's taps.
padding : int, one int or (begin, end) pair per axis, "valid", "same" or "same_lower"
    Cells around the data. "same" gives ``ceil(L / stride)`` outputs.
groups : int
    Splits the channels into this many separate convolutions.
channels_last : bool
    Whether `x` and the result are ``([N,] {axes}, C)``. The weight's axes stay as they are.
padding_mode : {{"zeros", "reflect", "replicate", "circular", "symmetric"}}
    What the padding holds. It may be wider than the data, and then repeats.
{shared}\
    An axis of size L gives ``(L + begin + end - span) // stride + 1`` outputs,
    where the span is ``dilation * (kernel - 1) + 1``.

Examples
--------
>>> conv{rank}d({open}1.0, 2.0, 3.0{close}, {open}1.0, 10.0{close}, padding="same")
array({open}21., 32.,  3.{close})
""".replace("{shared}", _SHARED)

_CONV_TRANSPOSE = """Upsample {data}: each input adds its multiple of the kernel to the output.

Parameters
----------
x : array_like
    ``([N,] C_in, {axes})``, or a bare ``({axes})`` array.
weight : array_like
    ``(C_in, C_out / groups, *kernel)``, or a bare kernel, which serves each channel on its own.
bias : array_like, optional
    One value per output channel. It is cast to the dtype of the sums.
stride, dilation : int or one per axis
    The step between neighbouring inputs' kernels, and between a kernel's taps.
padding : int, one int or (begin, end) pair per axis, "valid", "same" or "same_lower"
    Outputs to crop from each side. "same" gives ``L * stride`` outputs.
output_padding : int or one per axis
    Outputs to add back at the end of each axis.
groups : int
    Splits the channels into this many separate convolutions.
channels_last : bool
    Whether `x` and the result are ``([N,] {axes}, C)``. The weight's axes stay as they are.
{shared}\
    An axis of size L gives ``(L - 1) * stride + span - begin - end + output_padding`` outputs,
    where the span is ``dilation * (kernel - 1) + 1``.

Examples
--------
>>> conv_transpose{rank}d({open}1.0, 2.0{close}, {open}1.0, 10.0, 100.0{close}, stride=2)
array({open}  1.,  10., 102.,  20., 200.{close})
""".replace("{shared}", _SHARED)


@documented(_CONV)
def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return convolve(x, weight, bias, 1, options, residual, out)


@documented(_CONV)
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return convolve(x, weight, bias, 2, options, residual, out)


@documented(_CONV)
def conv3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return convolve(x, weight, bias, 3, options, residual, out)


@documented(_CONV_TRANSPOSE)
def conv_transpose1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return convolve(x, weight, bias, 1, options, residual, out)


@documented(_CONV_TRANSPOSE)
def conv_transpose2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return convolve(x, weight, bias, 2, options, residual, out)


@documented(_CONV_TRANSPOSE)
def conv_transpose3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return convolve(x, weight, bias, 3, options, residual, out)
