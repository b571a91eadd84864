"""Affine maps: as a grid, or sampled directly."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastconv._core.arguments import Ints, freeze, per_axis
from fastconv._core.arrays import as_native, deliver
from fastconv._core.dtypes import FLOAT64, Array, as_storage, is_float, specialise
from fastconv._core.isa import kernels
from fastconv._core.threads import launch
from fastconv._layout import layout_of, layout_of_shape
from fastconv._sample.options import check_alignment, check_options
from fastconv._sample.plan import frames
from fastconv._sample.run import one_or_each, sample

_kernel = kernels("affine")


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
    theta = _as_theta(theta)
    rank, batch_axis = theta.shape[-2], theta.shape[:-2]
    given = freeze(size, "size")
    if isinstance(given, tuple) and len(given) == rank + 2:
        batch_axis, given = per_axis(given, "size", rank + 2, 0)[:1], given[2:]
    cells = _spatial_size(given, rank)
    matrices = _in_float64(one_or_each(theta, 2, "theta", math.prod(batch_axis)))

    dtype = theta.dtype if is_float(theta.dtype) else FLOAT64
    layout = layout_of_shape((*batch_axis, *cells, rank), rank, channels_last=True)
    grid = layout.destination(dtype, out, (matrices,))
    if grid.size:
        target = as_storage(layout.memory(grid, (layout.batch, *layout.volume[:2], -1)))
        unscaled = [
            frame | {"scale": 1, "centre": 0}
            for frame in frames(cells, cells, align_corners, "normalized")
        ]
        kernel = specialise(_kernel.fill_grid, dtype)
        launch(kernel, grid.size * 0.2, unscaled, matrices, target)
    return deliver(grid, out)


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
    x, theta = as_native(x, "x"), _as_theta(theta)
    rank = theta.shape[-2]
    layout = layout_of(x, rank, channels_last)
    cells = layout.spatial if size is None else _spatial_size(size, rank)
    matrices = _in_float64(one_or_each(theta, 2, "theta", layout.batch))
    return sample(x, layout, cells, None, matrices, options, fill, out)


def _as_theta(value: Any) -> Array:
    theta = as_native(value, "theta")
    if theta.ndim not in (2, 3) or theta.shape[-2:] not in ((2, 3), (3, 4)):
        square = theta.shape[-2:] in ((3, 3), (4, 4))
        hint = "; drop a homogeneous matrix's last row with theta[..., :-1, :]" if square else ""
        raise ValueError(
            f"theta has shape {theta.shape}, but must be ([N,] 2, 3) or ([N,] 3, 4){hint}"
        )
    return theta


def _spatial_size(size: Any, rank: int) -> tuple[int, ...]:
    given = freeze(size, "size")
    if isinstance(given, tuple) and len(given) not in (1, rank):
        raise ValueError(
            f"size must be the output's ({', '.join('DHW'[-rank:])}), since theta is {rank} by "
            f"{rank + 1}, got {given}"
        )
    return per_axis(given, "size", rank, 0)


def _in_float64(matrices: Array) -> Array:
    return np.ascontiguousarray(matrices, FLOAT64)
