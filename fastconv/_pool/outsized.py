"""Pooling a volume in two steps, where the halo of one block would not fit the scratch.

The first step pools two axes into the result's own memory. The second pools the remaining axis
there, from a copy of one small part at a time.

The sums of integers would not fit the result. They are exact, though, so one axis is summed by
adding the layer that enters the window and taking away the one that leaves it. So are NaNs
counted, for an average that ignores them.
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
MOST_COUNTED = 512 * 512  # cells of a layer, where NaNs are counted in several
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


def order_to_run(
    x: Array, windows: tuple[Window, ...], axes: tuple[Any, ...], ignore_nan: bool
) -> list[int] | None:
    """Return the windows in memory order, if an average gains by running sums along the first."""
    if not is_outsized(windows):
        return None
    order = sorted(range(3), key=lambda i: -abs(x.strides[axes[i]]))
    depth, rows, columns = (windows[i] for i in order)
    if x.dtype.kind == "f" and x.itemsize >= 4:
        suits = ignore_nan and depth.size <= min(depth.out_size, LONGEST_DEFERRED)
        suits &= all(w.dilation == 1 and w.kernel <= LONGEST_DEFERRED for w in windows)
        suits &= max(rows.size * columns.size, rows.out_size * columns.out_size) <= MOST_COUNTED
    else:
        suits = x.dtype.kind in "iu" and x.itemsize <= 2
    overlaps = depth.dilation == 1 and 2 * depth.stride < depth.kernel <= LONGEST_DEFERRED
    return order if suits and overlaps and rows.size * columns.size in SLOW_LAYERS else None


def average_running_sums(
    arrays: tuple[Array, Array],
    windows: tuple[Window, ...],
    axes: tuple[Any, ...],
    order: list[int],
    counts_padding: bool,
    divisor: int,
) -> None:
    """Average x into the result. It holds integers, or floats whose NaNs are ignored."""
    average = _average_present if arrays[0].dtype.kind == "f" else _average_integers
    for x, out in _volumes(arrays, tuple(axes[i] for i in order)):
        average(x, out, [windows[i] for i in order], counts_padding, divisor)


def _average_integers(
    x: Array, out: Array, windows: list[Window], counts_padding: bool, divisor: int
) -> None:
    """Pool the sums as images, a few of the same count at a time."""
    counts, totals = _counts(windows[0], counts_padding), _running_sums(x, windows[0], np.asarray)
    most = max(SUMS_BYTES // (4 * x[0].size), 1)
    stack = np.empty((most, *x.shape[1:]), np.int32)
    for (count, _), group in groupby(range(len(out)), lambda i: (counts[i], i // most)):
        outputs = list(group)
        sums, means = stack[: len(outputs)], out[outputs[0] : outputs[-1] + 1]
        for layer in sums:
            layer[...] = next(totals)
        _average(sums, means, windows[1:], divisor, counts_padding, layers=count)


def _average_present(
    x: Array, out: Array, windows: list[Window], counts_padding: bool, divisor: int
) -> None:
    """Sum the numbers in two steps, and then divide by counts that lack a running sum of NaNs."""
    depth, rows, columns = windows
    scale = min(rows.kernel, rows.size) * min(columns.kernel, columns.size)  # against overflow
    # With a second layer counted, a window of nothing but NaN sums to 0.
    _average(x, out[: len(x)], windows[1:], scale, ignore_nan=True, layers=2)
    for place in _parts(out, 0):
        part = out[place]
        second = [depth, *map(_unpooled, part.shape[1:])]
        _average(part[: len(x)].copy("K"), part, second, 1)

    depths, heights, widths = (np.array(_counts(w, counts_padding), float) for w in windows)
    nans, present = np.empty((2, 1, *out.shape[1:]))
    for means, count, total in zip(out, depths, _running_sums(x, depth, np.isnan)):
        _average(total[None], nans, windows[1:], 1)
        np.multiply((count * heights)[:, None], widths, out=present)
        present -= nans
        is_empty = present == 0
        if divisor:
            present[...] = float(divisor)
        present[is_empty] = np.nan
        with np.errstate(all="ignore"):
            means *= np.divide(scale, present, out=present)[0]


def _running_sums(x: Array, depth: Window, term: Callable[[Array], Array]) -> Iterator[Array]:
    """Yield, for each window and in one array, the sum of the integer terms of its layers."""
    total, first, stop = np.zeros(x.shape[1:], np.int32), 0, 0
    for start in _starts(depth):
        for layer in x[first : max(start, 0)]:
            total -= term(layer)
        for layer in x[stop : max(start + depth.kernel, 0)]:
            total += term(layer)
        first, stop = max(start, 0), max(start + depth.kernel, 0)
        yield total


def _starts(window: Window) -> range:
    return range(-window.begin, window.out_size * window.stride - window.begin, window.stride)


def _counts(window: Window, counts_padding: bool) -> list[int]:
    low, high = (-window.begin, window.size + window.end) if counts_padding else (0, window.size)
    return [max(min(start + window.kernel, high) - max(start, low), 0) for start in _starts(window)]


def _average(
    x: Array,
    out: Array,
    windows: list[Window],
    divisor: int,
    counts_padding: bool = True,
    ignore_nan: bool = False,
    layers: int = 1,
) -> None:
    """Average one volume, or with two windows a stack of images."""
    axes = _VOLUME if len(windows) == 3 else _IMAGES
    operands = (*_operand(x, axes), *_operand(out, axes))
    pool(*operands, tuple(windows), ignore_nan, False, True, counts_padding, divisor, layers=layers)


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
