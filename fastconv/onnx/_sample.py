"""GridSample and AffineGrid."""

from typing import Any

import numpy as np

import fastconv
from fastconv._dtypes import Array, DType
from fastconv.onnx._operator import Operator, Outputs

_RENAMED_IN_OPSET_20 = {"linear": "bilinear", "cubic": "bicubic"}


class GridSample(Operator):
    def _run(self, x: Array, grid: Array, *, mode: str, **options: Any) -> Outputs:
        options["mode"] = _RENAMED_IN_OPSET_20.get(mode, mode)
        if x.dtype.kind in "iu" and mode != "nearest":  # ONNX truncates, where fastconv rounds
            return (_truncated(_sample(x.astype(np.float64), grid, options), x.dtype),)
        return (_sample(x, grid, options),)


class AffineGrid(Operator):
    def _run(self, theta: Array, size: Array, *, align_corners: Any) -> Outputs:
        return (fastconv.affine_grid(theta, size.tolist(), align_corners),)


def _sample(x: Array, grid: Array, options: dict[str, Any]) -> Array:
    if x.ndim != grid.ndim or grid.shape[-1:] != (x.ndim - 2,):
        raise ValueError(
            f"the input has shape {x.shape} and the grid {grid.shape}, but they must be "
            "(N, C, *spatial) and (N, *points, one coordinate per spatial axis)"
        )
    if x.ndim == 3:  # a signal is an image of one row, read along that row's middle
        points = np.concatenate([grid, np.zeros_like(grid)], axis=-1)
        return fastconv.grid_sample(x[:, :, None], points[:, None], **options)[:, :, 0]
    return fastconv.grid_sample(x, grid, **options)


def _truncated(values: Array, dtype: DType) -> Array:
    limits = np.iinfo(dtype)
    highest = np.nextafter(limits.max + 1.0, 0)  # a 64-bit maximum would round up, and overflow
    saturated: Array = np.clip(np.nan_to_num(values), limits.min, highest)
    return saturated.astype(dtype)
