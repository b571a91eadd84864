"""From a product's arguments to the kernel."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arrays import check_dtype, deliver, destination, empty
from fastconv._core.buffers import canonical
from fastconv._core.clip import Bounds, bounds_as_words
from fastconv._core.dtypes import Array, DType, type_code
from fastconv._core.layout import Axes
from fastconv._matmul.arguments import as_bias
from fastconv._matmul.arithmetic import arithmetic_of, most_values_in_a_word, result_dtype
from fastconv._matmul.contraction import BATCH_AXES, Contraction, Shape, broadcast_axes, contract
from fastconv._matmul.kernel import multiply as run_kernel
from fastconv._matmul.quantisation import Quantisation
from fastconv.axes import MatMulAxes

_CANONICAL_RANK = BATCH_AXES + 2
_IN_ORDER = tuple(range(_CANONICAL_RANK))


class Constant(NamedTuple):
    """Which operand never changes, and its packed forms so far."""

    name: str
    packed: dict[Any, Any]


@lru_cache(maxsize=256)
def _check(
    a_shape: Shape,
    b_shape: Shape,
    a_dtype: DType,
    b_dtype: DType,
    axes: MatMulAxes | None = None,
    dtype: DType | None = None,
    quantised: bool = False,
) -> tuple[Contraction, DType, DType, tuple[int, ...]]:
    """Return the axes, the dtypes of the result and of the sums, and the kernel's `types`."""
    check_dtype(a_dtype, "a")
    check_dtype(b_dtype, "b")
    contraction = contract(a_shape, b_shape, axes)
    k, uses = a_shape[contraction.a[-1] or 0], min(contraction.shape[-2:], default=1)
    most_values = most_values_in_a_word(k, uses)
    return contraction, *_dtypes(a_dtype, b_dtype, dtype, quantised, most_values)


@lru_cache(maxsize=256)
def _dtypes(
    a: DType, b: DType, wanted: DType | None, quantised: bool, most_values: int
) -> tuple[DType, DType, tuple[int, ...]]:
    result = wanted if quantised and wanted else result_dtype(a, b, wanted)
    word, values = arithmetic_of(a, b, result, most_values)
    return result, word, (*map(type_code, (a, b, result, word)), values)


def multiply_plainly(a: Array, b: Array, high: bool) -> Array:
    """`multiply` without any other option. For tiny matrices, those take a third of the time."""
    (shape, a_axes, b_axes, c_axes), dtype, _, types = _check(a.shape, b.shape, a.dtype, b.dtype)
    if len(c_axes) > _CANONICAL_RANK:
        return multiply(a, b, None, None, None, None, None, high=high)
    c = empty(shape, dtype)
    run_kernel(canonical(a, a_axes), canonical(b, b_axes), canonical(c, c_axes), types, high)
    return c


def multiply(
    a: Array,
    b: Array,
    axes: MatMulAxes | None,
    dtype: DType | None,
    bias: Any,
    bounds: Bounds | None,
    out: Any,
    constant: Constant | None = None,
    high: bool = False,
    quantisation: Quantisation | None = None,
) -> Array:
    """Run any product. `dtype` is what the caller asked for."""
    contraction, dtype, word, types = _check(
        a.shape, b.shape, a.dtype, b.dtype, axes, dtype, quantisation is not None
    )
    shape, a_axes, b_axes, c_axes = contraction
    bias_axes, bias_type = c_axes, 0
    if bias is not None:
        bias = as_bias(bias, shape, word if quantisation else dtype)
        bias_axes, bias_type = broadcast_axes(contraction, bias.ndim), type_code(bias.dtype)
    c = destination(shape, dtype, out, (a, b, bias))
    if c is out:  # it may have the other byte order
        types = (*types[:2], type_code(c.dtype), *types[3:])
    if not c.size:
        return deliver(c, out)
    limits = bounds and bounds_as_words(bounds, dtype, word).view(np.uint8)
    name = constant and constant.name

    if len(c_axes) > _CANONICAL_RANK:
        arrays = [(a, a_axes), (b, b_axes), (c, c_axes), *[(bias, bias_axes)] * (bias is not None)]
        for parts in _split_batch(arrays):
            kept = None
            if constant:  # each of its parts is packed apart
                kept = constant.packed.setdefault(parts[name == "b"].ctypes.data, {})
            left, right, result, *biases = [canonical(part, _IN_ORDER) for part in parts]
            addend = biases[0] if biases else None
            run_kernel(
                left,
                right,
                result,
                types,
                high,
                addend,
                bias_type,
                limits,
                quantisation,
                name,
                kept,
            )
    else:
        run_kernel(
            canonical(a, a_axes),
            canonical(b, b_axes),
            canonical(c, c_axes),
            types,
            high,
            None if bias is None else canonical(bias, bias_axes),
            bias_type,
            limits,
            quantisation,
            name,
            constant and constant.packed,
        )
    return deliver(c, out)


def _split_batch(arrays: list[tuple[Array, Axes]]) -> Iterator[list[Array]]:
    """Yield parts of A, B, C and the bias, which have too many batch axes for one call.

    Axes that continue each other are joined, and the kernel gets the longest three.
    """
    result, result_axes = arrays[2]
    joined: list[tuple[int, ...]] = [(1, *[0] * len(arrays))] * BATCH_AXES
    for place, axis in enumerate(result_axes[:-2]):
        size = result.shape[axis or 0]
        strides = [_stride(array, axes[place]) for array, axes in arrays]
        if list(joined[-1][1:]) == [size * stride for stride in strides]:
            joined[-1] = (joined[-1][0] * size, *strides)
        elif size > 1:
            joined.append((size, *strides))
    sizes, *batch_strides = zip(*sorted(joined))
    views = [
        np.lib.stride_tricks.as_strided(
            array.view(f"V{array.itemsize}"),  # NumPy cannot describe bfloat16 to `as_strided`
            (*sizes, *(1 if axis is None else array.shape[axis] for axis in axes[-2:])),
            (*strides, *(_stride(array, axis) for axis in axes[-2:])),
        )
        for (array, axes), strides in zip(arrays, batch_strides)
    ]
    for index in np.ndindex(sizes[:-BATCH_AXES]):
        yield [view[index] for view in views]


def _stride(array: Array, axis: int | None) -> int:
    return 0 if axis is None or array.shape[axis] == 1 else array.strides[axis]
