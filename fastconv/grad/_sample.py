"""The gradients of sampling."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastconv._core.arguments import Ints, freeze, per_axis
from fastconv._core.arrays import as_array
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, Array, type_code
from fastconv._core.layout import Axes
from fastconv._sample.api import IDENTITY, THETA_AXES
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
from fastconv._sample.gradient_image import image_gradient
from fastconv._sample.gradient_warp import warp_gradient
from fastconv._sample.options import check_options
from fastconv.grad._request import Gradients, Request, Wrt, as_dy


def grid_sample(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    """Gradients of `fastconv.grid_sample`.

    Parameters
    ----------
    dy : array_like
        The gradient to the result, of its shape.
    x, grid, mode, padding_mode, align_corners, fill, units, ties, nonfinite, channels_last
        As for `fastconv.grid_sample`. The gradient to `x` does not read `x`. That to the grid takes
        an image of integers as its values, and ignores the rounding of the result.
    wrt : {"x", "grid"}, or a tuple of them
    out : ndarray, or a tuple of them, optional

    Returns
    -------
    ndarray, or a tuple of them
        Each has its argument's shape, dtype and memory order.

    Examples
    --------
    >>> grid_sample([[1.0]], [[10.0, 30.0]], [[(0.25, 0)]], "bilinear", "border", units="pixels",
    ...             wrt=("x", "grid"))
    (array([[0.75, 0.25]]), array([[[20.,  0.]]]))
    """
    x, grid = as_array(x, "x"), as_array(grid, "grid")
    options = (channels_last, mode, padding_mode, align_corners, units, ties, nonfinite)
    try:
        call, axes = check_grid_call(x.shape, x.dtype, grid.shape, grid.dtype, *options)
    except TypeError:
        explain_options(*options)
        raise
    return _differentiate(call, dy, x, "grid", grid, axes, fill, wrt, out)


def affine_sample(
    dy: Any,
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
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    """Gradients of `fastconv.affine_sample`, with no grid in memory.

    Parameters
    ----------
    dy : array_like
        The gradient to the result, of its shape.
    x, theta, size, mode, padding_mode, align_corners, fill, units, ties, nonfinite, channels_last
        As for `fastconv.affine_sample`, and read as `grid_sample` here reads them.
    wrt : {"x", "theta"}, or a tuple of them
    out : ndarray, or a tuple of them, optional

    Returns
    -------
    ndarray, or a tuple of them
        Each has its argument's shape, dtype and memory order.

    Examples
    --------
    >>> shift = [[1, 0, 0.5], [0, 1, 0]]
    >>> affine_sample([[1.0, 1.0]], [[10.0, 20.0, 40.0]], shift, (1, 2), units="pixels",
    ...               padding_mode="border", wrt="theta")
    array([[20.,  0., 30.],
           [ 0.,  0.,  0.]])
    """
    x, theta, size = as_array(x, "x"), as_theta(theta), freeze(size, "size")
    options = (channels_last, mode, padding_mode, align_corners, units, ties, nonfinite)
    try:
        call = check_affine_call(x.shape, x.dtype, theta.shape, theta.dtype, size, *options)
    except TypeError:
        explain_options(*options)
        raise
    return _differentiate(call, dy, x, "theta", theta, THETA_AXES[theta.ndim], fill, wrt, out)


def affine_grid(
    dy: Any,
    theta: ArrayLike,
    size: Ints,
    align_corners: bool = False,
    *,
    wrt: Wrt = "theta",
    out: Any = None,
) -> Gradients:
    """The gradient of `fastconv.affine_grid`.

    Parameters
    ----------
    dy : array_like
        The gradient to the grid, of its shape.
    theta, size, align_corners
        As for `fastconv.affine_grid`.
    wrt : {"theta"}, or a tuple with it
    out : ndarray, or a tuple with one, optional

    Returns
    -------
    ndarray, or a tuple with one
        With the shape, dtype and memory order of `theta`.

    Examples
    --------
    >>> affine_grid([[(1.0, 0.0), (3.0, 0.0)]], np.eye(2, 3), (1, 2))
    array([[1., 0., 4.],
           [0., 0., 0.]])
    """
    options = check_options("nearest", "zeros", align_corners, "normalized", "even", "propagate")
    theta = as_theta(theta)
    rank, batch_axis = theta.shape[-1] - 1, theta.shape[:-2]
    given = freeze(size, "size")
    if isinstance(given, tuple) and len(given) == rank + 2:
        batch_axis, given = per_axis(given, "size", rank + 2, 0)[:1], given[2:]
    cells = spatial_size(given, rank)
    check_batch(theta.shape, 2, "theta", batch_axis[0] if batch_axis else 1)
    dy = as_dy(dy, (*batch_axis, *cells, rank))
    request = Request(wrt, out, dy, theta=theta)
    if "theta" in request:
        dtheta, axes = request.destination("theta"), THETA_AXES[theta.ndim]
        if dy.size:
            arrays = canonical(dy, GRID_AXES[rank, dy.ndim]), None, None, canonical(theta, axes)
            types = type_code(dy.dtype), 0, 0, type_code(theta.dtype), type_code(dtheta.dtype)
            warp_gradient(
                *arrays, canonical(dtheta, axes), types, (rank, *options.codes()), 0, None
            )
        else:
            dtheta[...] = 0
    return request.deliver()


def _differentiate(
    call: CheckedCall,
    dy: Any,
    x: Array,
    name: str,
    points: Array,
    axes: Axes,
    fill: Any,
    wrt: Any,
    out: Any,
) -> Gradients:
    """`points` is the grid or the matrix, with its argument's `name` and its canonical `axes`."""
    layout, (image_type, grid_type, theta_type, *codes) = call.layout, call.codes
    dy = as_dy(dy, call.result_layout.shape)
    request = Request(wrt, out, dy, **{"x": x, name: points})
    fill = check_fill(fill, layout, call.dtype)
    tolerance = edge_tolerance(fill, points.dtype, layout.spatial) if call.blends_fill else 0.0
    (rank, taps, *_), options = codes, tuple(codes)
    given, dy_type = canonical(points, axes), type_code(dy.dtype)
    warp = (given, IDENTITY[rank] if call.is_flow else None) if name == "grid" else (None, given)

    if "x" in request:
        dx = request.destination("x")
        if dy.size:
            types = dy_type, type_code(dx.dtype), grid_type, theta_type
            arrays = canonical(dy, layout.axes), canonical(dx, layout.axes)
            image_gradient(*arrays, *warp, types, options, tolerance)
        else:
            dx[...] = 0
    if name in request:
        result = request.destination(name)
        if dy.size and taps > 1:
            values = None
            if call.blends_fill and not fill.is_zero:
                values = np.frombuffer(fill.table, call.dtype).reshape(2, -1)[0]
                values = np.ascontiguousarray(np.broadcast_to(values, layout.channels), FLOAT64)
            codes = [dy_type, image_type, grid_type, theta_type, type_code(result.dtype)]
            arrays = canonical(dy, layout.axes), canonical(x, layout.axes)
            target = canonical(result, axes)
            warp_gradient(*arrays, *warp, target, tuple(codes), options, tolerance, values)
        else:
            result[...] = 0
    return request.deliver()
