"""Forward and transposed convolution: one product over the channels for each kernel tap."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._arrays import deliver, from_batch, intake, to_batch
from ._dtypes import Array, DType, check_precision, is_float, promote_floats, round_to
from ._windows import Axis, forward_axes, inside, transposed_axes

Index = tuple[Any, ...]

_NUMPY_MODES = {
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
    "symmetric": "symmetric",
}


def _taps(
    axes: list[Axis], windows: tuple[int, ...], cells: tuple[int, ...]
) -> Iterator[tuple[Index, Index, Index]]:
    """Yield each tap's index, the windows in which it lies on a cell, and those cells."""
    for tap in np.ndindex(*(axis.kernel for axis in axes)):
        reach = [
            inside(t * axis.dilation - axis.begin, axis.stride, count, length)
            for t, axis, count, length in zip(tap, axes, windows, cells)
        ]
        which, where = zip(*reach)
        yield (..., *tap), (..., *which), (..., *where)


def _mix_channels(matrix: Array, x: Array) -> Array:
    """Multiply (groups, out, in) by (N, groups * in, *spatial)."""
    groups, outputs, inputs = matrix.shape
    columns = x.reshape(len(x), groups, inputs, math.prod(x.shape[2:]))
    product: Array = np.ascontiguousarray(matrix) @ columns
    return product.reshape(len(x), groups * outputs, *x.shape[2:])


def _sum_dtype(x: DType, weight: DType, wanted: Any) -> DType:
    """The dtype of the bias, and the one in which integers wrap."""
    wanted = None if wanted is None else np.dtype(wanted)
    if wanted is not None and is_float(wanted):
        return promote_floats(promote_floats(x, wanted), promote_floats(weight, wanted))
    if is_float(x) or is_float(weight):
        return promote_floats(x, weight)
    natural = (
        np.dtype(np.int32) if max(x.itemsize, weight.itemsize) < 4 else np.promote_types(x, weight)
    )
    if is_float(natural):
        raise TypeError(f"no integer dtype holds both {x} and {weight}")
    if wanted is not None and wanted.itemsize > natural.itemsize:
        return np.dtype(np.uint64 if wanted.kind == natural.kind == "u" else np.int64)
    return natural


def _widened(array: Array, sums: DType) -> Array:
    if is_float(array.dtype) and not is_float(sums):
        raise TypeError(f"cannot add {array.dtype} to sums of {sums}")
    array = array.view(np.uint8) != 0 if array.dtype.kind == "b" else array
    return array.astype(np.float64 if is_float(sums) else sums)


