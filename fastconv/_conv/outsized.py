"""Convolutions whose stride, dilation or padding is too large for the kernel's 64 bits.

Along such an axis, each pair of a window and a tap gets a cell of its own, and Python's integers
tell which cell of the real array that is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastconv._conv.arguments import Options
from fastconv._conv.arithmetic import arithmetic_of
from fastconv._core.dtypes import FLOAT64, Array, is_float, native
from fastconv._core.layout import Layout
from fastconv._core.windows import Window

_LARGEST = 1 << 56


def is_outsized(window: Window) -> bool:
    size, out_size, kernel, stride, dilation, begin, _ = window
    return (size + out_size) * stride + kernel * dilation + begin >= _LARGEST


def convolve_outsized(
    convolve: Callable[..., Array],
    x: Array,
    weight: Array,
    bias: Array | None,
    residual: Array | None,
    out: Array,
    result: Layout,
    windows: tuple[Window, ...],
    options: Options,
) -> None:
    """Fill `out`, given the function that runs an ordinary convolution."""
    sums_dtype = arithmetic_of(x.dtype, weight.dtype, options.dtype).sums
    wide = FLOAT64 if is_float(sums_dtype) else sums_dtype
    transposed, rank = options.output_padding is not None, len(windows)
    axes = [axis or 0 for axis in result.axes[-rank:]]
    outsized = [(axis, window) for axis, window in zip(axes, windows) if is_outsized(window)]
    tame = [
        window._replace(stride=window.kernel, dilation=1, begin=0, end=0)
        if is_outsized(window)
        else window
        for window in windows
    ]
    tamed = options._replace(
        clip=None,
        dtype=wide,
        stride=tuple(window.stride for window in tame),
        padding=tuple((window.begin, max(window.end, 0)) for window in tame),
        output_padding=tuple(max(-window.end, 0) for window in tame) if transposed else None,
        dilation=tuple(window.dilation for window in tame),
    )
    if not transposed:
        for axis, window in outsized:
            cells = tap_cells(window, window.out_size, window.size, options.padding_mode)
            x = with_a_zero(x, axis).take(cells, axis)
    y = convolve(x, weight, None, rank, tamed, None, None)
    for axis, window in outsized if transposed else ():
        sums = np.zeros((*y.shape[:axis], window.out_size + 1, *y.shape[axis + 1 :]), wide)
        before: tuple[Any, ...] = (slice(None),) * axis
        np.add.at(sums, (*before, tap_cells(window, window.size, window.out_size, "zeros")), y)
        y = sums[(*before, slice(-1))]
    # A kernel of a single one adds the epilogue.
    identity = Options(
        1, 0, None, 1, 1, options.channels_last, clip=options.clip, dtype=native(out.dtype)
    )
    convolve(y, np.ones((1,) * rank, wide), bias, rank, identity, residual, out)


def tap_cells(window: Window, count: int, size: int, padding_mode: str) -> Array:
    """The cell of each tap of `count` windows, on an axis of `size`. Zeros are cell `size`."""
    starts = np.arange(count).astype(object) * window.stride - window.begin
    cells = np.add.outer(starts, np.arange(window.kernel).astype(object) * window.dilation).ravel()
    if padding_mode == "replicate" or (padding_mode == "reflect" and size == 1):
        cells = cells.clip(0, size - 1)
    elif padding_mode == "circular":
        cells %= size
    elif padding_mode != "zeros":
        mirror = 2 * size - (2 if padding_mode == "reflect" else 1)
        cells %= mirror + (padding_mode == "symmetric")
        cells = np.minimum(cells, mirror - cells)
    return np.where((cells >= 0) & (cells < size), cells, size).astype(np.intp)


def with_a_zero(x: Array, axis: int) -> Array:
    return np.concatenate([x, np.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)], axis)
