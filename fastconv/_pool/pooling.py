"""Checking the arguments of a pooling, and handing it to the kernel."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arguments import as_flag, as_int, freeze, spread
from fastconv._core.arrays import as_array, deliver
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import Array, native, type_code
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import Window, as_ceil_mode, forward_windows
from fastconv._pool.kernel import LARGEST_COUNT, pool

_INT64 = np.dtype(np.int64)


class Geometry(NamedTuple):
    """The layout of a result, and its windows. An adaptive pooling lists none."""

    result: Layout
    windows: tuple[Window, ...]


def max_pool(
    rank: int,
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
    geometry = _sliding(rank, x, window, channels_last)
    return _maxima(x, geometry, out, return_indices, ignore_nan)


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
    x = as_array(x, "x")
    divisor = 0
    if divisor_override is not None:
        divisor = as_int(divisor_override, "divisor_override")
        if divisor == 0:
            raise ValueError("divisor_override must not be 0: pass None to divide by the count")
        divisor = max(min(divisor, LARGEST_COUNT), -LARGEST_COUNT)
    counts_padding = as_flag(count_include_pad, "count_include_pad")
    ignore_nan = as_flag(ignore_nan, "ignore_nan")
    geometry = _sliding(rank, x, window, channels_last)
    return _means(x, geometry, out, ignore_nan, counts_padding, divisor)


def adaptive_max_pool(
    rank: int, x: Any, output_size: Any, return_indices: Any, channels_last: Any, out: Any
) -> Any:
    return_indices = as_flag(return_indices, "return_indices")
    x = as_array(x, "x")
    return _maxima(x, _adaptive(rank, x, output_size, channels_last), out, return_indices, False)


def adaptive_avg_pool(rank: int, x: Any, output_size: Any, channels_last: Any, out: Any) -> Array:
    x = as_array(x, "x")
    return _means(x, _adaptive(rank, x, output_size, channels_last), out, False, False, 0)


def _sliding(rank: int, x: Array, window: tuple[Any, ...], channels_last: Any) -> Geometry:
    kernel_size, stride, padding, dilation, ceil_mode = window
    kernel_size, stride = freeze(kernel_size, "kernel_size"), freeze(stride, "stride")
    return _checked_windows(
        rank,
        x.shape,
        as_flag(channels_last, "channels_last"),
        kernel_size,
        kernel_size if stride is None or stride == () else stride,
        freeze(padding, "padding"),
        freeze(dilation, "dilation"),
        as_ceil_mode(ceil_mode),
    )


@lru_cache(maxsize=256)
def _checked_windows(
    rank: int, shape: tuple[int, ...], channels_last: bool, *window: Any
) -> Geometry:
    layout = layout_of(shape, rank, channels_last)
    windows = forward_windows(layout, *window)
    return Geometry(layout.resized(tuple([window.out_size for window in windows])), windows)


def _adaptive(rank: int, x: Array, output_size: Any, channels_last: Any) -> Geometry:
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
    return Geometry(layout.resized(tuple(sizes)), ())


def _means(
    x: Array, geometry: Geometry, out: Any, ignore_nan: bool, counts_padding: bool, divisor: int
) -> Array:
    if x.dtype.kind == "b":
        raise TypeError("x has dtype bool, which has no average: pass x.astype(np.float32)")
    means = geometry.result.destination(native(x.dtype), x, out, (x,))
    _fill(x, geometry, means, None, True, ignore_nan, counts_padding, divisor)
    return deliver(means, out)


def _maxima(x: Array, geometry: Geometry, out: Any, return_indices: bool, ignore_nan: bool) -> Any:
    if not return_indices:
        values = geometry.result.destination(native(x.dtype), x, out, (x,))
        _fill(x, geometry, values, None, False, ignore_nan, False, 0)
        return deliver(values, out)
    values_out, indices_out = _as_pair(out)
    values = geometry.result.destination(native(x.dtype), x, values_out, (x,), "out[0]")
    indices = geometry.result.destination(_INT64, x, indices_out, (x, values_out), "out[1]")
    _fill(x, geometry, values, indices, False, ignore_nan, False, 0)
    return deliver(values, values_out), deliver(indices, indices_out)


def _fill(
    x: Array, geometry: Geometry, values: Array, indices: Array | None, *options: int
) -> None:
    """The hand-over. The options are the last parameters of `pool`."""
    if values.size:
        axes = geometry.result.axes
        pool(
            canonical(x, axes),
            type_code(x.dtype),
            canonical(values, axes),
            type_code(values.dtype),
            None if indices is None else canonical(indices, axes),
            0 if indices is None else type_code(indices.dtype),
            geometry.windows,
            *options,
        )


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