def _operands(
    rank: int, x: Array, weight: Array, groups: int, channels_last: bool, sums: DType
) -> tuple[Array, Array]:
    """Return the batch, and the weight with its first axis split into groups."""
    batch = to_batch(x, rank, channels_last)
    if weight.ndim == rank and groups in (1, batch.shape[1]):
        grouped = np.broadcast_to(weight, (batch.shape[1], 1, 1, *weight.shape))
    elif weight.ndim != rank + 2 or x.ndim == rank:
        raise ValueError(f"a weight of shape {weight.shape} does not suit x of shape {x.shape}")
    elif groups < 1 or len(weight) % groups:
        raise ValueError(f"cannot split {len(weight)} channels into {groups} groups")
    else:
        grouped = weight.reshape(groups, len(weight) // groups, *weight.shape[1:])
    return _widened(batch, sums), _widened(grouped, sums)


def _start(batch: Array, weight: Array, bias: Any, axes: list[Axis], sums: DType) -> Array:
    """Return the result before any tap, for a weight of shape (groups, out, in, *kernel)."""
    groups, outputs, inputs = weight.shape[:3]
    if batch.shape[1] != groups * inputs:
        raise ValueError(f"x has {batch.shape[1]} channels, expected {groups * inputs}")
    total = np.zeros((len(batch), groups * outputs, *(axis.size for axis in axes)), batch.dtype)
    if bias is not None:
        bias = np.atleast_1d(round_to(intake(bias), sums) if is_float(sums) else intake(bias))
        if bias.shape != (groups * outputs,) and not (inputs == outputs == bias.size == 1):
            raise ValueError(f"bias has shape {bias.shape}, expected {(groups * outputs,)}")
        total += _widened(bias, sums).reshape(len(bias), *[1] * len(axes))
    return total


def _finish(total: Array, sums: DType, residual: Any, clip: Any, dtype: Any) -> Array:
    """Add the residual, clip, and round once."""
    if residual is not None:
        if np.shape(residual) != total.shape:
            raise ValueError(f"residual has shape {np.shape(residual)}, expected {total.shape}")
        total += _widened(intake(residual), sums)
    if clip is not None:
        exact = total if is_float(sums) else total.astype(object)  # compares exactly to any bound
        for limit, bound in zip((np.maximum, np.minimum), clip, strict=True):
            if bound is not None:
                limit(exact, np.asarray(bound).astype(exact.dtype), out=exact)
        total = exact
    dtype = sums if dtype is None else np.dtype(dtype)
    if is_float(sums) and not is_float(dtype):
        total[np.isnan(total)] = 0
    return total if total.dtype == dtype else round_to(total, dtype)


def _padded(batch: Array, axes: list[Axis], tap: Index, padding_mode: str) -> Array:
    """The cells under one tap of every window. `np.pad` of the indices tells what padding holds."""
    mode: Any = _NUMPY_MODES[padding_mode]
    for place, (t, axis) in enumerate(zip(tap[1:], axes), 2):
        cells = np.pad(np.arange(batch.shape[place]), (axis.begin, axis.end), mode)
        batch = batch.take(cells[t * axis.dilation :: axis.stride][: axis.size], place)
    return batch


@np.errstate(all="ignore")
def conv(
    rank: int,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    channels_last: bool,
    padding_mode: str,
    precision: str,
    clip: Any,
    residual: Any,
    dtype: Any,
    out: Array | None,
) -> Array:
    check_precision(precision)
    if padding_mode not in ("zeros", *_NUMPY_MODES):
        raise ValueError(f"unknown padding_mode {padding_mode!r}")
    x, weight = intake(x), intake(weight)
    sums = _sum_dtype(x.dtype, weight.dtype, dtype)
    batch, weight = _operands(rank, x, weight, groups, channels_last, sums)
    axes = forward_axes(batch.shape[2:], weight.shape[3:], stride, padding, dilation)
    total = _start(batch, weight, bias, axes, sums)
    for tap, outputs, inputs in _taps(axes, total.shape[2:], batch.shape[2:]):
        if padding_mode == "zeros":  # they are multiplied too
            under_tap = np.zeros(batch.shape[:2] + total.shape[2:], batch.dtype)
            under_tap[outputs] = batch[inputs]
        else:
            under_tap = _padded(batch, axes, tap, padding_mode)
        total += _mix_channels(weight[tap], under_tap)
    return deliver(_finish(from_batch(total, x, channels_last), sums, residual, clip, dtype), out)


@np.errstate(all="ignore")
def conv_transpose(
    rank: int,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    output_padding: Any,
    groups: int,
    dilation: Any,
    channels_last: bool,
    precision: str,
    clip: Any,
    residual: Any,
    dtype: Any,
    out: Array | None,
) -> Array:
    check_precision(precision)
    x, weight = intake(x), intake(weight)
    sums = _sum_dtype(x.dtype, weight.dtype, dtype)
    batch, weight = _operands(rank, x, weight, groups, channels_last, sums)
    weight = weight.swapaxes(1, 2)
    shape, kernel = batch.shape[2:], weight.shape[3:]
    axes = transposed_axes(shape, kernel, stride, padding, dilation, output_padding)
    total = _start(batch, weight, bias, axes, sums)
    for tap, inputs, outputs in _taps(axes, shape, total.shape[2:]):
        total[outputs] += _mix_channels(weight[tap], batch[inputs])
    return deliver(_finish(from_batch(total, x, channels_last), sums, residual, clip, dtype), out)
