"""Lazy sampling at the points of a grid."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

import fastconv
from fastconv._core.dtypes import Array
from fastconv._core.layout import layout_of
from fastconv._sample.options import check_options
from fastconv.dask._graph import Axes, Graph, as_lazy, chunks_of, stand_in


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

    def task(outputs: Axes) -> tuple[Any, ...]:
        whole = outputs._replace(spatial=tuple(map(range, layout.spatial)))
        batch = outputs.batch if len(points) > 1 else range(1)
        return (
            partial(_sample_chunk, outputs.spatial, for_channels(options, outputs.channels)),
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
    outputs: tuple[range, ...], options: dict[str, Any], x: Array, grid: Array
) -> Any:
    if options["units"] == "flow":  # it starts from positions in the whole result
        grid, options = grid.astype(np.float64), options | {"units": "pixels"}
        for axis, positions in enumerate(reversed(np.ix_(*outputs))):
            grid[..., axis] += positions
    return fastconv.grid_sample(x, grid, **options)
