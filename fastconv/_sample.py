"""Sampling images and volumes at the points of a grid."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastconv._arrays import as_array, deliver
from fastconv._dtypes import FLOAT32, Array, as_storage, is_float, promote
from fastconv._layout import Layout, layout_of
from fastconv._sample_plan import Options, check_options, fill_table, plan_sampling
from fastconv._threads import launch

# A flow is a grid plus the identity map.
_IDENTITY = {rank: np.eye(rank, rank + 1)[None] for rank in (2, 3)}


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
    out: Array | None = None,
) -> Array:
    """Read an image or a volume at arbitrary points.

    Parameters
    ----------
    x : array_like
        Shape ``([[N,] C,] [D,] H, W)``. Floats, integers or, with ``mode="nearest"``, bools.
    grid : array_like
        Shape ``([N,] H_out, W_out, 2)`` or ``([N,] D_out, H_out, W_out, 3)``, of any real dtype.
        The last axis is ``(x, y[, z])``. One grid may serve the whole batch.
    mode : {"bilinear", "nearest", "bicubic"}
        Each works on volumes too.
    padding_mode : {"zeros", "border", "reflection", "circular"}
        What lies outside the image. With "zeros" it is `fill`.
    align_corners : bool
        If true, -1 and 1 are the centres of the outermost pixels, and otherwise their outer
        edges. In any units, this is also where "reflection" puts its mirrors.
    fill : scalar or array_like
        One value, or one for each channel, that the dtype of `x` can hold.
    units : {"normalized", "pixels", "flow"}
        The grid holds coordinates from -1 to 1, pixel coordinates, or displacements in pixels
        from each output position.
    ties : {"even", "away"}
        Whether "nearest" takes a point halfway between pixels to the even one, or away from zero.
    nonfinite : {"propagate", "center"}
        By default an infinite coordinate is far outside, and NaN gives NaN (for integers, `fill`).
        With "center" and border padding, such points sample the image's centre.
    channels_last : bool
        The channel axis of `x` and of the result comes last.
    out : ndarray, optional
        Receives the result.

    Returns
    -------
    ndarray
        The dtype, axes and memory order of `x`, at the grid's size. Integers round to nearest
        and saturate.

    Examples
    --------
    >>> image = np.array([[10.0, 20.0], [30.0, 40.0]])
    >>> grid_sample(image, [[(0, 0), (0.5, 0), (0.5, 0.5)]], units="pixels")
    array([[10., 15., 25.]])
    """
    options = check_options(mode, padding_mode, align_corners, units, ties, nonfinite)
    x, grid = as_array(x, "x"), as_array(grid, "grid")
    rank = grid.shape[-1] if grid.ndim else 0
    if rank not in (2, 3) or grid.ndim - rank not in (1, 2):
        raise ValueError(
            f"grid has shape {grid.shape}, but must be ([N,] H, W, 2) or ([N,] D, H, W, 3), with "
            "(x, y[, z]) on the last axis; pass a list of points as points[None]"
        )
    layout = layout_of(x, rank, channels_last)
    grid = one_or_each(grid, rank + 1, "grid", layout.batch)
    theta = _IDENTITY[rank] if units == "flow" else None
    return sample(x, layout, grid.shape[1:-1], grid, theta, options, fill, out)


def one_or_each(array: Array, ndim: int, name: str, batch: int) -> Array:
    """Give an array of `ndim` axes for each image a batch axis, of 1 if all images share it."""
    if array.ndim == ndim:
        return array[None]
    if len(array) not in (1, batch):
        raise ValueError(
            f"{name} has a batch of {len(array)}, but there are {batch} images: pass one for each, "
            "or one for all"
        )
    return array if array.strides[0] else array[:1]


def sample(
    x: Array,
    layout: Layout,
    size: tuple[int, ...],
    grid: Array | None,
    theta: Array | None,
    options: Options,
    fill: Any,
    out: Array | None,
) -> Array:
    """Sample at the points of a batch of grids, of float64 matrices, or of their sum."""
    grid_dtype = None
    if grid is not None:
        grid_dtype = grid.dtype if is_float(grid.dtype) else promote(grid.dtype, FLOAT32)
    plan = plan_sampling(layout, x.dtype, size, grid_dtype, options)
    fills = fill_table(fill, layout, x.dtype, plan.carrier)
    result = plan.result.destination(x.dtype, out, (x, grid, theta))
    if result.size:
        shape = (layout.batch, plan.planes, -1)
        image = as_storage(layout.memory(x, shape).view(plan.carrier))
        target = as_storage(plan.result.memory(result, shape).view(plan.carrier))
        if grid is not None:
            grid = np.ascontiguousarray(grid, grid_dtype).reshape(len(grid), -1).view(np.uint8)
        if theta is not None:
            theta = theta.reshape(len(theta), -1)
        launch(plan.kernel, plan.nanoseconds, plan.sampler, target, image, grid, theta, fills)
    return deliver(result, out)
