"""What the elements of a result are sums of: products, averages, and the gradients of pooling."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array, DType
from fastconv.testing._floats import FORMATS, magnitude, widen
from fastconv.testing._ops import Call

_SMALL = 256  # whole numbers up to this fit every float


class Sums(NamedTuple):
    roundings: Any  # in a row, at most
    magnitudes: Array  # the sum of the terms' magnitudes
    norms: Array | None = None  # the root of the sum of their squares, if they look random
    are_exact: bool = False  # the terms are small whole multiples of one power of two


def is_exact(call: Call, size: Array, dtype: DType) -> bool:
    """Tell, without summing their terms, that products of this size are never rounded."""
    if not all(map(_is_whole, call.arrays)):
        return False
    largest = [magnitude(array).max(initial=1) for array in call.arrays]
    terms = max(array.size for array in call.arrays) + 1
    fits = size.max(initial=0) + max(largest) <= 2 ** FORMATS[dtype.name][0]
    return bool(fits and terms * math.prod(largest) < 2**24)


def products(call: Call) -> Sums:
    sizes = [magnitude(array) for array in call.arrays]
    terms = widen(call.evaluate(*(np.ones(array.shape, np.float32) for array in call.arrays)))
    magnitudes = call.evaluate(*sizes)
    if all(map(_is_whole, call.arrays)):
        return Sums(terms, magnitudes, _norms(call, sizes), True)
    return Sums(terms, magnitudes, _norms(call, sizes) if any(map(_is_varied, sizes)) else None)


def averages(call: Call) -> Sums:
    (x,), rank = call.arrays, call.op.rank
    size = magnitude(x)
    mean = np.abs(call.evaluate(size))
    if "kernel_size" in call.options:
        cells = math.prod(call.per_axis("kernel_size", 1).tolist())
        is_even = not (call.options.get("ceil_mode") or call.per_axis("padding", 0).any())
    else:
        axes = list(zip(x.shape[-rank:], mean.shape[-rank:]))
        is_even = all(count and length % count == 0 for length, count in axes)
        cells = math.prod(min(n, n // max(count, 1) + 2 * (not is_even)) for n, count in axes)
    divisor = abs(call.options.get("divisor_override") or cells)
    norms = np.sqrt(np.abs(call.evaluate(size**2)) / divisor) if _is_varied(size) else None
    is_exact = (
        is_even
        and divisor.bit_count() == 1
        and _is_whole(x)
        and cells * size.max(initial=0) < 2**24
    )
    # Each axis may multiply by a rounded reciprocal of its own.
    return Sums(cells + 2 * rank, mean, norms, bool(is_exact))


def pooling_gradient(call: Call) -> Sums:
    """Each cell sums its shares of `dy`, from the windows that hold it."""
    dy, x, rank = magnitude(call.arrays[0]), widen(call.arrays[1]), call.op.rank
    if "kernel_size" in call.options:
        windows = math.prod(call.per_axis("kernel_size", 1).tolist())
    else:
        windows = math.prod(m // max(n, 1) + 2 for n, m in zip(x.shape[-rank:], dy.shape[-rank:]))
    roundings = min(windows, math.prod(dy.shape[-rank:])) + 2 * rank
    return Sums(roundings, np.abs(call.evaluate(dy, x)))


def affine_gradient(call: Call) -> Sums:
    """Each entry of theta sums `dy` times positions, which lie within ±1 and are rounded too."""
    dy = magnitude(call.arrays[0])
    points = dy.reshape(len(dy), math.prod(dy.shape[1:-1]), dy.shape[-1], 1)
    norms = np.sqrt((points**2).sum(1)) if _is_varied(dy) else None
    return Sums(points.shape[1] + 8, points.sum(1), norms)


def _norms(call: Call, sizes: list[Array]) -> Array:
    return np.asarray(np.sqrt(call.evaluate(*(size**2 for size in sizes))))


def _is_whole(array: Array) -> bool:
    def test(values: Array) -> bool:
        values = values.astype(np.float32 if values.itemsize < 4 else values.dtype, copy=False)
        is_small = float(values.min(initial=0)) >= -_SMALL and values.max(initial=0) <= _SMALL
        return bool(is_small and (values.dtype.kind != "f" or (np.rint(values) == values).all()))

    return test(array.flat[:8]) and test(array)


def _is_varied(array: Array) -> bool:
    """Equal terms round the same way each time, so their errors do not average out."""
    return len(np.unique(array.flat[:: max(array.size // 251, 1)])) >= 32
