"""Running a checked product."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arrays import as_native, can_write_directly, check_out, deliver, empty
from fastconv._core.dtypes import Array, DType, is_float, specialise, type_code
from fastconv._core.threads import get_num_threads, launch
from fastconv._matmul.arithmetic import kernel
from fastconv._matmul.plan import Packed, Plan, plan
from fastconv._matmul.problem import Contraction, MatrixAxes, split
from fastconv.axes import MatMulAxes

Bounds = tuple[Any, Any]


class Constant(NamedTuple):
    """Which operand never changes, and its packed forms so far."""

    name: str
    packed: dict[Any, Array]


class Levels(NamedTuple):
    """A quantised product's parameters. Each pair is A's, then B's."""

    zero_points: tuple[Array, Array]
    scales: tuple[Array, Array]
    scale: float
    zero_point: int

    def uniform(self) -> tuple[bool, bool]:
        """Whether one scale and zero point serve all of A, and all of B."""
        a, b = (len(z) == len(s) == 1 for z, s in zip(self.zero_points, self.scales))
        return a, b


def as_axes(axes: Any) -> MatMulAxes | None:
    if axes is None or isinstance(axes, MatMulAxes):
        return axes
    if not isinstance(axes, tuple | list) or len(axes) != 6:
        raise TypeError(f"axes must be a MatMulAxes(a_m, a_k, b_k, b_n, c_m, c_n), got {axes!r}")
    return MatMulAxes(*axes)


def as_bounds(clip: Any) -> Bounds | None:
    """Check ``clip`` and give its bounds as Python numbers."""
    if clip is None:
        return None
    try:
        low, high = clip
        low, high = _as_bound(low, -math.inf), _as_bound(high, math.inf)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(
            f"clip must be a (low, high) pair of numbers or None, got {clip!r}"
        ) from None
    if not low <= high:
        raise ValueError(f"clip must have low <= high, and no NaN, got {clip!r}")
    return low, high


def _as_bound(bound: Any, default: float) -> float:
    """An integer stays one, since a float would round it."""
    number = default if bound is None else np.asarray(bound).item()
    rounded = float(number * 1.0)
    return number if isinstance(number, int) else rounded


def _bounds_as_words(bounds: Bounds, dtype: DType, word: DType) -> Array:
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return np.array(bounds, np.float64).astype(word)
    if any(abs(bound) != math.inf and bound != int(bound) for bound in bounds):
        raise ValueError(
            f"clip must hold whole numbers for a result of dtype {dtype}, got {bounds}"
        )
    limits = np.iinfo(dtype)
    held = [int(min(max(bound, limits.min), limits.max)) for bound in bounds]
    return np.array(held, dtype).view(word)


def as_bias(bias: Any, shape: tuple[int, ...], dtype: DType) -> Array:
    array = as_native(bias, "bias")
    sizes = zip(reversed(array.shape), reversed(shape))
    if array.ndim > len(shape) or any(size not in (1, whole) for size, whole in sizes):
        raise ValueError(
            f"bias has shape {array.shape}, which does not broadcast to the result's, {shape}"
        )
    if is_float(array.dtype) and not is_float(dtype) and not np.isfinite(array).all():
        raise ValueError(f"bias holds NaN or inf, which a result of dtype {dtype} cannot")
    return array.astype(dtype, copy=False)


def multiply(
    a: Array,
    b: Array,
    contraction: Contraction,
    dtype: DType,
    bias: Array | None,
    out: Any,
    *,
    bounds: Bounds | None = None,
    constant: Constant | None = None,
    levels: Levels | None = None,
) -> Array:
    if out is not None:
        check_out(out, contraction.shape, dtype)
    direct = out is not None and can_write_directly(out, (a, b, bias))
    c: Array = out if direct else empty(contraction.shape, dtype)
    if c.size == 0:
        return deliver(c, out)

    threads = get_num_threads()
    chosen = plan(
        contraction,
        (a.shape, a.strides, a.dtype),
        (b.shape, b.strides, b.dtype),
        (c.shape, c.strides, dtype),
        None if bias is None else (bias.shape, bias.strides, bias.dtype),
        constant.name if constant else "",
        levels.uniform() if levels else (True, True),
        threads,
    )
    if constant and chosen.packed:
        if constant.name == "a":
            a = _pack_once(a, contraction.a, chosen.packed, constant.packed)
        else:
            b = _pack_once(b, contraction.b[::-1], chosen.packed, constant.packed)
    if chosen.swapped:
        a, b = b, a
    limits = bounds and _bounds_as_words(bounds, dtype, chosen.word)
    quantisation = _quantisation(levels, chosen, dtype) if levels else chosen.undo_shifts
    arguments = chosen.tables, a, b, c, bias, limits, quantisation
    launch(chosen.run, chosen.nanoseconds, *arguments, threads=threads)
    return deliver(c, out)


def _pack_once(array: Array, axes: MatrixAxes, form: Packed, kept: dict[Any, Array]) -> Array:
    """Pack an operand whose `axes` are its free one, then k."""
    if form not in kept:
        batch, width, k = split(array.shape, axes, 1)
        moved = [axis for axis in axes if axis is not None]
        source = np.ascontiguousarray(np.moveaxis(array, moved, range(-len(moved), 0)))
        items = math.prod(batch)
        packed = empty((max(items * form.item_words(width, k), 1),), form.word)
        pack = specialise(kernel.pack, form.word)
        code = type_code(array.dtype)
        pack(packed, source, code, items, width, k, form.depth, form.flip, form.panel)
        kept[form] = packed
    return kept[form]


def _quantisation(levels: Levels, chosen: Plan, dtype: DType) -> Any:
    order = slice(None, None, -1 if chosen.swapped else 1)
    quantisation, limits = kernel.Quantisation(), np.iinfo(dtype)
    quantisation.subtract(*map(np.add, levels.zero_points[order], chosen.shifts))
    quantisation.rescale(
        *levels.scales[order], levels.scale, levels.zero_point, limits.min, limits.max
    )
    return quantisation
