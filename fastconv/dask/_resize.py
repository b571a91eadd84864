"""Lazy resizing and separable filters."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da

import fastconv
from fastconv._core.arguments import Ints
from fastconv._core.docstrings import documented
from fastconv._core.dtypes import Array
from fastconv._resize.api import Kernels, Reals
from fastconv._resize.filtering import check_blur, check_filter
from fastconv._resize.resizing import check_resize
from fastconv._resize.run import Call
from fastconv.dask._affine import scaled_chunks
from fastconv.dask._graph import Axes, Cells, Graph, as_lazy, check_size, chunks_of


def interpolate(
    x: Any,
    size: Ints | None = None,
    scale_factor: Reals | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    compat: str | None = None,
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    """Lazy `fastconv.interpolate`. Chunks scale with the array, up to Dask's configured size.

    Examples
    --------
    >>> x = da.from_array([0.0, 10.0, 20.0, 30.0, 40.0], chunks=2)
    >>> interpolate(x, size=2, mode="linear").compute()
    array([ 7.5, 32.5])
    """
    x = as_lazy(x, "x")
    options = (mode, align_corners, recompute_scale_factor, antialias, compat, dtype, channels_last)
    call = check_resize(x.shape, x.dtype, size, scale_factor, *options)
    return _in_chunks(fastconv.interpolate, x, call)


_GAUSSIAN_BLUR = """Lazy `fastconv.gaussian_blur{rank}d`. The chunks stay as they are.

Examples
--------
>>> x = da.from_array({open}0, 0, 100, 0, 0{close}, chunks=2)
>>> gaussian_blur{rank}d(x, sigma=0.8).compute()
array({open} 4, 23, 50, 23,  4{close})
"""

_SEPARABLE_FILTER = """Lazy `fastconv.separable_filter{rank}d`. The chunks stay as they are.

Examples
--------
>>> x = da.from_array({open}1, 4, 9, 16{close}, chunks=2)
>>> separable_filter{rank}d(x, [None] * ({rank} - 1) + [[-1, 0, 1]]).compute()
array({open} 0,  8, 12,  0{close})
"""


@documented(_GAUSSIAN_BLUR)
def gaussian_blur1d(
    x: Any,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    x = as_lazy(x, "x")
    call = check_blur(1, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return _in_chunks(fastconv.gaussian_blur1d, x, call)


@documented(_GAUSSIAN_BLUR)
def gaussian_blur2d(
    x: Any,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    x = as_lazy(x, "x")
    call = check_blur(2, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return _in_chunks(fastconv.gaussian_blur2d, x, call)


@documented(_GAUSSIAN_BLUR)
def gaussian_blur3d(
    x: Any,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    x = as_lazy(x, "x")
    call = check_blur(3, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return _in_chunks(fastconv.gaussian_blur3d, x, call)


@documented(_SEPARABLE_FILTER)
def separable_filter1d(
    x: Any,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    x = as_lazy(x, "x")
    call = check_filter(1, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return _in_chunks(fastconv.separable_filter1d, x, call)


@documented(_SEPARABLE_FILTER)
def separable_filter2d(
    x: Any,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    x = as_lazy(x, "x")
    call = check_filter(2, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return _in_chunks(fastconv.separable_filter2d, x, call)


@documented(_SEPARABLE_FILTER)
def separable_filter3d(
    x: Any,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
) -> da.Array:
    x = as_lazy(x, "x")
    call = check_filter(3, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return _in_chunks(fastconv.separable_filter3d, x, call)


def _in_chunks(function: Callable[..., Any], x: da.Array, call: Call) -> da.Array:
    graph, layout = Graph(function, x, call), call.x

    def task(outputs: Axes) -> tuple[Any, ...]:
        cells, part = call.part(outputs.spatial)
        box = outputs._replace(spatial=tuple(map(_wrapped, cells, layout.spatial)))
        return partial(_run, part), graph.read(x, box.ordered(layout))

    chunks, sizes = chunks_of(x, layout), call.result.spatial
    check_size(call.result.shape, call.dtype)
    if sizes != layout.spatial:
        steps = [before / after for before, after in zip(layout.spatial, sizes)]
        chunks = chunks._replace(spatial=scaled_chunks(chunks, sizes, steps, call.dtype.itemsize))
    return graph.result(layout, chunks, call.dtype, task)


def _wrapped(cells: range, size: int) -> Cells:
    """Circular padding reaches at most once around the axis, on each side."""
    before, after = range(size + cells.start, size), range(cells.stop - size)
    return before, range(max(cells.start, 0), min(cells.stop, size)), after


def _run(part: Call, crop: Array) -> Array:
    return part.for_crop(crop.shape).run(crop)
