"""The signatures of the poolings, for each rank. Each passes all its arguments on."""

from typing import Any

from ._dtypes import Array
from ._pool import adaptive_avg_pool, adaptive_max_pool, avg_pool, extreme_pool, max_unpool


def max_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.max_pool1d`."""
    return extreme_pool(1, False, **locals())


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.max_pool2d`."""
    return extreme_pool(2, False, **locals())


def max_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.max_pool3d`."""
    return extreme_pool(3, False, **locals())


def min_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.min_pool1d`."""
    return extreme_pool(1, True, **locals())


def min_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.min_pool2d`."""
    return extreme_pool(2, True, **locals())


def min_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.min_pool3d`."""
    return extreme_pool(3, True, **locals())


def avg_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Any = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.avg_pool1d`."""
    return avg_pool(1, **locals())


def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Any = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.avg_pool2d`."""
    return avg_pool(2, **locals())


def avg_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Any = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.avg_pool3d`."""
    return avg_pool(3, **locals())


def adaptive_max_pool1d(
    x: Any,
    output_size: Any,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.adaptive_max_pool1d`."""
    return adaptive_max_pool(1, **locals())


def adaptive_max_pool2d(
    x: Any,
    output_size: Any,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.adaptive_max_pool2d`."""
    return adaptive_max_pool(2, **locals())


def adaptive_max_pool3d(
    x: Any,
    output_size: Any,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Any = None,
) -> Any:
    """Plain NumPy twin of `fastconv.adaptive_max_pool3d`."""
    return adaptive_max_pool(3, **locals())


def adaptive_avg_pool1d(
    x: Any, output_size: Any, *, channels_last: bool = False, out: Array | None = None
) -> Array:
    """Plain NumPy twin of `fastconv.adaptive_avg_pool1d`."""
    return adaptive_avg_pool(1, **locals())


def adaptive_avg_pool2d(
    x: Any, output_size: Any, *, channels_last: bool = False, out: Array | None = None
) -> Array:
    """Plain NumPy twin of `fastconv.adaptive_avg_pool2d`."""
    return adaptive_avg_pool(2, **locals())


def adaptive_avg_pool3d(
    x: Any, output_size: Any, *, channels_last: bool = False, out: Array | None = None
) -> Array:
    """Plain NumPy twin of `fastconv.adaptive_avg_pool3d`."""
    return adaptive_avg_pool(3, **locals())


def max_unpool1d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    output_size: Any = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.max_unpool1d`."""
    return max_unpool(1, **locals())


def max_unpool2d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    output_size: Any = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.max_unpool2d`."""
    return max_unpool(2, **locals())


def max_unpool3d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    output_size: Any = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.max_unpool3d`."""
    return max_unpool(3, **locals())
