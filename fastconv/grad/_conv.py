"""The gradients of the six convolution functions."""

from typing import Any

from fastconv._conv.arguments import forward_options, transposed_options
from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv.grad._convolution import differentiate
from fastconv.grad._request import Gradients, Wrt

_SHARED = """

Parameters
----------
dy : array_like
    The gradient to the result, of its shape.
x, weight, bias, stride, padding, ...
    As for that function. The gradient to `x` does not read `x`, unless there is a clip.
wrt : {{"x", "weight", "bias", "residual"}}, or a tuple of them
out : ndarray, or a tuple of them, optional

Returns
-------
ndarray, or a tuple of them
    Each has its argument's shape, dtype and memory order.

Examples
--------
"""

_CONV = """Gradients of `fastconv.conv{rank}d`.{shared}\
>>> x, weight = {open}1.0, 2.0, 3.0{close}, {open}1.0, 10.0{close}
>>> conv{rank}d({open}1.0, 2.0{close}, x, weight, wrt=("x", "weight"))
(array({open} 1., 12., 20.{close}), array({open}5., 8.{close}))
""".replace("{shared}", _SHARED)

_CONV_TRANSPOSE = """Gradients of `fastconv.conv_transpose{rank}d`.{shared}\
>>> x, weight = {open}1.0, 2.0{close}, {open}1.0, 10.0{close}
>>> conv_transpose{rank}d({open}1.0, 2.0, 3.0{close}, x, weight, wrt=("x", "weight"))
(array({open}21., 32.{close}), array({open}5., 8.{close}))
""".replace("{shared}", _SHARED)


@documented(_CONV)
def conv1d(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return differentiate(dy, x, weight, bias, residual, 1, options, wrt, out)


@documented(_CONV)
def conv2d(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return differentiate(dy, x, weight, bias, residual, 2, options, wrt, out)


@documented(_CONV)
def conv3d(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return differentiate(dy, x, weight, bias, residual, 3, options, wrt, out)


@documented(_CONV_TRANSPOSE)
def conv_transpose1d(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return differentiate(dy, x, weight, bias, residual, 1, options, wrt, out)


@documented(_CONV_TRANSPOSE)
def conv_transpose2d(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return differentiate(dy, x, weight, bias, residual, 2, options, wrt, out)


@documented(_CONV_TRANSPOSE)
def conv_transpose3d(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return differentiate(dy, x, weight, bias, residual, 3, options, wrt, out)
