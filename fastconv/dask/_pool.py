"""Lazy maximum, minimum and average pooling."""

from typing import Any

import dask.array as da

from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv.dask._pooling import avg_pool, extreme_pool

_MAX_POOL = """Lazy `fastconv.max_pool{rank}d`. Indices count within the whole array's plane.

Examples
--------
>>> x = da.from_array({open}3, 1, 4, 1, 5, 9{close}, chunks=3)
>>> da.compute(*max_pool{rank}d(x, ({ones}2,), return_indices=True))
(array({open}3, 4, 9{close}), array({open}0, 2, 5{close}))
"""


@documented(_MAX_POOL)
def max_pool1d(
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
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool("max", 1, x, window, return_indices, ignore_nan, channels_last)


@documented(_MAX_POOL)
def max_pool2d(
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
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool("max", 2, x, window, return_indices, ignore_nan, channels_last)


@documented(_MAX_POOL)
def max_pool3d(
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
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool("max", 3, x, window, return_indices, ignore_nan, channels_last)


_MIN_POOL = """Lazy `fastconv.min_pool{rank}d`. Indices count within the whole array's plane.

Examples
--------
>>> x = da.from_array({open}3, 1, 4, 1, 5, 9{close}, chunks=3)
>>> da.compute(*min_pool{rank}d(x, ({ones}2,), return_indices=True))
(array({open}1, 1, 5{close}), array({open}1, 3, 4{close}))
"""


@documented(_MIN_POOL)
def min_pool1d(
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
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool("min", 1, x, window, return_indices, ignore_nan, channels_last)


@documented(_MIN_POOL)
def min_pool2d(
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
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool("min", 2, x, window, return_indices, ignore_nan, channels_last)


@documented(_MIN_POOL)
def min_pool3d(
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
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool("min", 3, x, window, return_indices, ignore_nan, channels_last)


_AVG_POOL = """Lazy `fastconv.avg_pool{rank}d`.

Examples
--------
>>> x = da.from_array({open}3.0, 1.0, 4.0, 1.0, 5.0, 9.0{close}, chunks=3)
>>> avg_pool{rank}d(x, ({ones}2,)).compute()
array({open}2. , 2.5, 7. {close})
"""


@documented(_AVG_POOL)
def avg_pool1d(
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
) -> da.Array:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(1, x, window, count_include_pad, divisor_override, ignore_nan, channels_last)


@documented(_AVG_POOL)
def avg_pool2d(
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
) -> da.Array:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(2, x, window, count_include_pad, divisor_override, ignore_nan, channels_last)


@documented(_AVG_POOL)
def avg_pool3d(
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
) -> da.Array:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(3, x, window, count_include_pad, divisor_override, ignore_nan, channels_last)
