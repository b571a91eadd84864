"""From checked arrays to one call of the sampling kernel."""

from typing import Any

import numpy as np

from fastconv._core.arrays import deliver
from fastconv._core.dtypes import FLOAT32, Array, as_storage, is_float, promote
from fastconv._core.threads import launch
from fastconv._layout import Layout
from fastconv._sample.fill import fill_table
from fastconv._sample.options import Options
from fastconv._sample.plan import plan_sampling


def one_or_each(array: Array, ndim: int, name: str, batch: int) -> Array:
    """Give an array of `ndim` axes for each image a batch axis, of 1 if all images share it."""
    if array.ndim == ndim:
        return array[None]
    if len(array) not in (1, batch):
        raise ValueError(
            f"{name} has a batch of {len(array)}, but the images are a batch of {batch}: pass one "
            "for each image, or one for all"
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
    grid_dtype, planar = None, False
    if grid is not None:
        grid_dtype = grid.dtype if is_float(grid.dtype) else promote(grid.dtype, FLOAT32)
        # Any other grid is planar, or much quicker to copy that way than point by point.
        planar = grid.strides[-2:] != (len(size) * grid.itemsize, grid.itemsize)
    plan = plan_sampling(layout, x.dtype, size, grid_dtype, planar, options)
    fills = fill_table(fill, layout, x.dtype, plan.carrier, wanted=plan.sampler is not None)
    result = plan.result.destination(x.dtype, out, (x, grid, theta))
    if result.size:
        shape = (layout.batch, plan.planes, -1)
        image = as_storage(layout.memory(x, shape).view(plan.carrier))
        image = _with_margins(image, plan.margin) if plan.margin else image
        target = as_storage(plan.result.memory(result, shape).view(plan.carrier))
        if grid is not None:
            grid = np.moveaxis(grid, -1, 1) if planar else grid
            grid = np.ascontiguousarray(grid, grid_dtype).reshape(len(grid), -1).view(np.uint8)
        if theta is not None:
            theta = theta.reshape(len(theta), -1)
        launch(plan.kernel, plan.nanoseconds, plan.sampler, target, image, grid, theta, fills)
    return deliver(result, out)


def _with_margins(array: Array, margin: int) -> Array:
    """Copy an array to the middle of a longer one, so that a load may overshoot either end."""
    copy = np.zeros(array.size + 2 * margin, array.dtype)[margin:-margin].reshape(array.shape)
    copy[...] = array
    return copy
