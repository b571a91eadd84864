"""What a pooling computes, and the form in which elements are reduced for that."""

import math
from typing import NamedTuple

from fastconv._core.dtypes import DType, is_float
from fastconv._core.isa import kernels
from fastconv._pool.axes import CHANNELS, COLUMNS, DEPTH, LARGEST_COUNT, Axis

VECTOR_BYTES: int = kernels("pool").VECTOR_BYTES
MOST_JOINED_TAPS: int = kernels("pool").MOST_JOINED_TAPS

_FLOAT32_CHAIN = 256  # a sum with more additions in a row is done in float64
_FLOAT32_TAPS = 1 << 18  # and so is one of this many taps in all


class Goal(NamedTuple):
    """What to compute over each window."""

    averages: bool = False
    indices: bool = False
    ignore_nan: bool = False
    counts_padding: bool = False
    divisor: int | None = None


class Cells(NamedTuple):
    """One of the forms in `pool_cells.pxd`."""

    kind: str
    reduction: str
    lane_size: int
    size: int
    ignore_nan: bool = False
    tracks: bool = False  # indices come from one pass over plain cells, not from keys


def choose_cells(axes: list[Axis], dtype: DType, goal: Goal) -> Cells:
    ignore_nan = goal.ignore_nan and is_float(dtype)
    if not goal.averages:
        return _max_cells(axes, dtype, goal.indices, ignore_nan)
    listed = any(axis.rule == "listed" for axis in axes)
    count = LARGEST_COUNT if listed else math.prod(axis.kernel for axis in axes)
    divisor = abs(goal.divisor or count)
    if is_float(dtype):
        return _float_sums(axes, dtype, divisor, ignore_nan)
    return _integer_sums(axes, dtype, divisor)


def longest_sum(spreads: bool) -> int:
    """Return the most taps to add in float32. Spreading keeps many sums side by side."""
    return _FLOAT32_CHAIN * (16 if spreads else 1)


def _taps(axes: list[Axis]) -> int:
    return math.prod(axis.taps for axis in axes)


def _max_cells(axes: list[Axis], dtype: DType, indices: bool, ignore_nan: bool) -> Cells:
    size = dtype.itemsize
    needs_order = ignore_nan or (is_float(dtype) and size == 2)
    tracks = indices and is_float(dtype) and not needs_order and _can_track(axes)
    if indices and not tracks:
        fits = size <= 4 and math.prod(axis.size for axis in axes) < 1 << 30
        size = 8 if fits else 16
        return Cells("keys", f"MAX_INT{8 * size}", size, size, ignore_nan)
    if needs_order:
        return Cells("ordered", f"MAX_INT{8 * size}", size, size, ignore_nan)
    name = "UINT8" if dtype.kind == "b" else dtype.name.upper()
    return Cells("plain", f"MAX_{name}", size, size, tracks=tracks)


def _can_track(axes: list[Axis]) -> bool:
    plane = math.prod(axis.size for axis in axes[DEPTH:CHANNELS])
    fills_lanes = axes[CHANNELS].size > 1 or axes[COLUMNS].stride <= 2
    small = _taps(axes) <= MOST_JOINED_TAPS and plane < 1 << 31
    return small and fills_lanes and all(axis.has_few_edges for axis in axes)


def _float_sums(axes: list[Axis], dtype: DType, divisor: int, ignore_nan: bool) -> Cells:
    """Choose the narrowest type that sums accurately."""
    narrow = axes[CHANNELS].size * 4 < VECTOR_BYTES
    short = all(
        axis.taps <= longest_sum(narrow and along == COLUMNS) for along, axis in enumerate(axes)
    )
    short = short and _taps(axes) < _FLOAT32_TAPS and divisor <= 1 << 22
    size = 4 if dtype.itemsize <= 4 and short else 8
    kind = "plain" if dtype.itemsize == size and not ignore_nan else "sums"
    return Cells(kind, f"SUM_FLOAT{8 * size}", size, 2 * size if ignore_nan else size, ignore_nan)


def _integer_sums(axes: list[Axis], dtype: DType, divisor: int) -> Cells:
    """Choose the narrowest type that sums exactly, and in which no quotient passes for a tie."""
    total = _taps(axes) << 8 * dtype.itemsize
    largest = max(total, divisor)
    if dtype.itemsize == 8 or largest > 1 << 52:
        return Cells("exact", "SUM_INT128", 16, 16)
    if dtype.itemsize == 4 or largest > 1 << 23:
        return Cells("sums", "SUM_FLOAT64", 8, 8)
    if dtype.itemsize == 2 or total > 1 << 15:
        return Cells("sums", "SUM_FLOAT32", 4, 4)
    return Cells("sums", "SUM_INT16", 2, 2)
