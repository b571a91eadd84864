"""Checking the arguments of a pooling, and handing it to the kernel."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from fastconv._core.arguments import as_flag, as_int, freeze, spread
from fastconv._core.arrays import as_array, deliver
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import Array, native, type_code
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import Window, as_ceil_mode, forward_windows
from fastconv._pool.kernel import LARGEST_COUNT, pool

_INT64 = np.dtype(np.int64)


Windows: TypeAlias = tuple[Window, ...]
# The layout of a result, and its windows. An adaptive pooling lists none.
Geometry: TypeAlias = tuple[Layout, Windows]


def extreme_pool(
    rank: int,
    minimises: bool,
    x: Any,
    window: tuple[Any, ...],
    return_indices: Any,
    ignore_nan: Any,
    channels_last: Any,
    out: Any,
) -> Any:
    """`window` is the kernel size, the stride, the padding, the dilation and `ceil_mode`."""
    x = as_array(x, "x")
    return_indices = as_flag(return_indices, "return_indices")
    ignore_nan = as_flag(ignore_nan, "ignore_nan")
    geometry = sliding_geometry(rank, x, window, channels_last)
    if return_indices:
        return _pool_with_indices(x, geometry, out, ignore_nan, minimises)
    return _pool(x, geometry, out, False, ignore_nan, minimises=minimises)


def as_divisor(divisor_override: Any) -> int:
    """The kernels take 0 for dividing by the count."""
    if divisor_override is None:
        return 0
    divisor = as_int(divisor_override, "divisor_override")
    if divisor == 0:
        raise ValueError("divisor_override must not be 0: pass None to divide by the count")
    return max(min(divisor, LARGEST_COUNT), -LARGEST_COUNT)


def avg_pool(
    rank: int,
    x: Any,
    window: tuple[Any, ...],
    count_include_pad: Any,
    divisor_override: Any,
    ignore_nan: Any,
    channels_last: Any,
    out: Any,
) -> Array:
    x, divisor = as_array(x, "x"), as_divisor(divisor_override)
    counts_padding = as_flag(count_include_pad, "count_include_pad")
    ignore_nan = as_flag(ignore_nan, "ignore_nan")
    geometry = sliding_geometry(rank, x, window, channels_last)
    return _pool(x, geometry, out, True, ignore_nan, counts_padding, divisor)


def adaptive_max_pool(
    rank: int, x: Any, output_size: Any, return_indices: Any, channels_last: Any, out: Any
) -> Any:
    return_indices = as_flag(return_indices, "return_indices")
    x = as_array(x, "x")
    geometry = adaptive_geometry(rank, x, output_size, channels_last)
    if return_indices:
        return _pool_with_indices(x, geometry, out)
    return _pool(x, geometry, out, averages=False)


def adaptive_avg_pool(rank: int, x: Any, output_size: Any, channels_last: Any, out: Any) -> Array:
    x = as_array(x, "x")
    return _pool(x, adaptive_geometry(rank, x, output_size, channels_last), out, averages=True)


def sliding_geometry(rank: int, x: Array, window: tuple[Any, ...], channels_last: Any) -> Geometry:
    kernel_size, stride, padding, dilation, ceil_mode = window
    if not (type(kernel_size) is type(padding) is type(dilation) is int):
        kernel_size = freeze(kernel_size, "kernel_size")
        padding, dilation = freeze(padding, "padding"), freeze(dilation, "dilation")
    if stride is None or (stride := freeze(stride, "stride")) == ():
        stride = kernel_size
    if not (type(ceil_mode) is type(channels_last) is bool):
        ceil_mode, channels_last = as_ceil_mode(ceil_mode), as_flag(channels_last, "channels_last")
    return _checked_windows(
        rank, x.shape, channels_last, kernel_size, stride, padding, dilation, ceil_mode
    )


@lru_cache(maxsize=256)
def _checked_windows(
    rank: int, shape: tuple[int, ...], channels_last: bool, *window: Any
) -> Geometry:
    layout = layout_of(shape, rank, channels_last)
    windows = forward_windows(layout, *window)
    return layout.resized(tuple([window.out_size for window in windows])), windows


def adaptive_geometry(rank: int, x: Array, output_size: Any, channels_last: Any) -> Geometry:
    channels_last = as_flag(channels_last, "channels_last")
    return _checked_sizes(rank, x.shape, channels_last, freeze(output_size, "output_size"))


@lru_cache(maxsize=256)
def _checked_sizes(
    rank: int, shape: tuple[int, ...], channels_last: bool, output_size: Any
) -> Geometry:
    layout = layout_of(shape, rank, channels_last)
    sizes = [
        size if wanted is None else as_int(wanted, "output_size", 0)
        for size, wanted in zip(layout.spatial, spread(output_size, "output_size", rank))
    ]
    return layout.resized(tuple(sizes)), ()


def _pool(
    x: Array,
    geometry: Geometry,
    out: Any,
    averages: bool,
    ignore_nan: bool = False,
    counts_padding: bool = False,
    divisor: int = 0,
    minimises: bool = False,
) -> Array:
    (layout, windows), dtype = geometry, x.dtype
    if averages and dtype.kind == "b":
        raise TypeError("x has dtype bool, which has no average: pass x.astype(np.float32)")
    values = layout.destination(native(dtype), x, out, (x,))
    if values.size:
        pool(
            canonical(x, layout.axes),
            type_code(dtype),
            canonical(values, layout.axes),
            type_code(values.dtype),
            windows,
            ignore_nan,
            minimises,
            averages,
            counts_padding,
            divisor,
        )
    return values if out is None else deliver(values, out)


def _pool_with_indices(
    x: Array, geometry: Geometry, out: Any, ignore_nan: bool = False, minimises: bool = False
) -> tuple[Array, Array]:
    (layout, windows), (values_out, indices_out) = geometry, _as_pair(out)
    values = layout.destination(native(x.dtype), x, values_out, (x,), "out[0]")
    indices = layout.destination(_INT64, x, indices_out, (x, values_out), "out[1]")
    if values.size:
        pool(
            canonical(x, layout.axes),
            type_code(x.dtype),
            canonical(values, layout.axes),
            type_code(values.dtype),
            windows,
            ignore_nan,
            minimises,
            indices=canonical(indices, layout.axes),
            indices_type=type_code(indices.dtype),
        )
    return deliver(values, values_out), deliver(indices, indices_out)


def _as_pair(out: Any) -> tuple[Any, Any]:
    if out is None:
        return None, None
    if not isinstance(out, tuple | list) or len(out) != 2:
        given = f"{len(out)} entries" if isinstance(out, tuple | list) else type(out).__name__
        raise TypeError(
            f"with return_indices=True, out must be a (values, indices) pair of arrays, got {given}"
        )
    values, indices = out
    if all(isinstance(array, np.ndarray) for array in out) and np.shares_memory(values, indices):
        raise ValueError("out[0] and out[1] overlap: give values and indices an array each")
    return values, indices
