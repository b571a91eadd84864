"""Checking the arguments of an unpooling, and handing it to the kernel."""

import math
from typing import Any

from fastconv._core.arguments import freeze, per_axis
from fastconv._core.arrays import as_array, deliver
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import Array, native, type_code
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import as_padding, transposed_windows
from fastconv._pool.unpool import unpool


def max_unpool(
    rank: int,
    x: Any,
    indices: Any,
    window: tuple[Any, Any, Any],
    output_size: Any,
    channels_last: Any,
    out: Any,
) -> Array:
    """`window` is the kernel size, the stride and the padding."""
    x, indices = as_array(x, "x"), as_array(indices, "indices")
    layout = layout_of(x.shape, rank, channels_last)
    result = layout.resized(unpooled_size(layout, *window, output_size))
    check_indices(indices, x.shape, result.spatial)
    values = result.destination(native(x.dtype), x, out, (x, indices))
    if not x.size:
        values[...] = 0
    elif values.size:
        unpool(
            canonical(x, layout.axes),
            type_code(x.dtype),
            canonical(indices, layout.axes),
            type_code(indices.dtype),
            canonical(values, layout.axes),
            type_code(values.dtype),
        )
    return deliver(values, out)


def unpooled_size(
    layout: Layout, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> tuple[int, ...]:
    rank = len(layout.spatial)
    kernel_size, stride = freeze(kernel_size, "kernel_size"), freeze(stride, "stride")
    padding, stride = freeze(padding, "padding"), kernel_size if stride in (None, ()) else stride
    if output_size is None:
        windows = transposed_windows(layout, kernel_size, stride, padding, 0, 1)
        return tuple(window.out_size for window in windows)
    per_axis(kernel_size, "kernel_size", rank, 1)
    per_axis(stride, "stride", rank, 1)
    as_padding(padding, rank)
    size = freeze(output_size, "output_size", depth=1)
    if not isinstance(size, tuple) or len(size) <= rank:
        return per_axis(size, "output_size", rank, 0)
    spatial = per_axis(
        (size[:-1] if layout.channels_last else size)[-rank:], "output_size", rank, 0
    )
    if layout.resized(spatial).shape != size:
        raise ValueError(
            f"output_size is {size}, but must be {rank} spatial sizes, or a whole shape with the "
            f"batch and channels of x, such as {layout.resized(spatial).shape}"
        )
    return spatial


def check_indices(indices: Array, shape: tuple[int, ...], spatial: tuple[int, ...]) -> None:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, got dtype {indices.dtype}")
    if indices.shape != shape:
        raise ValueError(f"indices has shape {indices.shape}, but x has shape {shape}")
    if indices.size:
        lowest, highest, cells = int(indices.min()), int(indices.max()), math.prod(spatial)
        if lowest < -1 or highest >= cells:
            raise ValueError(
                f"indices holds {lowest if lowest < -1 else highest}, but a result of spatial size "
                f"{spatial} takes -1 to {cells - 1}"
                + ": pass the shape from before the pooling as output_size"
                * (highest >= cells)
            )
