"""Pooling a volume in two steps, where the halo of one block would not fit the scratch.

The first step pools two axes into the result's own memory. The second pools the remaining axis
there, from a copy of one small part at a time.

The sums of integers would not fit the result. They are exact, though, so one axis is summed by
adding the layer that enters the window and taking away the one that leaves it.
"""

import math
from collections.abc import Callable, Iterator
from itertools import groupby, product
from typing import Any

import numpy as np

from fastconv._core.buffers import canonical
from fastconv._core.dtypes import Array, type_code
from fastconv._core.windows import Window
from fastconv._pool.kernel import pool

FEWEST_TAPS = 80**3  # under smaller windows, one step is as quick
PART_BYTES = 1 << 20
LONGEST_DEFERRED = 1 << 14  # so that a part holds several lines along that axis
SLOW_LAYERS = range(1 << 15, (1 << 20) + 1)  # in cells: too many for slabs, but one fits scratch
SUMS_BYTES = 2 << 20
_IMAGES = (0, None, None, 1, 2)
_VOLUME = (None, None, 0, 1, 2)

# Pools its first array into its second. A divisor of 0 divides by the count.
Kernel = Callable[[Array, Array, tuple[Window, ...], int], None]


def is_outsized(windows: tuple[Window, ...]) -> bool:
    return math.prod(min(window.kernel, window.size) for window in windows) >= FEWEST_TAPS


def axis_to_defer(windows: tuple[Window, ...]) -> int | None:
    """Return the window that is worth a step of its own, if the result has room for its cells."""
    if not is_outsized(windows):
        return None
    has_room = [0 < w.size <= min(w.out_size, LONGEST_DEFERRED) and w.kernel > 1 for w in windows]
    return has_room.index(True) if any(has_room) else None


def pool_in_two_steps(
    kernel: Kernel,
    x: Array,
    out: Array,
    windows: tuple[Window, ...],
    divisor: int,
    axes: tuple[Any, ...],
    deferred: int,
) -> None:
    """`axes` are the spatial ones of both arrays, and `deferred` counts among them."""
    axis, window = axes[deferred], windows[deferred]
    cells = (*[slice(None)] * axis, slice(window.size))
    first = [*windows[:deferred], _unpooled(window.size), *windows[deferred + 1 :]]
    kernel(x, out[cells], tuple(first), divisor)
    for place in _parts(out, axis):
        part = out[place]
        second = [window if other == axis else _unpooled(part.shape[other]) for other in axes]
        kernel(part[cells].copy("K"), part, tuple(second), 1 if divisor else 0)


def locate_in_two_steps(
    arrays: tuple[Array, Array, Array],
    windows: tuple[Window, ...],
    axes: tuple[Any, ...],
    ignore_nan: bool,
    minimises: bool,
) -> None:
    """Pool x into values and indices. Only the depth can be deferred, since it decides ties."""

    def kernel(x: Array, values: Array, indices: Array, *windows: Window) -> None:
        operands = (*_operand(x, _VOLUME), *_operand(values, _VOLUME))
        found, found_type = _operand(indices, _VOLUME)
        pool(*operands, windows, ignore_nan, minimises, indices=found, indices_type=found_type)

    cells = slice(windows[0].size)
    for x, values, indices in _volumes(arrays, axes):
        kernel(x, values[cells], indices[cells], _unpooled(len(x)), *windows[1:])
        for part in _parts(indices, 0):
            maxima, places = values[part], indices[part]
            table = np.append(places[cells], -1)  # which an empty window picks
            second = (windows[0], *map(_unpooled, places.shape[1:]))
            kernel(maxima[cells].copy("K"), maxima, places, *second)
            places[...] = table.take(places)


def order_to_run(x: Array, windows: tuple[Window, ...], axes: tuple[Any, ...]) -> list[int] | None:
    """Return the windows in memory order, if an average gains by running sums along the first."""
    if not is_outsized(windows) or x.dtype.kind not in "iu" or x.itemsize > 2:
        return None
    order = sorted(range(3), key=lambda i: -abs(x.strides[axes[i]]))
    depth, rows, columns = (windows[i] for i in order)
    overlaps = depth.dilation == 1 and 2 * depth.stride < depth.kernel <= LONGEST_DEFERRED
    return order if overlaps and rows.size * columns.size in SLOW_LAYERS else None


def average_running_sums(
    arrays: tuple[Array, Array],
    windows: tuple[Window, ...],
    axes: tuple[Any, ...],
    order: list[int],
    counts_padding: bool,
    divisor: int,
) -> None:
    """Average x, of 8 or 16 bits, into the result: a few layers of sums at a time, as images."""
    depth, rows, columns = (windows[i] for i in order)
    starts = [output * depth.stride - depth.begin for output in range(depth.out_size)]
    low, high = (-depth.begin, depth.size + depth.end) if counts_padding else (0, depth.size)
    counts = [max(min(start + depth.kernel, high) - max(start, low), 1) for start in starts]
    most = max(SUMS_BYTES // (4 * rows.size * columns.size), 1)
    sums = np.empty((most, rows.size, columns.size), np.int32)
    for x, out in _volumes(arrays, tuple(axes[i] for i in order)):
        total, first, stop = sums[0], 0, 0
        total[...] = 0
        for (count, _), group in groupby(range(len(out)), lambda i: (counts[i], i // most)):
            outputs = list(group)
            for output, layer_sum in zip(outputs, sums):
                layer_sum[...] = total
                total, start = layer_sum, starts[output]
                for layer in x[first : max(start, 0)]:
                    total -= layer
                for layer in x[stop : max(start + depth.kernel, 0)]:
                    total += layer
                first, stop = max(start, 0), max(start + depth.kernel, 0)
            pool(
                *_operand(sums[: len(outputs)], _IMAGES),
                *_operand(out[outputs[0] : outputs[-1] + 1], _IMAGES),
                (rows, columns),
                ignore_nan=False,
                averages=True,
                counts_padding=counts_padding,
                divisor=divisor,
                layers=count,
            )


def _operand(array: Array, axes: tuple[int | None, ...]) -> tuple[Any, int]:
    return canonical(array, axes), type_code(array.dtype)


def _volumes(arrays: tuple[Array, ...], axes: tuple[Any, ...]) -> Iterator[list[Array]]:
    """Yield each channel of each item, with its spatial axes in the given order."""
    moved = [np.moveaxis(np.asarray(array), axes, (-3, -2, -1)) for array in arrays]
    for index in np.ndindex(moved[0].shape[:-3]):
        yield [array[index] for array in moved]


def _unpooled(size: int) -> Window:
    return Window(size, size, kernel=1, stride=1, dilation=1, begin=0, end=0)


def _parts(array: Array, whole_axis: int) -> Iterator[tuple[slice, ...]]:
    """Cut an array along its outermost other axes, into parts that are small."""
    lengths = list(array.shape)
    for axis in sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])):
        if axis != whole_axis:
            layer_bytes = math.prod(lengths) // lengths[axis] * array.itemsize
            lengths[axis] = min(max(PART_BYTES // layer_bytes, 1), lengths[axis])
    cuts = [[slice(i, i + n) for i in range(0, size, n)] for size, n in zip(array.shape, lengths)]
    return product(*cuts)
