"""The gradients of the pooling and unpooling functions."""

import re
from typing import Any

from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv._pool.api import OutputSize
from fastconv.grad._pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    extreme_pool,
    max_unpool,
)
from fastconv.grad._request import Gradients, Wrt

_TEMPLATE = """The gradient of `fastconv.NAME{rank}d`.

RULE

Parameters
----------
dy : array_like
    The gradient to the resulting values, of their shape.
x, ...
    As for that function.
wrt : {{"x"}}, or a tuple with it
out : ndarray, or a tuple with one, optional

Returns
-------
ndarray, or a tuple with one
    With the shape, dtype and memory order of `x`.

Examples
--------
>>> NAME{rank}d({open}DY{close}, {open}1.0, 7.0, 7.0, 2.0{close}, OPTIONS)
array({open}DX{close})
"""


def _docstring(name: str, rule: str, dy: str, options: str, dx: str) -> str:
    fields = {"NAME": name, "RULE": rule, "DY": dy, "OPTIONS": options, "DX": dx}
    return re.sub("|".join(fields), lambda field: fields[field[0]], _TEMPLATE)


_CHOSEN = "Each element of `dy` goes to the cell that `return_indices` names."
_SHARED = "The cells of a window share its element of `dy`."
_PAIRS = "({ones}2,)"
_MAX_POOL = _docstring("max_pool", _CHOSEN, "2.0, 6.0", _PAIRS, "0., 2., 6., 0.")
_MIN_POOL = _docstring("min_pool", _CHOSEN, "2.0, 6.0", _PAIRS, "2., 0., 0., 6.")
_AVG_POOL = _docstring("avg_pool", _SHARED, "2.0, 6.0", _PAIRS, "1., 1., 3., 3.")
_ADAPTIVE_MAX_POOL = _docstring("adaptive_max_pool", _CHOSEN, "8.0", "1", "0., 8., 0., 0.")
_ADAPTIVE_AVG_POOL = _docstring("adaptive_avg_pool", _SHARED, "8.0", "1", "2., 2., 2., 2.")
_MAX_UNPOOL = _docstring(
    "max_unpool",
    "Each value gets the element of `dy` at its index, and 0 for an index of -1.",
    "1.0, 2.0, 3.0, 4.0",
    "{open}3, 2, 0, -1{close}, 1",
    "4., 3., 1., 0.",
)


@documented(_MAX_POOL)
def max_pool1d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(
        1, False, dy, x, window, return_indices, ignore_nan, channels_last, wrt, out
    )


@documented(_MAX_POOL)
def max_pool2d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(
        2, False, dy, x, window, return_indices, ignore_nan, channels_last, wrt, out
    )


@documented(_MAX_POOL)
def max_pool3d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(
        3, False, dy, x, window, return_indices, ignore_nan, channels_last, wrt, out
    )


@documented(_MIN_POOL)
def min_pool1d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(1, True, dy, x, window, return_indices, ignore_nan, channels_last, wrt, out)


@documented(_MIN_POOL)
def min_pool2d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(2, True, dy, x, window, return_indices, ignore_nan, channels_last, wrt, out)


@documented(_MIN_POOL)
def min_pool3d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(3, True, dy, x, window, return_indices, ignore_nan, channels_last, wrt, out)


@documented(_AVG_POOL)
def avg_pool1d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Ints = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(
        1, dy, x, window, count_include_pad, divisor_override, ignore_nan, channels_last, wrt, out
    )


@documented(_AVG_POOL)
def avg_pool2d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Ints = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(
        2, dy, x, window, count_include_pad, divisor_override, ignore_nan, channels_last, wrt, out
    )


@documented(_AVG_POOL)
def avg_pool3d(
    dy: Any,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Ints = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(
        3, dy, x, window, count_include_pad, divisor_override, ignore_nan, channels_last, wrt, out
    )


@documented(_ADAPTIVE_MAX_POOL)
def adaptive_max_pool1d(
    dy: Any,
    x: Any,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    return adaptive_max_pool(1, dy, x, output_size, return_indices, channels_last, wrt, out)


@documented(_ADAPTIVE_MAX_POOL)
def adaptive_max_pool2d(
    dy: Any,
    x: Any,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    return adaptive_max_pool(2, dy, x, output_size, return_indices, channels_last, wrt, out)


@documented(_ADAPTIVE_MAX_POOL)
def adaptive_max_pool3d(
    dy: Any,
    x: Any,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    return adaptive_max_pool(3, dy, x, output_size, return_indices, channels_last, wrt, out)


@documented(_ADAPTIVE_AVG_POOL)
def adaptive_avg_pool1d(
    dy: Any,
    x: Any,
    output_size: OutputSize,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    return adaptive_avg_pool(1, dy, x, output_size, channels_last, wrt, out)


@documented(_ADAPTIVE_AVG_POOL)
def adaptive_avg_pool2d(
    dy: Any,
    x: Any,
    output_size: OutputSize,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    return adaptive_avg_pool(2, dy, x, output_size, channels_last, wrt, out)


@documented(_ADAPTIVE_AVG_POOL)
def adaptive_avg_pool3d(
    dy: Any,
    x: Any,
    output_size: OutputSize,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    return adaptive_avg_pool(3, dy, x, output_size, channels_last, wrt, out)


@documented(_MAX_UNPOOL)
def max_unpool1d(
    dy: Any,
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding)
    return max_unpool(1, dy, x, indices, window, output_size, channels_last, wrt, out)


@documented(_MAX_UNPOOL)
def max_unpool2d(
    dy: Any,
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding)
    return max_unpool(2, dy, x, indices, window, output_size, channels_last, wrt, out)


@documented(_MAX_UNPOOL)
def max_unpool3d(
    dy: Any,
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    window = (kernel_size, stride, padding)
    return max_unpool(3, dy, x, indices, window, output_size, channels_last, wrt, out)
