"""From the arguments of a pooling or an unpooling to its gradient."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arguments import as_flag
from fastconv._core.arrays import as_array, destination
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, INT64, Array, DType, native, type_code
from fastconv._core.layout import Axes, Layout, layout_of
from fastconv._core.windows import Window
from fastconv._pool.gradient import average_gradient, indexed_gradient, searched_gradient
from fastconv._pool.gradient_unpool import unpool_gradient
from fastconv._pool.kernel import LARGEST_COUNT, pool
from fastconv._pool.pooling import Geometry, adaptive_geometry, as_divisor, sliding_geometry
from fastconv._pool.unpooling import check_indices, unpooled_size
from fastconv.grad._request import Gradients, Request, as_dy, memory_order
from fastconv.grad._sums import boxes, word_for

SLAB_ELEMENTS = 1 << 18  # of dy, whose indices are found at once


class _Slab(NamedTuple):
    """A part of dx, with the windows that meet it and all of x that they read."""

    x: Array
    dy: Array
    dx: Array
    windows: tuple[Window, ...]
    origin: tuple[int, ...]  # of dx, within x


def extreme_pool(
    rank: int,
    minimises: bool,
    dy: Any,
    x: Any,
    window: tuple[Any, ...],
    return_indices: Any,
    ignore_nan: Any,
    channels_last: Any,
    wrt: Any,
    out: Any,
) -> Gradients:
    """`window` is the kernel size, the stride, the padding, the dilation and `ceil_mode`."""
    x, ignore_nan = as_array(x, "x"), as_flag(ignore_nan, "ignore_nan")
    as_flag(return_indices, "return_indices")
    geometry = sliding_geometry(rank, x, window, channels_last)
    return _differentiate(_to_extremes, dy, x, geometry, wrt, out, ignore_nan, minimises)


def adaptive_max_pool(
    rank: int,
    dy: Any,
    x: Any,
    output_size: Any,
    return_indices: Any,
    channels_last: Any,
    wrt: Any,
    out: Any,
) -> Gradients:
    x = as_array(x, "x")
    as_flag(return_indices, "return_indices")
    geometry = adaptive_geometry(rank, x, output_size, channels_last)
    return _differentiate(_to_extremes, dy, x, geometry, wrt, out, False, False)


def avg_pool(
    rank: int,
    dy: Any,
    x: Any,
    window: tuple[Any, ...],
    count_include_pad: Any,
    divisor_override: Any,
    ignore_nan: Any,
    channels_last: Any,
    wrt: Any,
    out: Any,
) -> Gradients:
    x, divisor = as_array(x, "x"), as_divisor(divisor_override)
    counts_padding = as_flag(count_include_pad, "count_include_pad")
    fill = _to_numbers if as_flag(ignore_nan, "ignore_nan") else _to_windows
    geometry = sliding_geometry(rank, x, window, channels_last)
    return _differentiate(fill, dy, x, geometry, wrt, out, counts_padding, divisor)


def adaptive_avg_pool(
    rank: int, dy: Any, x: Any, output_size: Any, channels_last: Any, wrt: Any, out: Any
) -> Gradients:
    x = as_array(x, "x")
    geometry = adaptive_geometry(rank, x, output_size, channels_last)
    return _differentiate(_to_windows, dy, x, geometry, wrt, out, False, 0)


def max_unpool(
    rank: int,
    dy: Any,
    x: Any,
    indices: Any,
    window: tuple[Any, Any, Any],
    output_size: Any,
    channels_last: Any,
    wrt: Any,
    out: Any,
) -> Gradients:
    x, indices = as_array(x, "x"), as_array(indices, "indices")
    layout = layout_of(x.shape, rank, channels_last)
    result = layout.resized(unpooled_size(layout, *window, output_size))
    check_indices(indices, x.shape, result.spatial)
    dy = as_dy(dy, result.shape)
    request = Request(wrt, out, dy, x=x)
    if "x" in request:
        dx = request.destination("x", indices)
        if dx.size and dy.size:
            dtypes = dy.dtype, indices.dtype, dx.dtype, word_for(dy.dtype, dx.dtype)
            views = (canonical(array, layout.axes) for array in (dy, indices, dx))
            unpool_gradient(*views, tuple(map(type_code, dtypes)))
        else:
            dx[...] = 0
    return request.deliver()


def _differentiate(
    fill: Any, dy: Any, x: Array, geometry: Geometry, wrt: Any, out: Any, *options: Any
) -> Gradients:
    layout, windows = geometry
    dy = as_dy(dy, layout.shape)
    request = Request(wrt, out, dy, x=x)
    if "x" in request:
        dx = request.destination("x")
        if dx.size and dy.size:
            fill(_Slab(x, dy, dx, windows, (0,) * len(windows)), layout, *options)
        else:
            dx[...] = 0
    return request.deliver()


def _to_extremes(whole: _Slab, layout: Layout, ignore_nan: bool, minimises: bool) -> None:
    """Find each window's extreme again: by a search, or else as `return_indices` does."""
    x, axes = whole.x, layout.axes
    if _run(searched_gradient, whole, axes, canonical(x, axes), type_code(x.dtype), minimises):
        return
    for slab in _slabs(whole, layout, SLAB_ELEMENTS, whole.dy):
        _run(indexed_gradient, slab, axes, _indices(slab, axes, ignore_nan, minimises))


def _indices(slab: _Slab, axes: Axes, *options: bool) -> Any:
    values, indices = _like_dy(slab, native(slab.x.dtype)), canonical(_like_dy(slab, INT64), axes)
    code = type_code(INT64)
    _pool(slab.x, values, axes, slab.windows, *options, indices=indices, indices_type=code)
    return indices


