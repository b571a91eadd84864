"""The pooling operators. ONNX counts indices within the whole tensor, fastconv within a plane."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import fastconv
from fastconv._core.arguments import as_flag, per_axis
from fastconv._core.dtypes import Array
from fastconv.onnx._operator import Operator, Outputs, Sizes, check_rank, window_options


class MaxPool(Operator):
    def _run(self, x: Array, *, storage_order: int, **window: Any) -> Outputs:
        pool, options = self._of_rank("max_pool", x), _pool_options(x, **window)
        if not any(self.output[1:]):
            return (pool(x, **options),)
        values, indices = pool(x, **options, return_indices=True)
        return values, _in_tensor(indices, x.shape, as_flag(storage_order, "storage_order"))


class AveragePool(Operator):
    def _run(self, x: Array, *, count_include_pad: int, **window: Any) -> Outputs:
        pool, options = self._of_rank("avg_pool", x), _pool_options(x, **window)
        return (pool(x, **options, count_include_pad=count_include_pad),)


class GlobalMaxPool(Operator):
    def _run(self, x: Array) -> Outputs:
        return (_pool_globally(fastconv.adaptive_max_pool1d, x),)


class GlobalAveragePool(Operator):
    def _run(self, x: Array) -> Outputs:
        return (_pool_globally(fastconv.adaptive_avg_pool1d, x),)


class MaxUnpool(Operator):
    def _run(
        self,
        x: Array,
        indices: Array,
        output_shape: Array | None = None,
        *,
        kernel_shape: list[int],
        pads: Sizes,
        strides: Sizes,
    ) -> Outputs:
        if indices.shape != x.shape:
            raise ValueError(f"the indices have shape {indices.shape}, but the values {x.shape}")
        if output_shape is None:
            shape = _unpooled_shape(x, kernel_shape, pads, strides)
        else:
            shape = tuple(output_shape.tolist())
        if len(shape) != x.ndim or shape[:2] != x.shape[:2]:
            raise ValueError(f"output_shape is {shape}, but the values have shape {x.shape}")
        flat = fastconv.max_unpool1d(x.ravel(), indices.ravel(), 1, output_size=math.prod(shape))
        return (flat.reshape(shape),)


def _pool_options(
    x: Array, kernel_shape: list[int], ceil_mode: int, **window: Any
) -> dict[str, Any]:
    check_rank(x, kernel_shape=kernel_shape)
    options = window_options(x, **window) | {"kernel_size": kernel_shape}
    # ONNX's formulas for auto_pad give the same size with either rounding.
    return options | {"ceil_mode": options["padding"] != "valid" and ceil_mode}


def _in_tensor(indices: Array, shape: tuple[int, ...], column_major: bool) -> Array:
    """Turn indices within a plane into ONNX's. A window with no data keeps its -1."""
    batch, channels, *plane = shape
    cells, found = math.prod(plane), indices >= 0
    if column_major and cells:
        indices = np.arange(cells).reshape(plane, order="F").ravel()[indices]
    starts = cells * np.arange(batch * channels).reshape(batch, channels, *[1] * len(plane))
    return np.where(found, starts + indices, -1)


def _unpooled_shape(
    x: Array, kernel_shape: list[int], pads: Sizes, strides: Sizes
) -> tuple[int, ...]:
    check_rank(x, kernel_shape=kernel_shape)
    options, rank = window_options(x, "NOTSET", pads, strides), x.ndim - 2
    kernels = per_axis(kernel_shape, "kernel_shape", rank, 1)
    steps = per_axis(options["stride"], "strides", rank, 1)
    axes = zip(x.shape[2:], kernels, steps, options["padding"])
    return *x.shape[:2], *((size - 1) * step + k - sum(ends) for size, k, step, ends in axes)


def _pool_globally(pool: Callable[..., Array], x: Array) -> Array:
    leading, plane = x.shape[:2], x.shape[2:]
    return pool(x.reshape(*leading, math.prod(plane)), 1).reshape(*leading, *[1] * len(plane))
