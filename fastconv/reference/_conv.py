"""Forward and transposed convolution: one product over the channels for each kernel tap."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._arrays import deliver, from_batch, intake, to_batch
from ._dtypes import Array, DType, promote_floats, round_to
from ._windows import Axis, forward_axes, inside, transposed_axes

Index = tuple[Any, ...]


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


def _operands(
    rank: int, x: Array, weight: Array, groups: int, channels_last: bool
) -> tuple[Array, Array]:
    """Return float64 arrays: the batch, and the weight with its first axis split into groups."""
    if weight.ndim != (rank if x.ndim == rank else rank + 2):
        raise ValueError(f"a weight of shape {weight.shape} does not suit x of shape {x.shape}")
    weight = to_batch(weight, rank, False)
    if groups < 1 or len(weight) % groups:
        raise ValueError(f"cannot split {len(weight)} channels into {groups} groups")
    grouped = weight.reshape(groups, len(weight) // groups, *weight.shape[1:])
    return to_batch(x, rank, channels_last).astype(np.float64), grouped.astype(np.float64)


def _start(batch: Array, weight: Array, bias: Any, axes: list[Axis], dtype: DType) -> Array:
    """Return the result before any tap, for a weight of shape (groups, out, in, *kernel)."""
    groups, outputs, inputs = weight.shape[:3]
    if batch.shape[1] != groups * inputs:
        raise ValueError(f"x has {batch.shape[1]} channels, expected {groups * inputs}")
    total = np.zeros((len(batch), groups * outputs, *(axis.size for axis in axes)))
    if bias is not None:
        bias = np.atleast_1d(round_to(intake(bias), dtype)).astype(np.float64)
        if bias.shape != (groups * outputs,):
            raise ValueError(f"bias has shape {bias.shape}, expected {(groups * outputs,)}")
        total += bias.reshape(len(bias), *[1] * len(axes))
    return total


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
    out: Array | None,
) -> Array:
    x, weight = intake(x), intake(weight)
    dtype = promote_floats(x.dtype, weight.dtype)
    batch, weight = _operands(rank, x, weight, groups, channels_last)
    axes = forward_axes(batch.shape[2:], weight.shape[3:], stride, padding, dilation)
    total = _start(batch, weight, bias, axes, dtype)
    for tap, outputs, inputs in _taps(axes, total.shape[2:], batch.shape[2:]):
        under_tap = np.zeros(batch.shape[:2] + total.shape[2:])  # padding multiplies as zeros
        under_tap[outputs] = batch[inputs]
        total += _mix_channels(weight[tap], under_tap)
    return deliver(from_batch(round_to(total, dtype), x, channels_last), out)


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
    out: Array | None,
) -> Array:
    x, weight = intake(x), intake(weight)
    dtype = promote_floats(x.dtype, weight.dtype)
    batch, weight = _operands(rank, x, weight, groups, channels_last)
    weight = weight.swapaxes(1, 2)
    shape, kernel = batch.shape[2:], weight.shape[3:]
    axes = transposed_axes(shape, kernel, stride, padding, dilation, output_padding)
    total = _start(batch, weight, bias, axes, dtype)
    for tap, inputs, outputs in _taps(axes, shape, total.shape[2:]):
        total[outputs] += _mix_channels(weight[tap], batch[inputs])
    return deliver(from_batch(round_to(total, dtype), x, channels_last), out)