def _to_windows(whole: _Slab, layout: Layout, counts_padding: bool, divisor: int) -> None:
    """At stride 1, with one count for all windows, the gradient is an average itself."""
    mirrored = tuple(map(_mirrored, whole.windows))
    is_unpadded = not any(window.begin or window.end for window in whole.windows)
    count = divisor or math.prod(window.kernel for window in whole.windows)
    if (
        mirrored
        and all(mirrored)
        and (counts_padding or is_unpadded or divisor)
        and count <= LARGEST_COUNT
        and native(whole.dy.dtype) == native(whole.dx.dtype)
    ):
        _pool(whole.dy, whole.dx, layout.axes, mirrored, False, False, True, True, count)
    else:
        _run(average_gradient, whole, layout.axes, counts_padding, divisor)


def _mirrored(window: Window) -> Window | None:
    """The window over dy of each cell of x, if there is one."""
    size, out_size, kernel, stride, dilation, begin, end = window
    reach = (kernel - 1) * dilation
    if stride > 1 or max(begin, end) > reach or out_size != size + begin + end - reach:
        return None
    return Window(out_size, size, kernel, 1, dilation, reach - begin, reach - end)


@np.errstate(all="ignore")
def _to_numbers(whole: _Slab, layout: Layout, counts_padding: bool, divisor: int) -> None:
    """For an average that ignores NaN: the other cells of a window share the part of those."""
    for slab in _slabs(whole, layout, SLAB_ELEMENTS // 2, max(whole.x, whole.dy, key=np.size)):
        if not divisor:
            missing = _like_dy(slab, FLOAT64)
            is_nan = np.isnan(slab.x).astype(FLOAT64)
            _pool(is_nan, missing, layout.axes, slab.windows, False, False, True, counts_padding)
            del is_nan
            slab = slab._replace(dy=np.divide(slab.dy, 1 - missing, out=missing))
        _run(average_gradient, slab, layout.axes, counts_padding, divisor)
        owned = [slice(None)] * slab.x.ndim
        for axis, first in zip(layout.axes[-len(slab.origin) :], slab.origin):
            owned[axis or 0] = slice(first, first + slab.dx.shape[axis or 0])
        np.copyto(slab.dx, 0, where=np.isnan(slab.x[tuple(owned)]))


def _like_dy(slab: _Slab, dtype: DType) -> Array:
    return destination(slab.dy.shape, dtype, None, (), memory_order(slab.dx))


def _pool(x: Array, y: Array, axes: Axes, *options: Any, **more: Any) -> None:
    source, target = canonical(x, axes), canonical(y, axes)
    pool(source, type_code(x.dtype), target, type_code(y.dtype), *options, **more)


def _run(kernel: Any, slab: _Slab, axes: Axes, *options: Any) -> Any:
    _, dy, dx, windows, origin = slab
    types = type_code(dy.dtype), type_code(dx.dtype), type_code(word_for(dy.dtype, dx.dtype))
    return kernel(canonical(dy, axes), canonical(dx, axes), types, windows, origin, *options)


def _slabs(whole: _Slab, layout: Layout, limit: int, measured: Array) -> Iterator[_Slab]:
    """Cut a pooling in memory order, until `measured` has about `limit` elements in each part.

    Adaptive windows keep whole planes, since a part of them is no adaptive pooling.
    """
    if measured.size <= limit:
        yield whole
        return
    x, dy, dx, windows, _ = whole
    spatial = [axis or 0 for axis in layout.axes[-len(layout.spatial) :]]
    order = memory_order(dx) or tuple(range(dx.ndim))
    order = order if windows else tuple(axis for axis in order if axis not in spatial)
    shape = tuple(dx.shape[axis] for axis in order)
    cells = max(limit * math.prod(shape) // measured.size, 1)
    for box in boxes(shape, cells, _shortest(order, spatial, windows)):
        owned = [slice(None)] * dx.ndim
        for axis, along in zip(order, box):
            owned[axis] = along
        read, outputs, parts, origin = list(owned), list(owned), [], []
        for axis, window in zip(spatial, windows):
            first, stop, _ = owned[axis].indices(window.size)
            read[axis], outputs[axis], part = _windows_meeting(window, first, stop)
            parts.append(part)
            origin.append(first - read[axis].start)
        slab = _Slab(
            x[tuple(read)], dy[tuple(outputs)], dx[tuple(owned)], tuple(parts), tuple(origin)
        )
        if slab.dy.size:
            yield slab
        else:
            slab.dx[...] = 0


def _shortest(order: tuple[int, ...], spatial: list[int], windows: tuple[Window, ...]) -> list[int]:
    """A slab that was thinner than a window would read each cell many times."""
    spans = {axis: (w.kernel - 1) * w.dilation + 1 for axis, w in zip(spatial, windows)}
    return [2 * spans.get(axis, 1) - 1 for axis in order]


def _windows_meeting(window: Window, first: int, stop: int) -> tuple[slice, slice, Window]:
    """The cells and the outputs of the windows that meet a stretch, and those as a pooling."""
    size, out_size, kernel, stride, dilation, begin, end = window
    reach = (kernel - 1) * dilation
    low = max(-((reach - begin - first) // stride), 0)
    high = max(min((stop - 1 + begin) // stride + 1, out_size), low)
    start = low * stride - begin
    cells = slice(
        max(min(start, first), 0), min(max((high - 1) * stride - begin + reach + 1, stop), size)
    )
    part = Window(
        cells.stop - cells.start, high - low, kernel, stride, dilation,
        cells.start - start, end if cells.stop == size else 0,
    )  # fmt: skip
    return cells, slice(low, high), part
