"""The public functions of sampling."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastconv._core.arguments import Ints, freeze, per_axis
from fastconv._core.arrays import as_array, deliver, destination
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, Array, is_float, native, type_code
from fastconv._core.layout import Layout, layout_of
from fastconv._sample.fill import check_fill, edge_tolerance
from fastconv._sample.grids import fill_grid
from fastconv._sample.kernel import sample
from fastconv._sample.options import Options, check_alignment, check_options, option_codes
from fastconv._sample.warps import as_grid, as_theta, check_batch, spatial_size

# The canonical axes of a grid and of a matrix, by their shapes' last entry and number of axes.
_GRID_AXES = {
    (2, 3): (None, 2, None, 0, 1),
    (2, 4): (0, 3, None, 1, 2),
    (3, 4): (None, 3, 0, 1, 2),
    (3, 5): (0, 4, 1, 2, 3),
}
_THETA_AXES = {2: (None, None, None, 0, 1), 3: (0, None, None, 1, 2)}
_FILL_AXES = (0, 1, None, None, None)
# A flow is a grid plus the identity map.
_IDENTITY = {rank: np.eye(rank, rank + 1) for rank in (2, 3)}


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
    x, grid = as_array(x, "x"), as_grid(grid)
    rank = grid.shape[-1]
    layout = layout_of(x.shape, rank, channels_last)
    check_batch(grid, rank + 1, "grid", layout.batch)
    theta = _IDENTITY[rank] if units == "flow" else None
    return _run(x, layout, grid.shape[-1 - rank : -1], grid, theta, options, fill, out)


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
    """Warp an image or a volume by an affine map, with no grid in memory.

    The result is that of `grid_sample` on a float64 grid.

    Parameters
    ----------
    x : array_like
        Shape ``([[N,] C,] [D,] H, W)``.
    theta : array_like
        Shape ``([N,] 2, 3)`` or ``([N,] 3, 4)``. It maps the output's ``(x, y[, z], 1)`` to the
        input's. One matrix may serve the whole batch.
    size : sequence of int, optional
        The output's ``([D,] H, W)``. By default that of `x`.
    units : {"normalized", "pixels"}
        Of both the output and the input. With "pixels", `theta` is the matrix that
        ``cv2.warpAffine`` takes with ``WARP_INVERSE_MAP``.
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
    options = check_options(mode, padding_mode, align_corners, units, ties, nonfinite)
    if units == "flow":
        raise ValueError(
            "units must be 'normalized' or 'pixels' for an affine map, got 'flow': add the "
            "identity to theta, and pass units='pixels'"
        )
    x, theta = as_array(x, "x"), as_theta(theta)
    rank = theta.shape[-2]
    layout = layout_of(x.shape, rank, channels_last)
    cells = layout.spatial if size is None else spatial_size(size, rank)
    check_batch(theta, 2, "theta", layout.batch)
    return _run(x, layout, cells, None, theta, options, fill, out)


def affine_grid(
    theta: ArrayLike, size: Ints, align_corners: bool = False, *, out: Array | None = None
) -> Array:
    """Make the grid of an affine map, for `grid_sample`.

    Parameters
    ----------
    theta : array_like
        Shape ``([N,] 2, 3)`` or ``([N,] 3, 4)``. It maps the output's normalised
        ``(x, y[, z], 1)`` to the input's.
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
    rank, batch_axis = theta.shape[-2], theta.shape[:-2]
    given = freeze(size, "size")
    if isinstance(given, tuple) and len(given) == rank + 2:
        batch_axis, given = per_axis(given, "size", rank + 2, 0)[:1], given[2:]
    cells = spatial_size(given, rank)
    check_batch(theta, 2, "theta", math.prod(batch_axis))

    dtype = native(theta.dtype) if is_float(theta.dtype) else FLOAT64
    grid = destination((*batch_axis, *cells, rank), dtype, out, (theta,))
    if grid.size:
        fill_grid(
            canonical(theta, _THETA_AXES[theta.ndim]),
            type_code(theta.dtype),
            canonical(grid, _GRID_AXES[rank, grid.ndim]),
            type_code(grid.dtype),
            align_corners,
        )
    return deliver(grid, out)


def _run(
    x: Array,
    layout: Layout,
    size: tuple[int, ...],
    grid: Array | None,
    theta: Array | None,
    options: Options,
    fill: ArrayLike,
    out: Array | None,
) -> Array:
    """Sample at the points of a grid, of a matrix, or of their sum."""
    dtype, rank, result_layout = native(x.dtype), len(size), layout.resized(size)
    blends = options.mode != "nearest"
    if blends and dtype.kind == "b":
        raise TypeError(
            f"x has dtype bool, which mode={options.mode!r} cannot blend: pass mode='nearest', "
            "or cast it, as in x.astype(np.float32)"
        )
    if 0 in layout.spatial and 0 not in result_layout.shape:
        raise ValueError(f"x has shape {layout.shape}, so there are no pixels to sample")
    fills = check_fill(fill, layout, dtype)
    result = result_layout.destination(dtype, x, out, (x, grid, theta))
    if not result.size:
        return deliver(result, out)

    tolerance = 0.0
    if blends and options.padding_mode == "zeros":
        points = theta if grid is None else grid
        assert points is not None
        tolerance = edge_tolerance(fills, points.dtype, layout.spatial)
    sample(
        canonical(x, layout.axes),
        type_code(x.dtype),
        canonical(result, layout.axes),
        type_code(result.dtype),
        None if grid is None else canonical(grid, _GRID_AXES[rank, grid.ndim]),
        0 if grid is None else type_code(grid.dtype),
        None if theta is None else canonical(theta, _THETA_AXES[theta.ndim]),
        0 if theta is None else type_code(theta.dtype),
        canonical(fills.table, _FILL_AXES),
        type_code(dtype),
        rank,
        option_codes(options),
        fills.is_finite,
        tolerance,
    )
    return deliver(result, out)
