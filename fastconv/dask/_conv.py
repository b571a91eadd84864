"""Lazy forward and transposed convolution."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

import fastconv
from fastconv._conv.arguments import (
    Options,
    as_bias,
    as_residual,
    forward_options,
    resolve,
    transposed_options,
)
from fastconv._conv.arithmetic import arithmetic_of, limits_of
from fastconv._core.arguments import Ints, Padding
from fastconv._core.docstrings import documented
from fastconv._core.dtypes import Array
from fastconv._core.layout import Layout, layout_of
from fastconv.dask._borders import Border, padded
from fastconv.dask._graph import Axes, Cells, Graph, as_lazy, chunks_of, stand_in
from fastconv.dask._halos import forward_halo, output_chunks, transposed_halo

_CONV = """Lazy `fastconv.conv{rank}d`.

Chunks along the channel axis are joined, unless the kernel is bare. `residual` may be lazy too.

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
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
) -> da.Array:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return _convolve(fastconv.conv1d, 1, x, weight, bias, residual, options)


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
) -> da.Array:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return _convolve(fastconv.conv2d, 2, x, weight, bias, residual, options)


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
) -> da.Array:
    options = forward_options(
        stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )
    return _convolve(fastconv.conv3d, 3, x, weight, bias, residual, options)


_CONV_TRANSPOSE = """Lazy `fastconv.conv_transpose{rank}d`.

Chunks grow by the stride. Those along the channel axis are joined, unless the kernel is bare.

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
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
) -> da.Array:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return _convolve(fastconv.conv_transpose1d, 1, x, weight, bias, residual, options)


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
) -> da.Array:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return _convolve(fastconv.conv_transpose2d, 2, x, weight, bias, residual, options)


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
) -> da.Array:
    options = transposed_options(
        stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
    )
    return _convolve(fastconv.conv_transpose3d, 3, x, weight, bias, residual, options)


def _convolve(
    function: Callable[..., Any],
    rank: int,
    x: Any,
    weight: Any,
    bias: Any,
    residual: Any,
    options: Options,
) -> da.Array:
    x, weight = as_lazy(x, "x"), as_lazy(weight, "weight")
    layout, is_bare = layout_of(x.shape, rank, options.channels_last), weight.ndim == rank
    arithmetic = arithmetic_of(x.dtype, weight.dtype, options.dtype)
    filters, windows, result = resolve(layout, weight.shape, options)
    limits_of(options.clip, arithmetic)
    if bias is not None:
        bias = as_lazy(bias, "bias")
        as_bias(stand_in(bias), result.channels, is_bare, arithmetic.sums)
    if residual is not None:
        residual = as_lazy(residual, "residual")
        # Its shape and its dtype are checked apart, or the check could cast all of it.
        as_residual(np.broadcast_to(False, residual.shape), result.shape, arithmetic)
        as_residual(np.zeros((), residual.dtype), (), arithmetic)

    graph = Graph(function, x, weight, bias, residual, tuple(options))
    shared = options._replace(padding_mode="zeros", groups=1 if is_bare else options.groups)

    def task(outputs: Axes) -> tuple[Any, ...]:
        local, borders = shared.keywords(), None
        if options.padding_mode == "zeros":
            halos = list(
                map(
                    transposed_halo if filters.transposed else forward_halo,
                    outputs.spatial,
                    windows,
                )
            )
            cells: list[Cells] = [halo.cells for halo in halos]
            local["padding"] = [(halo.begin, max(halo.end, 0)) for halo in halos]
            if filters.transposed:
                local["output_padding"] = [max(-halo.end, 0) for halo in halos]
        else:
            borders = [
                Border.of(*axis, options.padding_mode) for axis in zip(outputs.spatial, windows)
            ]
            cells, local["padding"] = [border.cells() for border in borders], 0
        channels = outputs.channels if is_bare else range(layout.channels)
        own_bias = [outputs.channels] if bias is not None and bias.size > 1 else None
        return (
            partial(_convolve_chunk, partial(function, **local), borders, layout),
            graph.read(x, Axes(outputs.batch, channels, tuple(cells)).ordered(layout)),
            graph.read(weight),
            None if bias is None else graph.read(bias, own_bias),
            None if residual is None else graph.read(residual, outputs.ordered(layout)),
        )

    chunks = chunks_of(x, layout)
    spatial = [output_chunks(*axis, filters.transposed) for axis in zip(chunks.spatial, windows)]
    chunks = Axes(chunks.batch, chunks.channels if is_bare else (result.channels,), tuple(spatial))
    return graph.result(layout, chunks, arithmetic.result, task)


def _convolve_chunk(
    function: Callable[..., Any],
    borders: list[Border] | None,
    layout: Layout,
    x: Array,
    weight: Array,
    bias: Array | None,
    residual: Array | None,
) -> Any:
    return function(padded(x, borders, layout) if borders else x, weight, bias, residual=residual)
