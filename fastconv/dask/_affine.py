"""Lazy warps by a matrix, in which each output chunk reads only the box that maps to it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import is_dask_collection
from dask.utils import parse_bytes
from numpy.typing import ArrayLike

import fastconv
from fastconv._core.arguments import Ints, per_axis
from fastconv._core.arrays import as_array
from fastconv._core.dtypes import Array, native
from fastconv._core.layout import layout_of
from fastconv._sample.options import check_options
from fastconv.dask._crops import Crop, crop
from fastconv.dask._graph import (
    Axes,
    Graph,
    Sizes,
    as_lazy,
    check_size,
    chunks_of,
    sizes_between,
    stand_in,
)
from fastconv.dask._mapping import Mapping
from fastconv.dask._sample import Edges, for_channels

_SLAB_POINTS = 1 << 16  # a chunk's positions are tabulated about this many at a time


def affine_sample(
    x: ArrayLike,
    theta: ArrayLike,
    size: Ints | None = None,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    fill: ArrayLike = 0,
    units: str = "normalized",
    ties: str = "even",
    nonfinite: str = "propagate",
    channels_last: bool = False,
) -> da.Array:
    """Lazy `fastconv.affine_sample`. Each output chunk reads only the box of `x` that it needs.

    `theta` decides those boxes, so it must be in memory.

    Examples
    --------
    >>> image = da.from_array([[10.0, 20.0, 40.0]], chunks=2)
    >>> affine_sample(image, [[1, 0, 0.5], [0, 1, 0]], units="pixels").compute()
    array([[15., 30., 20.]])
    """
    if is_dask_collection(theta):
        raise TypeError("theta is lazy, but decides which chunks are read: pass theta.compute()")
    checked = check_options(mode, padding_mode, align_corners, units, ties, nonfinite)
    options: dict[str, Any] = checked._asdict() | {"fill": fill, "channels_last": channels_last}
    image = as_lazy(x, "x")
    # A trial with no output checks the arguments. An empty image is refused only if there is one.
    trial_size = 0 if image.size else size
    dtype = fastconv.affine_sample(stand_in(image), theta, trial_size, **options).dtype
    given = as_array(theta, "theta")
    matrices = np.array(given, np.float64, ndmin=3)
    layout = layout_of(image.shape, matrices.shape[2] - 1, channels_last)
    cells = layout.spatial if size is None else per_axis(size, "size", len(layout.spatial), 0)
    check_size(layout.resized(cells).shape, dtype)
    mapping = Mapping.of(matrices, layout.spatial, cells, options)
    edges = Edges.of(layout, dtype, given.dtype, options)
    graph = Graph(fastconv.affine_sample, image, matrices, cells, options, edges.tolerance)

    def task(outputs: Axes) -> tuple[Any, ...]:
        own = mapping._replace(theta=mapping.theta[outputs.batch]) if len(matrices) > 1 else mapping
        crops = _crops(own, outputs.spatial, layout.spatial, options)
        box = outputs._replace(spatial=tuple(axis.cells for axis in crops))
        origin = [axis.origin for axis in reversed(crops)]
        local = for_channels(options, outputs.channels) | {"units": "pixels"}
        warp = partial(_warp_chunk, own, edges, outputs.spatial, origin, local)
        return warp, graph.read(image, box.ordered(layout))

    chunks = chunks_of(image, layout)
    spatial = scaled_chunks(chunks, cells, mapping.steps(cells), dtype.itemsize)
    return graph.result(layout, chunks._replace(spatial=spatial), dtype, task)


def scaled_chunks(
    chunks: Axes, size: Sizes, steps: list[float], itemsize: int
) -> tuple[Sizes, ...]:
    """A chunk may outgrow those of the image only up to Dask's configured size."""
    point_bytes = max(max(chunks.batch) * max(chunks.channels) * itemsize, 1)
    configured = parse_bytes(dask.config.get("array.chunk-size")) // point_bytes
    points = max(configured, math.prod(map(max, chunks.spatial)))
    shape = _halved(list(map(_chunk_length, chunks.spatial, size, steps)), points)
    return tuple(
        sizes
        if (sum(sizes), max(sizes)) == (cells, length)
        else sizes_between((), length or 1, cells)
        for sizes, cells, length in zip(chunks.spatial, size, shape)
    )


def _chunk_length(sizes: Sizes, cells: int, step: float) -> int:
    """Aim for chunks that read about one of the image's, and are no more in number."""
    if cells == sum(sizes):
        return max(sizes)
    in_proportion = -(-max(sizes) * cells // sum(sizes)) if any(sizes) else cells
    return min(max(round(max(sizes) / step) if step > 1 else max(sizes), in_proportion), cells)


def _halved(shape: Sequence[int], points: int) -> Sizes:
    """Halve the longest side of a box until it holds no more than `points`, or just one."""
    sides = list(shape)
    while math.prod(sides) > max(points, 1):
        sides[sides.index(max(sides))] -= max(sides) // 2
    return tuple(sides)


def _crops(
    mapping: Mapping, outputs: tuple[range, ...], lengths: Sizes, options: dict[str, Any]
) -> list[Crop]:
    bounds = mapping.bounds(outputs)
    if bounds is None:
        return [Crop(range(length), 0) for length in lengths]
    rules = options["mode"], options["padding_mode"], options["align_corners"]
    return [crop(low, high, length, *rules) for (low, high), length in zip(bounds, lengths)]


def _warp_chunk(
    mapping: Mapping,
    edges: Edges,
    outputs: tuple[range, ...],
    origin: list[float],
    options: dict[str, Any],
    x: Array,
) -> Array:
    layout = layout_of(x.shape, len(outputs), options["channels_last"])
    if not x.size:  # the chunk lies outside the image, so any image gives its fill
        x = np.zeros(layout.resized((1,) * len(outputs)).shape, x.dtype)
    shape = tuple(map(len, outputs))
    result = np.empty(layout.resized(shape).shape, native(x.dtype))
    slabs = normalize_chunks(_halved(shape, _SLAB_POINTS // len(mapping.theta)), shape)
    for slab in slices_from_chunks(slabs):
        grid = mapping.positions([cells[part] for cells, part in zip(outputs, slab)])
        edges.snap(grid)
        if options["mode"] == "nearest" and options["padding_mode"] == "circular":
            grid = _rounded(grid, options["ties"])  # moving by a period may turn a tie around
        for axis, offset in enumerate(origin):
            grid[..., axis] -= offset
        place = Axes(slice(None), slice(None), slab).ordered(layout)
        fastconv.grid_sample(x, grid, **options, out=result[place])
    return result


@np.errstate(invalid="ignore")
def _rounded(grid: Array, ties: str) -> Array:
    even: Array = np.rint(grid)
    if ties == "even":
        return even
    return np.where(np.abs(grid - even) == 0.5, grid + np.copysign(0.5, grid), even)
