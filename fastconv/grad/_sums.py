"""Products and plain sums over the axes that an argument was broadcast along."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from fastconv._core.dtypes import FLOAT32, FLOAT64, Array, DType, is_float, native, promote
from fastconv._matmul.api import matmul

LONGEST_SUM = 1 << 14  # a longer one is made in parts, which are added in float64
PART_BYTES = 3 << 20  # for a part of both operands, where its axes must be copied to be joined
TILE_SIDE = 512  # of the result, where that is summed or converted in scratch


def word_for(*dtypes: DType) -> DType:
    """The float that products of these dtypes are summed in."""
    wide = any(promote(native(dtype), FLOAT32) != FLOAT32 for dtype in dtypes)
    return FLOAT64 if wide else FLOAT32


def sum_into(out: Array, values: Array) -> None:
    """Sum `values` over the axes along which `out` broadcasts against it."""
    ones = np.broadcast_to(np.ones((), np.float32), (1, 1))
    multiply_into(out[..., None, None], values[..., None, None], ones)


def multiply_into(out: Array, left: Array, right: Array, precision: str = "highest") -> None:
    """Sum ``left @ right`` over the batch axes along which `out` broadcasts against it."""
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    out = out[(None,) * (len(batch) + 2 - out.ndim)]
    summed = [axis for axis, size in enumerate(batch) if size != out.shape[axis]]
    kept = [axis for axis in range(len(batch)) if axis not in summed]
    rows, columns = len(batch), len(batch) + 1
    # Each operand becomes (kept axes, m or n, summed axes and k).
    left = np.broadcast_to(left, batch + left.shape[-2:]).transpose(*kept, rows, *summed, columns)
    right = np.broadcast_to(right, batch + right.shape[-2:]).transpose(
        *kept, columns, *summed, rows
    )
    out = out.squeeze(tuple(summed))
    lead = len(kept) + 1
    if _is_one_product(out, left, right, lead):
        _multiply(left, right, lead, native(out.dtype), precision, out)
        return
    for tile in boxes(out.shape, TILE_SIDE**2, [*[1] * len(kept), TILE_SIDE, TILE_SIDE]):
        *items, down, across = tile
        _sum_parts(out[tile], left[(*items, down)], right[(*items, across)], lead, precision)


def _is_one_product(out: Array, left: Array, right: Array, lead: int) -> bool:
    """Whether `matmul` can write the whole sum straight to `out`."""
    is_short = math.prod(left.shape[lead:]) <= _longest_part(left, right, lead)
    return is_short and _promoted(out, left, right) == native(out.dtype)


def _sum_parts(out: Array, left: Array, right: Array, lead: int, precision: str) -> None:
    dtype, total = promote(_promoted(out, left, right), FLOAT32), np.zeros(out.shape, FLOAT64)
    with np.errstate(all="ignore"):
        for part in boxes(left.shape[lead:], _longest_part(left, right, lead)):
            index = (*[slice(None)] * lead, *part)
            total += _multiply(left[index], right[index], lead, dtype, precision)
        out[...] = total


def _multiply(
    left: Array, right: Array, lead: int, dtype: DType, precision: str, out: Array | None = None
) -> Array:
    if _are_integers(left, right):  # their product would wrap
        left = left.astype(dtype, order="C")
    a, b = _joined(left, lead), _joined(right, lead).swapaxes(-1, -2)
    return matmul(a, b, dtype=dtype, precision=precision, out=out)


def _promoted(*arrays: Array) -> DType:
    return functools.reduce(promote, [native(array.dtype) for array in arrays])


def _are_integers(left: Array, right: Array) -> bool:
    return not (is_float(left.dtype) or is_float(right.dtype))


def _joined(operand: Array, lead: int) -> Array:
    return operand.reshape(*operand.shape[:lead], math.prod(operand.shape[lead:]))


def _longest_part(left: Array, right: Array, lead: int) -> int:
    copied = sum(
        math.prod(operand.shape[:lead]) * operand.itemsize
        for operand in (left, right)
        if not _joins_in_place(operand, lead)
    )
    last = next((size for size in reversed(left.shape[lead:]) if size > 1), 1)  # needs no joining
    if _are_integers(left, right):
        copied, last = copied + math.prod(left.shape[:lead]) * FLOAT64.itemsize, 0
    return min(max(PART_BYTES // max(copied, 1), last), LONGEST_SUM)


def _joins_in_place(operand: Array, lead: int) -> bool:
    axes = [axis for axis in zip(operand.shape[lead:], operand.strides[lead:]) if axis[0] > 1]
    return all(outer == size * inner for (_, outer), (size, inner) in itertools.pairwise(axes))


def boxes(
    shape: tuple[int, ...], limit: int, shortest: Sequence[int] | None = None
) -> Iterator[tuple[slice, ...]]:
    """Cut an array of this shape, in C order, into boxes of at most `limit` elements.

    They are larger where a side would otherwise be shorter than `shortest` allows.
    """
    if math.prod(shape) <= limit:
        return iter([(slice(None),) * len(shape)])
    sides = [min(size, side) for size, side in zip(shape, shortest or [1] * len(shape))]
    for axis in reversed(range(len(shape))):
        sides[axis] = min(max(limit * sides[axis] // math.prod(sides), sides[axis]), shape[axis])
    cuts = (
        [slice(start, start + side) for start in range(0, size, side)]
        for size, side in zip(shape, sides)
    )
    return itertools.product(*cuts)
