"""Max unpooling."""

import math
from typing import Any

import numpy as np

from fastconv._core.arguments import Ints, Padding, freeze, per_axis
from fastconv._core.arrays import as_native, deliver
from fastconv._core.dtypes import Array, specialise
from fastconv._core.isa import kernels
from fastconv._core.threads import launch
from fastconv._core.windows import as_padding, transposed_windows
from fastconv._layout import Layout, layout_of
from fastconv._ranks import for_each_rank

_kernel = kernels("unpool")


def max_unpool(
    rank: int,
    x: Any,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Put the maxima of pooled {data} back where they came from, among zeros.

    Parameters
    ----------
    x, indices : array_like
        What `max_pool{rank}d` returned. An index of -1 is skipped, and any other outside the
        result is refused. Of values that share an index, the last stays.
    kernel_size, stride, padding, channels_last, out
        As in `max_pool{rank}d`.
    output_size : tuple of int, optional
        The result's spatial or whole shape. By default, the windows cover it exactly.

    Returns
    -------
    ndarray
        In the dtype and memory order of `x`.

    Examples
    --------
    >>> max_unpool{rank}d({open}3, 4, 9{close}, {open}0, 2, 5{close}, ({ones}2,))
    array({open}3, 0, 4, 0, 0, 9{close})
    """
    x, indices = as_native(x, "x"), as_native(indices, "indices")
    layout = layout_of(x, rank, channels_last)
    result = layout.resized(_spatial_size(layout, kernel_size, stride, padding, output_size))
    _check_indices(indices, x.shape, result.spatial)
    values = result.destination(x.dtype, out, (x, indices))
    if not x.size:
        values[...] = 0
    elif values.size:
        channels = layout.channels if layout.interleaved else 1
        shape = (layout.batch * layout.channels // channels, -1, channels)
        bits = np.dtype(f"u{x.itemsize}")
        launch(
            specialise(_kernel.unpool, bits),
            x.size + values.nbytes / 20,
            layout.memory(x, shape).view(bits),
            layout.memory(indices, shape).astype(np.int64, copy=False),
            result.memory(values, shape).view(bits),
        )
    return deliver(values, out)


def _spatial_size(
    layout: Layout, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> tuple[int, ...]:
    rank = len(layout.spatial)
    stride = kernel_size if freeze(stride, "stride") in (None, ()) else stride
    if output_size is None:
        windows = transposed_windows(
            layout,
            freeze(kernel_size, "kernel_size"),
            freeze(stride, "stride"),
            freeze(padding, "padding"),
            0,
            1,
        )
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


def _check_indices(indices: Array, shape: tuple[int, ...], spatial: tuple[int, ...]) -> None:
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


max_unpool1d, max_unpool2d, max_unpool3d = for_each_rank(max_unpool)
