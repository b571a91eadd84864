"""Running a checked call: the choice of arithmetic, and the hand-over to the kernel."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arrays import deliver, empty
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, Array, DType, is_float, native, type_code
from fastconv._core.layout import Axes, Layout, layout_of
from fastconv._pool.kernel import pool
from fastconv._resize import outsized
from fastconv._resize.kernel import resample
from fastconv._resize.maps import (
    AREA,
    CUBIC,
    IDENTITY,
    LANCZOS,
    LINEAR,
    NEAREST,
    ZEROS,
    AxisMap,
    identity_map,
)
from fastconv._resize.weights import most_taps

SINGLE, DOUBLE, INTEGER, FIXED, PILLOW = range(5)  # as in table.pxd
UINT8 = np.dtype(np.uint8)

# The most taps, over all axes, whose roundings cannot add up to a wrong integer or a poor float.
_FIXED_TAPS = 96
_SINGLE_TAPS_FOR_16_BITS = 256
_SINGLE_TAPS = 1024
_SINGLE_TAPS_FOR_GRADIENTS = 128  # whose weights are not fractions of 1, and often all equal

_PILLOW_WINDOW = 2**14  # the taps of both axes, multiplied
_SLAB_ELEMENTS = 2**18

Filler = Callable[[Array, Array, Axes, tuple[AxisMap, ...]], None]  # result, x, places, axes


class Call(NamedTuple):
    """A checked call, for any `x` of one shape and dtype."""

    x: Layout
    result: Layout
    axes: tuple[AxisMap, ...]
    dtype: DType
    integer_sums: DType | None = None  # the dtype in which exact sums wrap
    is_pillow: bool = False
    needs_doubles: bool = False  # float32 would round the sums by whole numbers
    filler: Filler | None = None  # a call that is kept chooses it once

    def run(self, x: Array, out: Any = None) -> Array:
        if out is None and x.flags.c_contiguous:  # a thumbnail notices the calls that this saves
            result = empty(self.result.shape, self.dtype)
        else:
            result = self.result.destination(self.dtype, x, out, (x,))
        self.fill(result, x)
        return deliver(result, out)

    def part(self, outputs: tuple[range, ...]) -> tuple[tuple[range, ...], "Call"]:
        """Return the cells that a box of outputs needs, and a call that takes just that crop.

        The crop may have any part of the batch and the channels, with `for_crop`.
        """
        cells, axes = zip(*[axis.part(o.start, o.stop) for axis, o in zip(self.axes, outputs)])
        x, result = (self.x.resized(tuple(map(len, box))) for box in (cells, outputs))
        return cells, self._replace(x=x, result=result, axes=axes)

    def for_crop(self, shape: tuple[int, ...]) -> "Call":
        """Return the same call for an `x` with another batch size or number of channels."""
        layout = layout_of(shape, len(self.axes), self.x.channels_last)
        return self._replace(x=layout, result=layout.resized(self.result.spatial))

    def transpose(self) -> "Call":
        """Return the call that gives the gradient to a float `x` from that to the result."""
        axes = tuple([axis.transpose() for axis in self.axes])
        return Call(self.result, self.x, axes, self.dtype)

    def fill(self, result: Array, x: Array) -> None:
        """Compute the result in an array that shares no memory with `x`."""
        if result.size:
            filler = self.filler or self.choose_filler(x.dtype, result.dtype)
            filler(result, x, self.x.axes, self.axes)

    def choose_filler(self, source: DType, target: DType) -> Filler:
        axes = self.axes
        if self.is_pillow:
            return _fill_as_pillow
        if self.integer_sums is not None:
            return partial(_fill_exactly, sums=self.integer_sums)
        if self.needs_doubles:
            return partial(_fill_rounded, in_doubles=True)
        if _copies_wide_integers(source, target, axes):
            return _fill_with_wide_integers
        if _is_pooling(axes) and native(source) == native(target):
            return _fill_by_pooling
        if any(axis.kernel is not None for axis in axes):
            is_signal_gradient = len(axes) == 1 and axes[0].transposed
            return _fill_signal_gradient if is_signal_gradient else _fill_rounded
        taps = list(map(most_taps, axes))
        if sum(taps) > outsized.USUAL_TAPS:
            return _fill_rounded
        return partial(_launch, words=_arithmetic(source, target, axes, taps))


def _launch(result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...], words: int) -> None:
    source, target = canonical(x, places), canonical(result, places)
    first = _first_in_pillow(axes) if words == PILLOW else None
    resample(source, type_code(x.dtype), target, type_code(result.dtype), axes, words, first)


def _copies_wide_integers(source: DType, target: DType, axes: tuple[AxisMap, ...]) -> bool:
    """Whether cells are copied between int64 and uint64, which float64 would round."""
    is_pair = source.itemsize == target.itemsize == 8 and source.kind + target.kind in ("iu", "ui")
    return is_pair and all(axis.filter <= NEAREST for axis in axes)


def _fill_with_wide_integers(
    result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...]
) -> None:
    copies = result.view(f"{result.dtype.byteorder}{x.dtype.kind}8")
    _launch(copies, x, places, axes, DOUBLE)
    copies.clip(0, np.iinfo(np.int64).max, out=copies)


def _is_pooling(axes: tuple[AxisMap, ...]) -> bool:
    """Whether outputs are means of whole boxes, as when a bilinear resize halves an image."""
    for axis in axes:
        if axis.filter == LINEAR:
            if axis.size != 2 * axis.out_size or not axis.halves():
                return False
        elif axis.filter not in (IDENTITY, AREA) or axis.size % axis.out_size or axis.transposed:
            return False
    return any(axis.filter != IDENTITY for axis in axes)


def _fill_by_pooling(result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...]) -> None:
    source, target = canonical(x, places), canonical(result, places)
    pool(source, type_code(x.dtype), target, type_code(result.dtype), (), False, False, True)


def _fill_signal_gradient(result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...]) -> None:
    """Padding reaches only the ends, so the rest is spared a table, which is slow to fill."""
    (axis,) = axes
    _fill_rounded(result, x, places, (axis._replace(transposed=False, padding=ZEROS).transpose(),))
    reach = min(most_taps(axis) // 2 + 1, axis.size)
    leading = (slice(None),) * (places[-1] or 0)
    for first in {0, axis.size - reach}:
        end = result[(*leading, slice(first, first + reach))]
        _fill_rounded(end, x, places, (axis._replace(made_first=first),))


def _fill_rounded(
    result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...], in_doubles: bool = False
) -> None:
    axes = tuple(map(AxisMap.skip_padding, axes))
    taps = list(map(most_taps, axes))
    if sum(taps) > outsized.USUAL_TAPS:
        x, axes = outsized.shorten_windows(x, result.shape, places, axes, taps, _launch_doubles)
    words = DOUBLE if in_doubles else _arithmetic(x.dtype, result.dtype, axes, taps)
    _launch(result, x, places, axes, words)


def _arithmetic(source: DType, target: DType, axes: tuple[AxisMap, ...], taps: list[int]) -> int:
    total = sum(taps)
    if source == UINT8 == target and total <= _FIXED_TAPS and _keeps_range(axes):
        return FIXED
    if _needs_doubles(source) or _needs_doubles(target):
        return DOUBLE
    if target.itemsize == 2 and not is_float(target):
        return SINGLE if total <= _SINGLE_TAPS_FOR_16_BITS else DOUBLE
    if any(axis.transposed and axis.kernel is None for axis in axes):
        return SINGLE if max(taps) <= _SINGLE_TAPS_FOR_GRADIENTS else DOUBLE
    return SINGLE if total <= _SINGLE_TAPS else DOUBLE


def _launch_doubles(result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...]) -> None:
    _launch(result, x, places, axes, DOUBLE)


def _needs_doubles(dtype: DType) -> bool:
    return dtype.itemsize == 8 or (dtype.itemsize == 4 and dtype.kind != "f")


def _keeps_range(axes: tuple[AxisMap, ...]) -> bool:
    """Whether passes over bytes stay within the room that fixed point has for overshoot."""
    for axis in axes:
        if axis.kernel is not None:
            weights = axis.kernel.tolist()
            if not (min(weights) >= 0 and abs(sum(weights) - 1) < 1e-6):
                return False
        elif axis.filter == CUBIC and not -0.75 <= axis.cubic <= 0:
            return False
    return len(axes) < 3 or any(axis.filter != LANCZOS for axis in axes)


def _fill_exactly(
    result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...], sums: DType
) -> None:
    """Integers by integers. Floats are quicker, and serve wherever they are exact too."""
    as_floats = [
        axis if axis.kernel is None else axis._replace(kernel=axis.kernel.astype(FLOAT64))
        for axis in axes
    ]
    gains = [max(np.abs(axis.kernel).sum(), 1) for axis in as_floats if axis.kernel is not None]
    bound = math.prod(gains) * 256.0**x.itemsize
    if bound < min(np.iinfo(sums).max, 2**53):
        _launch(result, x, places, tuple(as_floats), SINGLE if bound < 2**24 else DOUBLE)
    elif result.dtype.name == sums.name:
        _launch(result, x, places, axes, INTEGER)
    else:
        have, want = np.iinfo(sums), np.iinfo(result.dtype)
        for part, wrapped in _slabs(result, x, places, axes, sums, INTEGER):
            part[...] = wrapped.clip(max(have.min, want.min), min(have.max, want.max), out=wrapped)


def _first_in_pillow(axes: tuple[AxisMap, ...]) -> int:
    """Pillow rounds after each pass, so its order shows in the result."""
    lost_rows, lost_columns = (axis.size - axis.out_size for axis in axes)
    return 0 if lost_rows > 2 * max(lost_columns, 0) else 1


def _fill_as_pillow(result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...]) -> None:
    if math.prod(map(most_taps, axes)) > _PILLOW_WINDOW:
        x, axes = _after_pillows_first_pass(x, result.shape, places, axes)
    if result.dtype == UINT8:
        _launch(result, x, places, axes, PILLOW)
        return
    for part, pixels in _slabs(result, x, places, axes, UINT8, PILLOW):
        sizes = [part.shape[place] for place in places[-2:] if place is not None]
        _launch(part, pixels, places, tuple(map(identity_map, sizes)), SINGLE)


def _after_pillows_first_pass(
    x: Array, result_shape: tuple[int, ...], places: Axes, axes: tuple[AxisMap, ...]
) -> tuple[Array, tuple[AxisMap, ...]]:
    """A block would hold too few of these windows, and the first pass leaves little of `x`."""
    first, spatial = _first_in_pillow(axes), [place for place in places[2:] if place is not None]
    shape, left = list(x.shape), list(axes)
    shape[spatial[first]] = result_shape[spatial[first]]
    alone = [identity_map(shape[place]) for place in spatial]
    alone[first], left[first] = left[first], alone[first]
    narrowed = np.empty_like(x, shape=shape)
    _launch(narrowed, x, places, tuple(alone), PILLOW)
    return narrowed, tuple(left)


def _slabs(
    result: Array, x: Array, places: Axes, axes: tuple[AxisMap, ...], dtype: DType, words: int
) -> Iterator[tuple[Array, Array]]:
    """Yield each part of the result with its values in another dtype, for the caller to convert."""
    slab = list(result.shape)
    while math.prod(slab) > _SLAB_ELEMENTS:
        longest = slab.index(max(slab))
        slab[longest] = (slab[longest] + 1) // 2
    spatial = [place for place in places[2:] if place is not None]
    for corner in product(*[range(0, size, step) for size, step in zip(result.shape, slab)]):
        box = [slice(start, start + step) for start, step in zip(corner, slab)]
        cells = x[tuple([slice(None) if i in spatial else cut for i, cut in enumerate(box)])]
        maps = [a._replace(made_first=a.made_first + corner[i]) for a, i in zip(axes, spatial)]
        part = result[tuple(box)]
        values = np.empty_like(part, dtype)
        _launch(values, cells, places, tuple(maps), words)
        yield part, values
