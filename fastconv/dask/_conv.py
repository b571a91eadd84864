"""Lazy forward and transposed convolution."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

import fastconv
from fastconv._conv.arguments import Options, as_bias, forward_options, resolve, transposed_options
from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv._core.layout import layout_of
from fastconv.dask._graph import Axes, Graph, as_lazy, chunks_of, stand_in
from fastconv.dask._halos import forward_halo, output_chunks, transposed_halo

_CONV = """Lazy `fastconv.conv{rank}d`. Chunks along the channel axis are joined.

Examples
--------
>>> x = da.from_array({open}1.0, 4.0, 9.0, 16.0{close}, chunks=2)
>>> conv{rank}d(x, {open}-1.0, 1.0{close}).compute()
array({open}3., 5., 7.{close})
"""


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
) -> da.Array:
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return _convolve(fastconv.conv1d, 1, x, weight, bias, options)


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
) -> da.Array:
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return _convolve(fastconv.conv2d, 2, x, weight, bias, options)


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
) -> da.Array:
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return _convolve(fastconv.conv3d, 3, x, weight, bias, options)


_CONV_TRANSPOSE = """Lazy `fastconv.conv_transpose{rank}d`.

Chunks grow by the stride, and those along the channel axis are joined.

Examples
--------
>>> x = da.from_array({open}1.0, 2.0, 3.0{close}, chunks=2)
>>> conv_transpose{rank}d(x, {open}1.0, 1.0{close}).compute()
array({open}1., 3., 5., 3.{close})
"""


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
) -> da.Array:
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return _convolve(fastconv.conv_transpose1d, 1, x, weight, bias, options)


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
) -> da.Array:
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return _convolve(fastconv.conv_transpose2d, 2, x, weight, bias, options)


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
) -> da.Array:
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return _convolve(fastconv.conv_transpose3d, 3, x, weight, bias, options)


def _convolve(
    function: Callable[..., Any], rank: int, x: Any, weight: Any, bias: Any, options: Options
) -> da.Array:
    x, weight = as_lazy(x, "x"), as_lazy(weight, "weight")
    dtype = function(np.zeros((1,) * rank, x.dtype), np.zeros((1,) * rank, weight.dtype)).dtype
    layout = layout_of(x.shape, rank, options.channels_last)
    filters, windows, result = resolve(layout, weight.shape, options)
    if bias is not None:
        bias = as_lazy(bias, "bias")
        as_bias(stand_in(bias), result.channels)

    graph = Graph(function, x, weight, bias, tuple(options))
    parameters = [graph.read(array) for array in (weight, bias) if array is not None]
    halo_of = transposed_halo if filters.transposed else forward_halo
    shared = options.keywords()

    def task(outputs: Axes) -> tuple[Any, ...]:
        halos = list(map(halo_of, outputs.spatial, windows))
        local = shared | {"padding": [(halo.begin, max(halo.end, 0)) for halo in halos]}
        if filters.transposed:
            local["output_padding"] = [max(-halo.end, 0) for halo in halos]
        box = Axes(outputs.batch, range(layout.channels), tuple(halo.cells for halo in halos))
        return partial(function, **local), graph.read(x, box.ordered(layout)), *parameters

    chunks = chunks_of(x, layout)
    spatial = [output_chunks(*axis, filters.transposed) for axis in zip(chunks.spatial, windows)]
    return graph.result(layout, Axes(chunks.batch, (result.channels,), tuple(spatial)), dtype, task)
