"""GridSample and AffineGrid."""

from typing import Any

import numpy as np

import fastconv
from fastconv._core.arguments import as_choice
from fastconv._core.dtypes import Array, DType
from fastconv.onnx._operator import Operator, Outputs

_RENAMED_IN_OPSET_20 = {"linear": "bilinear", "cubic": "bicubic"}
_ROUNDING = 64 * np.finfo(np.float64).eps  # of a sum of up to 64 taps


class GridSample(Operator):
    def _run(self, x: Array, grid: Array, *, mode: str, **options: Any) -> Outputs:
        options["mode"] = _RENAMED_IN_OPSET_20.get(mode, mode)
        as_choice(options["padding_mode"], "padding_mode", ("zeros", "border", "reflection"))
        if x.dtype.kind in "iu" and mode != "nearest":  # ONNX truncates, where fastconv rounds
            return (_truncated(_sample(x.astype(np.float64), grid, options), x.dtype),)
        return (_sample(x, grid, options),)


class AffineGrid(Operator):
    def _run(self, theta: Array, size: Array, *, align_corners: Any) -> Outputs:
        if theta.ndim != 3 or size.shape != (theta.shape[1] + 2,) or size[0] != len(theta):
            raise ValueError(
                f"theta has shape {theta.shape} and size is {size.tolist()}, but they must be "
                "(N, d, d + 1) and (N, C, *spatial)"
            )
        return (fastconv.affine_grid(theta, size.tolist(), align_corners),)


def _sample(x: Array, grid: Array, options: dict[str, Any]) -> Array:
    if x.ndim != grid.ndim or grid.shape[-1:] != (x.ndim - 2,) or len(grid) != len(x):
        raise ValueError(
            f"the input has shape {x.shape} and the grid {grid.shape}, but they must be "
            "(N, C, *spatial) and (N, *points, one coordinate per spatial axis)"
        )
    if x.ndim == 3:  # a signal is an image of one row, read along that row's middle
        points = np.concatenate([grid, np.zeros_like(grid)], axis=-1)
        return fastconv.grid_sample(x[:, :, None], points[:, None], **options)[:, :, 0]
    return fastconv.grid_sample(x, grid, **options)


def _truncated(values: Array, dtype: DType) -> Array:
    """A flat image of 7s may sum to 6.999…, which must not become 6."""
    values, limits = np.nan_to_num(values), np.iinfo(dtype)
    whole = np.rint(values)
    values = np.where(np.abs(values - whole) <= _ROUNDING * np.abs(whole), whole, values)
    highest = np.nextafter(limits.max + 1.0, 0)  # a 64-bit maximum would round up, and overflow
    saturated: Array = np.clip(values, limits.min, highest)
    return saturated.astype(dtype)
