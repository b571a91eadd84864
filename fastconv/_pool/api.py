"""The public functions of pooling and unpooling."""

from typing import Any, TypeAlias

from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv._core.dtypes import Array
from fastconv._pool import docstrings
from fastconv._pool.pooling import adaptive_avg_pool, adaptive_max_pool, avg_pool, extreme_pool
from fastconv._pool.unpooling import max_unpool

OutputSize: TypeAlias = Ints | tuple[int | None, ...] | None


@documented(docstrings.MAX_POOL)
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
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(1, False, x, window, return_indices, ignore_nan, channels_last, out)


@documented(docstrings.MAX_POOL)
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
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(2, False, x, window, return_indices, ignore_nan, channels_last, out)


@documented(docstrings.MAX_POOL)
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
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(3, False, x, window, return_indices, ignore_nan, channels_last, out)


@documented(docstrings.MIN_POOL)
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
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(1, True, x, window, return_indices, ignore_nan, channels_last, out)


@documented(docstrings.MIN_POOL)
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
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(2, True, x, window, return_indices, ignore_nan, channels_last, out)


@documented(docstrings.MIN_POOL)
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
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return extreme_pool(3, True, x, window, return_indices, ignore_nan, channels_last, out)


@documented(docstrings.AVG_POOL)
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
    out: Array | None = None,
) -> Array:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(
        1, x, window, count_include_pad, divisor_override, ignore_nan, channels_last, out
    )


@documented(docstrings.AVG_POOL)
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
    out: Array | None = None,
) -> Array:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(
        2, x, window, count_include_pad, divisor_override, ignore_nan, channels_last, out
    )


@documented(docstrings.AVG_POOL)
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
    out: Array | None = None,
) -> Array:
    window = (kernel_size, stride, padding, dilation, ceil_mode)
    return avg_pool(
        3, x, window, count_include_pad, divisor_override, ignore_nan, channels_last, out
    )


@documented(docstrings.ADAPTIVE_MAX_POOL)
def adaptive_max_pool1d(
    x: Any,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    return adaptive_max_pool(1, x, output_size, return_indices, channels_last, out)


@documented(docstrings.ADAPTIVE_MAX_POOL)
def adaptive_max_pool2d(
    x: Any,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    return adaptive_max_pool(2, x, output_size, return_indices, channels_last, out)


@documented(docstrings.ADAPTIVE_MAX_POOL)
def adaptive_max_pool3d(
    x: Any,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    return adaptive_max_pool(3, x, output_size, return_indices, channels_last, out)


@documented(docstrings.ADAPTIVE_AVG_POOL)
def adaptive_avg_pool1d(
    x: Any, output_size: OutputSize, *, channels_last: bool = False, out: Array | None = None
) -> Array:
    return adaptive_avg_pool(1, x, output_size, channels_last, out)


@documented(docstrings.ADAPTIVE_AVG_POOL)
def adaptive_avg_pool2d(
    x: Any, output_size: OutputSize, *, channels_last: bool = False, out: Array | None = None
) -> Array:
    return adaptive_avg_pool(2, x, output_size, channels_last, out)


@documented(docstrings.ADAPTIVE_AVG_POOL)
def adaptive_avg_pool3d(
    x: Any, output_size: OutputSize, *, channels_last: bool = False, out: Array | None = None
) -> Array:
    return adaptive_avg_pool(3, x, output_size, channels_last, out)


@documented(docstrings.MAX_UNPOOL)
def max_unpool1d(
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    return max_unpool(
        1, x, indices, (kernel_size, stride, padding), output_size, channels_last, out
    )


@documented(docstrings.MAX_UNPOOL)
def max_unpool2d(
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    return max_unpool(
        2, x, indices, (kernel_size, stride, padding), output_size, channels_last, out
    )


@documented(docstrings.MAX_UNPOOL)
def max_unpool3d(
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    return max_unpool(
        3, x, indices, (kernel_size, stride, padding), output_size, channels_last, out
    )
