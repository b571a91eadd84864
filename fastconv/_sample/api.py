"""The public functions of sampling."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastconv._core.arguments import Ints, freeze, per_axis
from fastconv._core.arrays import as_array, deliver, destination, empty
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, Array, is_float, native, type_code
from fastconv._sample.checks import (
    GRID_AXES,
    CheckedCall,
    as_theta,
    check_affine_call,
    check_batch,
    check_grid_call,
    explain_options,
    spatial_size,
)
from fastconv._sample.fill import check_fill, edge_tolerance
from fastconv._sample.grids import fill_grid
from fastconv._sample.kernel import sample
from fastconv._sample.options import check_alignment

# The canonical axes of a matrix, by its number of axes.
THETA_AXES = {2: (None, None, None, 0, 1), 3: (0, None, None, 1, 2)}
# A flow is a grid plus the identity map.
IDENTITY = {rank: canonical(np.eye(rank, rank + 1), THETA_AXES[2]) for rank in (2, 3)}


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
    x, grid = as_array(x, "x"), as_array(grid, "grid")
    options = (channels_last, mode, padding_mode, align_corners, units, ties, nonfinite)
    try:
        call, axes = check_grid_call(x.shape, x.dtype, grid.shape, grid.dtype, *options)
    except TypeError:
        explain_options(*options)
        raise
    identity = IDENTITY[grid.shape[-1]] if call.is_flow else None
    return _run(call, x, grid, canonical(grid, axes), identity, fill, out)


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
    out: Array | None = None,
) -> Array:
    """Warp an image or a volume by an affine map or a homography, with no grid in memory.

    The result is that of `grid_sample` on a float64 grid.

    Parameters
    ----------
    x : array_like
        Shape ``([[N,] C,] [D,] H, W)``.
    theta : array_like
        Shape ``([N,] 2, 3)`` or ``([N,] 3, 4)``. It maps the output's ``(x, y[, z], 1)`` to the
        input's. One matrix may serve the whole batch. With one more row it is a homography: the
        coordinates are divided by what that row gives.
    size : sequence of int, optional
        The output's ``([D,] H, W)``. By default that of `x`.
    units : {"normalized", "pixels"}
        Of both the output and the input. With "pixels", `theta` is the matrix that
        ``cv2.warpAffine`` or ``cv2.warpPerspective`` takes with ``WARP_INVERSE_MAP``.
    mode, padding_mode, align_corners, fill, ties, nonfinite, channels_last, out
        As in `grid_sample`.

    Returns
    -------
    ndarray
        The dtype, axes and memory order of `x`, at the given size.

    Examples
    --------
    >>> shift = [[1, 0, 0.5], [0, 1, 0]]
    >>> affine_sample([[10.0, 20.0, 40.0]], shift, units="pixels")
    array([[15., 30., 20.]])
    """
    x, theta, size = as_array(x, "x"), as_theta(theta), freeze(size, "size")
    options = (channels_last, mode, padding_mode, align_corners, units, ties, nonfinite)
    try:
        call = check_affine_call(x.shape, x.dtype, theta.shape, theta.dtype, size, *options)
    except TypeError:
        explain_options(*options)
        raise
    return _run(call, x, theta, None, canonical(theta, THETA_AXES[theta.ndim]), fill, out)


def affine_grid(
    theta: ArrayLike, size: Ints, align_corners: bool = False, *, out: Array | None = None
) -> Array:
    """Make the grid of an affine map or a homography, for `grid_sample`.

    Parameters
    ----------
    theta : array_like
        Shape ``([N,] 2, 3)`` or ``([N,] 3, 4)``. It maps the output's normalised
        ``(x, y[, z], 1)`` to the input's. With one more row it is a homography.
    size : sequence of int
        The output's ``([D,] H, W)``, or its ``(N, C, [D,] H, W)``.
    align_corners : bool
        As in `grid_sample`.
    out : ndarray, optional
        Receives the result.

    Returns
    -------
    ndarray
        Shape ``([N,] [D,] H, W, 2 or 3)``, in the dtype of `theta`; float64 if that is an integer.

    See Also
    --------
    affine_sample : Samples through the map, with no grid in memory.

    Examples
    --------
    >>> affine_grid([[1, 0, 0], [0, 1, 0]], (1, 2))
    array([[[-0.5,  0. ],
            [ 0.5,  0. ]]])
    """
    align_corners = check_alignment(align_corners)
    theta = as_theta(theta)
    rank, batch_axis = theta.shape[-1] - 1, theta.shape[:-2]
    given = freeze(size, "size")
    if isinstance(given, tuple) and len(given) == rank + 2:
        batch_axis, given = per_axis(given, "size", rank + 2, 0)[:1], given[2:]
    cells = spatial_size(given, rank)
    check_batch(theta.shape, 2, "theta", math.prod(batch_axis))

    dtype = native(theta.dtype) if is_float(theta.dtype) else FLOAT64
    grid = destination((*batch_axis, *cells, rank), dtype, out, (theta,))
    if grid.size:
        fill_grid(
            canonical(theta, THETA_AXES[theta.ndim]),
            type_code(theta.dtype),
            canonical(grid, GRID_AXES[rank, grid.ndim]),
            type_code(grid.dtype),
            align_corners,
        )
    return deliver(grid, out)


def _run(
    call: CheckedCall, x: Array, points: Array, grid: Any, theta: Any, fill: Any, out: Array | None
) -> Array:
    """Sample through the canonical `grid` and `theta`. `points` is the one that the user gave."""
    layout, dtype, tolerance = call.layout, call.dtype, 0.0
    if type(fill) is int and not fill:
        fill = call.zero_fill
    else:
        fill = check_fill(fill, layout, dtype)
        if call.blends_fill:
            tolerance = edge_tolerance(fill, points.dtype, layout.spatial)
    if out is None and x.flags.c_contiguous:  # a tiny call notices even the calls that this saves
        result = empty(call.result_layout.shape, dtype)
    else:
        result = call.result_layout.destination(dtype, x, out, (x, points))
    if result.size:
        image, target = canonical(x, layout.axes), canonical(result, layout.axes)
        result_type = type_code(result.dtype)
        sample(
            image,
            target,
            result_type,
            grid,
            theta,
            call.codes,
            fill.table,
            fill.is_finite,
            tolerance,
        )
    return deliver(result, out)
