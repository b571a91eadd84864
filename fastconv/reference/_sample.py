"""Grid and affine sampling: from a grid or a matrix to pixel coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import deliver, from_batch, intake, to_batch
from ._dtypes import Array, is_float, round_to
from ._interpolate import Options, interpolate
from ._windows import integers

_CHOICES = {
    "mode": ("bilinear", "nearest", "bicubic"),
    "padding_mode": ("zeros", "border", "reflection", "circular"),
    "units": ("normalized", "pixels", "flow"),
    "ties": ("even", "away"),
    "nonfinite": ("propagate", "center"),
}


def _check(options: Options, units: str) -> None:
    given = {**options._asdict(), "units": units}
    for name, choices in _CHOICES.items():
        if given[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, got {given[name]!r}")


def _positions(size: Sequence[int]) -> Array:
    """Return each cell's (x, y[, z]), with shape (*size, d)."""
    return np.moveaxis(np.indices(size, np.float64)[::-1], 0, -1)


def _frame(size: Sequence[int], align_corners: bool) -> tuple[Array, Array]:
    """Return the radius and centre, in (x, y[, z]), with pixel = normalised * radius + centre."""
    lengths = np.array(size[::-1], np.float64)
    centre = (lengths - 1) / 2
    return (centre if align_corners else lengths / 2), centre


def _matrices(theta: Array) -> Array:
    """Return `theta` as float64 (N, d + 1, d + 1) if it is a homography, or else (N, d, d + 1)."""
    if theta.ndim not in (2, 3) or theta.shape[-2:] not in ((2, 3), (3, 3), (3, 4), (4, 4)):
        raise ValueError(f"theta must have shape ([N,] d or d + 1, d + 1), got {theta.shape}")
    matrices = (theta if theta.ndim == 3 else theta[None]).astype(np.float64)
    for matrix in matrices if theta.shape[-2] == theta.shape[-1] else ():
        # Of all its multiples, take one of a modest size whose last row ends in a positive number.
        sign = np.sign([1, *matrix[-1][matrix[-1] != 0]][-1])
        matrix[:] = sign * np.ldexp(matrix, -np.frexp(np.abs(matrix[-1]).max())[1])
    return matrices


def _project(points: Array, rank: int) -> Array:
    """Divide by the last coordinate, if there is one more than the rank. -0 counts as 0."""
    return points if points.shape[-1] == rank else points[..., :-1] / (points[..., -1:] + 0.0)


def _transform(matrices: Array, size: Sequence[int], align_corners: bool, radius: Any) -> Array:
    """Map the normalised positions of `size` cells, and scale each coordinate by `radius`."""
    own_radius, centre = _frame(size, align_corners)
    offsets = (_positions(size) - centre)[..., None, :]
    radius = np.append(np.broadcast_to(radius, len(size)), 1)[: matrices.shape[1], None]
    # Dividing last keeps an identity warp on whole pixels. A lone cell lies at 0.
    scaled = offsets * radius / np.maximum(own_radius, 0.5)
    matrices = np.expand_dims(matrices, tuple(range(1, len(size) + 1)))
    points = (matrices[..., :-1] * scaled).sum(-1) + matrices[..., -1] * radius[:, 0]
    return _project(points, len(size))


@np.errstate(all="ignore")
def grid_sample(
    x: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    fill: Any = 0,
    units: str = "normalized",
    ties: str = "even",
    nonfinite: str = "propagate",
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.grid_sample`."""
    options = Options(mode, padding_mode, bool(align_corners), fill, ties, nonfinite)
    _check(options, units)
    x, grid = intake(x), intake(grid)
    rank = grid.shape[-1] if grid.ndim else 0
    if rank not in (2, 3) or grid.ndim not in (rank + 1, rank + 2):
        raise ValueError(f"grid must have shape ([N,] *size, 2 or 3), got {grid.shape}")
    batch = to_batch(x, rank, channels_last)
    points = (grid if grid.ndim == rank + 2 else grid[None]).astype(np.float64)
    if units == "flow":
        points = points + _positions(points.shape[1:-1])
    elif units == "normalized":
        radius, centre = _frame(batch.shape[2:], align_corners)
        # Scaling must leave a finite coordinate finite, and an infinite one infinite.
        points = np.where(np.isfinite(points), np.nan_to_num(points * radius + centre), points)
    result = interpolate(batch, points, grid.dtype, options)
    return deliver(from_batch(result, x, channels_last), out)


@np.errstate(all="ignore")
def affine_grid(
    theta: Any, size: Any, align_corners: bool = False, *, out: Array | None = None
) -> Array:
    """Plain NumPy twin of `fastconv.affine_grid`."""
    theta = intake(theta)
    matrices = _matrices(theta)
    rank, batch_axis = matrices.shape[2] - 1, theta.shape[:-2]
    if np.size(size) == rank + 2:  # (N, C, *spatial)
        batch_axis, size = (size[0],), size[2:]
    grid = _transform(matrices, integers(size, rank, 0), align_corners, radius=1.0)
    grid = np.broadcast_to(grid, batch_axis + grid.shape[1:]) if batch_axis else grid[0]
    dtype = theta.dtype if is_float(theta.dtype) else np.dtype(np.float64)
    return deliver(round_to(grid, dtype).copy(), out)


@np.errstate(all="ignore")
def affine_sample(
    x: Any,
    theta: Any,
    size: Any = None,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    fill: Any = 0,
    units: str = "normalized",
    ties: str = "even",
    nonfinite: str = "propagate",
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.affine_sample`."""
    options = Options(mode, padding_mode, bool(align_corners), fill, ties, nonfinite)
    _check(options, units)
    if units == "flow":
        raise ValueError("an affine map has no units='flow'")
    x, theta = intake(x), intake(theta)
    matrices = _matrices(theta)
    rank = matrices.shape[2] - 1
    batch = to_batch(x, rank, channels_last)
    size = integers(batch.shape[2:] if size is None else size, rank, 0)
    if units == "pixels":
        homogeneous = np.concatenate([_positions(size), np.ones((*size, 1))], axis=-1)
        points = _project(np.einsum("nij,...j->n...i", matrices, homogeneous), rank)
    else:
        radius, centre = _frame(batch.shape[2:], align_corners)
        points = _transform(matrices, size, align_corners, radius) + centre
    result = interpolate(batch, points, theta.dtype, options)
    return deliver(from_batch(result, x, channels_last), out)
