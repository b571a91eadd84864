"""Pooling. A window is one slice on each axis, so the axes are reduced one after another."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ._arrays import check_out, deliver, from_batch, intake, to_batch
from ._dtypes import Array, is_float, lowest, round_to
from ._windows import (
    Axis,
    ceil_div,
    forward_axes,
    inside,
    integers,
    per_axis,
    stride_or,
    transposed_axes,
)

Windows = list[list[slice]]  # for each spatial axis, the cells of each window


def _sliding_windows(axes: list[Axis], shape: tuple[int, ...], padded: bool = False) -> Windows:
    """Slice the data, or with `padded`, the data with its padding around it."""
    windows = []
    for axis, length in zip(axes, shape):
        first, length = (0, axis.begin + length + axis.end) if padded else (-axis.begin, length)
        numbers = np.arange(axis.size).tolist()  # unlike a range, refuses at once what cannot fit
        starts = [first + number * axis.stride for number in numbers]
        windows.append([inside(start, axis.dilation, axis.kernel, length)[1] for start in starts])
    return windows


def _adaptive_windows(output_size: Any, shape: tuple[int, ...]) -> Windows:
    wanted = per_axis(output_size, len(shape))
    sizes = [length if size is None else size for size, length in zip(wanted, shape)]
    return [
        [slice(i * length // size, ceil_div((i + 1) * length, size)) for i in range(size)]
        for size, length in zip(integers(sizes, len(shape), 0), shape)
    ]


def _winner(cells: Array, ignore_nan: bool) -> Array:
    """Along the first axis, find the first of equal maxima, or the last NaN."""
    if not is_float(cells.dtype):
        return np.asarray(cells.argmax(0))
    cells = cells.astype(np.float64)
    nan = np.isnan(cells)
    first_maximum = (cells == np.where(nan, -np.inf, cells).max(0)).argmax(0)
    last_nan = len(cells) - 1 - nan[::-1].argmax(0)
    nan_wins = nan.all(0) if ignore_nan else nan.any(0)
    return np.asarray(np.where(nan_wins, last_nan, first_maximum))


def _maximum(values: Array, windows: Windows, ignore_nan: bool) -> tuple[Array, Array]:
    plane = values.shape[2:]
    indices: Array = np.arange(math.prod(plane), dtype=np.int64).reshape(plane)
    indices = np.broadcast_to(indices, values.shape)
    # Going from the last axis to the first keeps "first" and "last" in row-major order.
    for axis, slices in reversed(list(enumerate(windows, 2))):
        values, indices = np.moveaxis(values, axis, 0), np.moveaxis(indices, axis, 0)
        best = np.full((len(slices), *values.shape[1:]), lowest(values.dtype), values.dtype)
        found = np.full(best.shape, -1, np.int64)
        for i, cells in enumerate(slices):
            if len(values[cells]):
                winner = _winner(values[cells], ignore_nan)[None]
                best[i] = np.take_along_axis(values[cells], winner, 0)[0]
                found[i] = np.take_along_axis(indices[cells], winner, 0)[0]
        values, indices = np.moveaxis(best, 0, axis), np.moveaxis(found, 0, axis)
    return values, indices


def _reversed_order(values: Array) -> Array:
    """Map the values of a dtype onto each other, so that the smallest becomes the largest."""
    return -values if is_float(values.dtype) else ~values


def _deliver_maximum(
    pair: tuple[Array, Array], x: Array, return_indices: bool, channels_last: bool, out: Any
) -> Any:
    values, indices = (from_batch(part, x, channels_last) for part in pair)
    if not return_indices:
        return deliver(values, out)
    values_out, indices_out = (None, None) if out is None else out
    check_out(indices, indices_out)
    return deliver(values, values_out), deliver(indices, indices_out)


def _sum(values: Array, windows: Windows) -> Array:
    for axis, slices in enumerate(windows, 2):
        values = np.moveaxis(values, axis, 0)
        sums = np.zeros((len(slices), *values.shape[1:]), values.dtype)
        for i, cells in enumerate(slices):
            sums[i] = values[cells].sum(0)
        values = np.moveaxis(sums, 0, axis)
    return values


def _count(windows: Windows) -> Array:
    """Count the cells of every window, in Python integers."""
    count = np.ones((), object)
    for slices in windows:
        lengths = [ceil_div(cells.stop - cells.start, cells.step or 1) for cells in slices]
        count = count[..., None] * np.array(lengths, object)
    return count


def _average(
    batch: Array, windows: Windows, count: Array, divisor: int | None, ignore_nan: bool
) -> Array:
    if batch.dtype.kind == "b":
        raise TypeError("cannot average bool; cast x with .astype(np.float32)")
    if not is_float(batch.dtype):
        total = _sum(batch.astype(object if batch.itemsize == 8 else np.int64), windows)
        divide = np.frompyfunc(lambda top, n: Fraction(top, divisor or n) if n else 0, 2, 1)
        return round_to(divide(total, count), batch.dtype)
    values, count = batch.astype(np.float64), count.astype(np.float64)
    if ignore_nan:
        count = count - _sum(np.isnan(values).astype(np.int64), windows)
        values[np.isnan(values)] = 0
    mean = _sum(values, windows) / (float(divisor) if divisor else count)
    return round_to(np.where(count > 0, mean, np.nan), batch.dtype)


@np.errstate(all="ignore")
def extreme_pool(
    rank: int,
    minimises: bool,
    x: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool | str,
    return_indices: bool,
    ignore_nan: bool,
    channels_last: bool,
    out: Any,
) -> Any:
    x = intake(x)
    batch = to_batch(x, rank, channels_last)
    stride = stride_or(stride, kernel_size)
    axes = forward_axes(batch.shape[2:], kernel_size, stride, padding, dilation, ceil_mode)
    reverse = _reversed_order if minimises else np.asarray
    values, indices = _maximum(reverse(batch), _sliding_windows(axes, batch.shape[2:]), ignore_nan)
    return _deliver_maximum((reverse(values), indices), x, return_indices, channels_last, out)


@np.errstate(all="ignore")
def avg_pool(
    rank: int,
    x: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool | str,
    count_include_pad: bool,
    divisor_override: int | None,
    dilation: Any,
    ignore_nan: bool,
    channels_last: bool,
    out: Array | None,
) -> Array:
    if divisor_override == 0:
        raise ValueError("divisor_override must not be 0")
    divisor = None if divisor_override is None else int(divisor_override)
    x = intake(x)
    batch = to_batch(x, rank, channels_last)
    shape = batch.shape[2:]
    stride = stride_or(stride, kernel_size)
    axes = forward_axes(shape, kernel_size, stride, padding, dilation, ceil_mode)
    count = _count(_sliding_windows(axes, shape, padded=count_include_pad))
    mean = _average(batch, _sliding_windows(axes, shape), count, divisor, ignore_nan)
    return deliver(from_batch(mean, x, channels_last), out)


@np.errstate(all="ignore")
def adaptive_max_pool(
    rank: int, x: Any, output_size: Any, return_indices: bool, channels_last: bool, out: Any
) -> Any:
    x = intake(x)
    batch = to_batch(x, rank, channels_last)
    pair = _maximum(batch, _adaptive_windows(output_size, batch.shape[2:]), ignore_nan=False)
    return _deliver_maximum(pair, x, return_indices, channels_last, out)


@np.errstate(all="ignore")
def adaptive_avg_pool(
    rank: int, x: Any, output_size: Any, channels_last: bool, out: Array | None
) -> Array:
    x = intake(x)
    batch = to_batch(x, rank, channels_last)
    windows = _adaptive_windows(output_size, batch.shape[2:])
    mean = _average(batch, windows, _count(windows), divisor=None, ignore_nan=False)
    return deliver(from_batch(mean, x, channels_last), out)


def _scatter(batch: Array, indices: Array, size: list[int]) -> Array:
    """Put each value at its flat index. Of values that share an index, the last one stays."""
    cells = math.prod(size)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, got {indices.dtype}")
    if indices.shape != batch.shape or ((indices < -1) | (indices >= cells)).any():
        raise ValueError(f"indices must have the shape of x and lie in [-1, {cells})")
    planes = np.zeros((*batch.shape[:2], cells), batch.dtype)
    kept = indices >= 0
    image, channel = np.nonzero(kept)[:2]
    planes[image, channel, indices[kept]] = batch[kept]
    return planes.reshape(*batch.shape[:2], *size)


def max_unpool(
    rank: int,
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    output_size: Any,
    channels_last: bool,
    out: Array | None,
) -> Array:
    x = intake(x)
    batch, indices = (to_batch(array, rank, channels_last) for array in (x, intake(indices)))
    if output_size is None:
        stride = stride_or(stride, kernel_size)
        axes = transposed_axes(batch.shape[2:], kernel_size, stride, padding)
        output_size = [axis.size for axis in axes]
    elif np.size(output_size) > rank:  # the whole shape of the result
        output_size = (output_size[:-1] if channels_last else output_size)[-rank:]
    result = _scatter(batch, indices, integers(output_size, rank, 0))
    return deliver(from_batch(result, x, channels_last), out)
