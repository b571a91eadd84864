"""Checks of the arguments that say where to sample: a grid, or a matrix and a size."""

from typing import Any

import numpy as np

from fastconv._core.arguments import freeze, per_axis
from fastconv._core.arrays import as_array
from fastconv._core.dtypes import Array


def as_grid(value: Any) -> Array:
    grid = as_array(value, "grid")
    rank = grid.shape[-1] if grid.ndim else 0
    if rank not in (2, 3) or grid.ndim - rank not in (1, 2):
        raise ValueError(
            f"grid has shape {grid.shape}, but must be ([N,] H, W, 2) or ([N,] D, H, W, 3), with "
            f"(x, y[, z]) on the last axis{_grid_hint(grid.shape)}"
        )
    return grid


def as_theta(value: Any) -> Array:
    theta = as_array(value, "theta")
    if theta.ndim not in (2, 3) or theta.shape[-2:] not in ((2, 3), (3, 4)):
        raise ValueError(
            f"theta has shape {theta.shape}, but must be ([N,] 2, 3) or ([N,] 3, 4)"
            f"{_theta_hint(theta)}"
        )
    return theta


def check_batch(array: Array, ndim: int, name: str, batch: int) -> None:
    """An array with more than `ndim` axes has one entry for each image, or one for all."""
    if array.ndim > ndim and len(array) not in (1, batch):
        raise ValueError(
            f"{name} has a batch of {len(array)}, but the images are a batch of {batch}: pass one "
            "for each image, or one for all"
        )


def spatial_size(size: Any, rank: int) -> tuple[int, ...]:
    given = freeze(size, "size")
    if isinstance(given, tuple) and len(given) not in (1, rank):
        raise ValueError(
            f"size must be the output's ({', '.join('DHW'[-rank:])}), since theta is {rank} by "
            f"{rank + 1}, got {given}"
        )
    return per_axis(given, "size", rank, 0)


def _grid_hint(shape: tuple[int, ...]) -> str:
    if shape[-1:] == (2,) and len(shape) == 2:
        return "; pass a list of points as points[None]"
    if shape[-1:] == (3,) and len(shape) == 2:
        return "; pass a list of points in a volume as points[None, None]"
    for axis in (1, 0):
        rank = len(shape) - 1 - axis
        if rank in (2, 3) and shape[axis] == rank:
            return (
                f"; if they are on axis {axis}, pass np.moveaxis(grid, {axis}, -1), and add "
                "[..., ::-1] if x comes last, as from np.indices"
            )
    if shape[-1:] == (3,) and len(shape) == 3:
        return "; pass a list of points for each volume as points[:, None, None]"
    return ""


def _theta_hint(theta: Array) -> str:
    """Only the last row of an affine matrix may be dropped: any other changes the map."""
    if theta.ndim not in (2, 3) or theta.shape[-2:] not in ((3, 3), (4, 4)):
        return ""
    last_row = np.eye(theta.shape[-1])[-1]
    if (theta[..., -1, :].astype(np.float64) == last_row).all():
        hint = "; drop a homogeneous matrix's last row with theta[..., :-1, :]"
    else:
        hint = (
            "; a perspective matrix is not affine: map the points with it, divide them by their "
            "last coordinate, and pass them to grid_sample"
        )
    if theta.shape[-1] == 3:
        hint += "; the 3 by 3 matrix of a volume needs its offsets as a fourth column"
    return hint
