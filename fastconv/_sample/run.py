"""From checked arrays to one call of the sampling kernel."""

from typing import Any

import numpy as np

from fastconv._arrays import deliver
from fastconv._dtypes import FLOAT32, Array, as_storage, is_float, promote
from fastconv._layout import Layout
from fastconv._sample.fill import fill_table
from fastconv._sample.options import Options
from fastconv._sample.plan import plan_sampling
from fastconv._threads import launch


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
