"""Lazy sampling at the points of a grid."""

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

import fastconv
from fastconv._core.dtypes import Array, DType, native
from fastconv._core.layout import Layout, layout_of
from fastconv._sample.fill import check_fill, edge_tolerance
from fastconv._sample.options import check_options
from fastconv.dask._graph import Axes, Graph, Sizes, as_lazy, chunks_of, stand_in


class Edges(NamedTuple):
    """Puts a point that is within rounding of the image's edge on it, as the in-memory call does.

    A chunk's own call cannot: it sees only a part of the image, and points in float64.
    """

    lengths: Sizes
    margin: int  # the taps on each side of a point, beyond the nearest
    tolerance: float

    @classmethod
    def of(cls, layout: Layout, dtype: DType, points: DType, options: dict[str, Any]) -> "Edges":
        tolerance = 0.0
        if options["padding_mode"] == "zeros" and options["mode"] != "nearest":
            fill = check_fill(options["fill"], layout, dtype)
            tolerance = edge_tolerance(fill, native(points), layout.spatial)
        return cls(layout.spatial, int(options["mode"] == "bicubic"), tolerance)

    @np.errstate(invalid="ignore")
    def snap(self, grid: Array) -> None:
        """Change a grid in pixels, in place."""
        for axis, length in enumerate(self.lengths[::-1] if self.tolerance else ()):
            position, whole = grid[..., axis], np.rint(grid[..., axis])
            outside = (position < self.margin) | (position > length - 1 - self.margin)
            np.copyto(position, whole, where=outside & (abs(position - whole) <= self.tolerance))


def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    fill: ArrayLike = 0,
    units: str = "normalized",
    ties: str = "even",
    nonfinite: str = "propagate",
    channels_last: bool = False,
) -> da.Array:
    """Lazy `fastconv.grid_sample`. The result is chunked like the grid.

    A point may lie anywhere, so the spatial chunks of `x` are joined: one chunk of its batch and
    channel axes must fit in a worker's memory.

    Examples
    --------
    >>> image = da.from_array([[10.0, 20.0], [30.0, 40.0]], chunks=1)
    >>> grid_sample(image, [[(0, 0), (0.5, 0), (0.5, 0.5)]], units="pixels").compute()
    array([[10., 15., 25.]])
    """
    checked = check_options(mode, padding_mode, align_corners, units, ties, nonfinite)
    options: dict[str, Any] = checked._asdict() | {"fill": fill, "channels_last": channels_last}
    image, points = as_lazy(x, "x"), as_lazy(grid, "grid")
    dtype = fastconv.grid_sample(stand_in(image), _trial_grid(image, points), **options).dtype
    rank = points.shape[-1]
    layout = layout_of(image.shape, rank, channels_last)
    chunks = chunks_of(image, layout)
    image = image.rechunk(chunks._replace(spatial=(-1,) * rank).ordered(layout))
    points = points if points.ndim == rank + 2 else points[None]
    graph = Graph(fastconv.grid_sample, image, points, options)
    edges = Edges.of(layout, dtype, points.dtype, options)

    def task(outputs: Axes) -> tuple[Any, ...]:
        whole = outputs._replace(spatial=tuple(map(range, layout.spatial)))
        batch = outputs.batch if len(points) > 1 else range(1)
        return (
            partial(_sample_chunk, outputs.spatial, edges, for_channels(options, outputs.channels)),
            graph.read(image, whole.ordered(layout)),
            graph.read(points, [batch, *outputs.spatial, range(rank)]),
        )

    return graph.result(layout, chunks._replace(spatial=points.chunks[1:-1]), dtype, task)


def for_channels(options: dict[str, Any], channels: range) -> dict[str, Any]:
    """Narrow a fill with one value per channel to some of the channels."""
    fill = np.asarray(options["fill"], object).ravel().tolist()
    return options | {"fill": fill[channels.start : channels.stop] if len(fill) > 1 else fill[0]}


def _trial_grid(image: da.Array, points: da.Array) -> Array:
    """Return a grid that the in-memory function refuses if it would refuse the real one.

    It has no points, unless it is malformed or the image is empty: then nothing is sampled anyway.
    """
    rank = points.shape[-1] if points.ndim else 0
    well_formed = rank in (2, 3) and points.ndim - rank in (1, 2)
    return stand_in(points)[..., :0, :] if well_formed and image.size else stand_in(points)


def _sample_chunk(
    outputs: tuple[range, ...], edges: Edges, options: dict[str, Any], x: Array, grid: Array
) -> Any:
    if options["units"] == "flow":  # it starts from positions in the whole result
        grid, options = grid.astype(np.float64), options | {"units": "pixels"}
        for axis, positions in enumerate(reversed(np.ix_(*outputs))):
            grid[..., axis] += positions
        edges.snap(grid)
    return fastconv.grid_sample(x, grid, **options)
