"""Sampling images and volumes at the points of a grid."""

import numpy as np
from numpy.typing import ArrayLike

from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array
from fastconv._layout import layout_of
from fastconv._sample.options import check_options
from fastconv._sample.run import one_or_each, sample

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
    x, grid = as_native(x, "x"), as_native(grid, "grid")
    rank = grid.shape[-1] if grid.ndim else 0
    if rank not in (2, 3) or grid.ndim - rank not in (1, 2):
        raise ValueError(
            f"grid has shape {grid.shape}, but must be ([N,] H, W, 2) or ([N,] D, H, W, 3), with "
            f"(x, y[, z]) on the last axis{_grid_hint(grid.shape)}"
        )
    layout = layout_of(x, rank, channels_last)
    grid = one_or_each(grid, rank + 1, "grid", layout.batch)
    theta = _IDENTITY[rank] if units == "flow" else None
    return sample(x, layout, grid.shape[1:-1], grid, theta, options, fill, out)


def _grid_hint(shape: tuple[int, ...]) -> str:
    if shape[-1:] in ((2,), (3,)):
        return "; pass a list of points as points[None]" if len(shape) == 2 else ""
    for axis in (1, 0):
        if shape[axis : axis + 1] == (len(shape) - 1 - axis,):
            return f"; if they are on axis {axis}, pass np.moveaxis(grid, {axis}, -1)"
    return ""
