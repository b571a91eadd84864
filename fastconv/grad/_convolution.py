"""From a convolution's arguments to its gradients.

A transposed convolution is the adjoint of the forward one with the same weight and windows. So each
is the other's gradient to x, and their gradients to the weight differ only by a swap of x and dy.
"""

import math
from typing import Any

import numpy as np

from fastconv._conv.arguments import Options, as_bias, as_residual, resolve
from fastconv._conv.arithmetic import arithmetic_of
from fastconv._conv.gradient import weight_gradient
from fastconv._conv.outsized import is_outsized, tap_cells, with_a_zero
from fastconv._conv.run import convolve
from fastconv._core.arrays import as_array
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, Array, is_float, native, type_code
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import PADDING_MODES, Window
from fastconv.grad._padding import spread_and_fold, spread_back, unrolled
from fastconv.grad._request import Gradients, Request, as_dy, unclipped
from fastconv.grad._sums import PART_BYTES, sum_into, word_for

LARGE_PLANE = 32  # cells


@np.errstate(all="ignore")
def differentiate(
    dy: Any,
    x: Any,
    weight: Any,
    bias: Any,
    residual: Any,
    rank: int,
    options: Options,
    wrt: Any,
    out: Any,
) -> Gradients:
    x, weight = as_array(x, "x"), as_array(weight, "weight")
    bias = None if bias is None else as_array(bias, "bias")
    residual = None if residual is None else as_array(residual, "residual")
    layout = layout_of(x.shape, rank, options.channels_last)
    filters, windows, result = resolve(layout, weight.shape, options)
    dy = as_dy(dy, result.shape)
    request = Request(wrt, out, dy, x=x, weight=weight, bias=bias, residual=residual)
    arithmetic = arithmetic_of(x.dtype, weight.dtype, options.dtype)
    if not is_float(arithmetic.result):
        raise TypeError(
            f"the result has dtype {arithmetic.result}, but only a convolution of floats has "
            "gradients: pass dtype=np.float32"
        )
    if bias is not None:
        as_bias(bias, result.channels, weight.ndim == rank)
    if residual is not None:
        as_residual(residual, result.shape, arithmetic)
    if options.clip:  # the clip saw the sums before they were rounded
        unrounded = options._replace(clip=None, dtype=arithmetic.word)
        dy = unclipped(dy, convolve(x, weight, bias, rank, unrounded, residual, None), options.clip)

    forward = tuple(map(_reversed, windows)) if filters.transposed else windows
    if "x" in request:
        dx = request.destination("x")
        if not (dx.size and dy.size):
            dx[...] = 0
        elif filters.transposed:
            _gather_back(dx, dy, weight, layout, forward, options)
        elif options.padding_mode == "zeros" or not any(w.begin or w.end for w in windows):
            spread_back(dx, dy, weight, windows, options)
        else:
            spread_and_fold(dx, dy, weight, layout, windows, options)
    if "weight" in request:
        dw, pair = request.destination("weight"), (dy, x) if filters.transposed else (x, dy)
        if not (x.size and dy.size):
            dw[...] = 0
        elif weight.ndim == rank and layout.channels > 1:
            _correlate_channels(dw, *pair, layout, forward, options.padding_mode)
        else:
            _correlate(dw, *pair, layout, forward, filters.groups, options.padding_mode)
    if "bias" in request:
        _sum_channels(request.destination("bias"), dy, result)
    if "residual" in request:
        request.destination("residual")[...] = dy
    return request.deliver()


def _sum_channels(db: Array, dy: Array, layout: Layout) -> None:
    channel, rank = layout.axes[1], len(layout.spatial)
    dy = dy[..., None] if channel is None else np.moveaxis(dy, channel, -1)
    if layout.batch > 1 and math.prod(layout.spatial) >= LARGE_PLANE:
        # The planes of a channel lie apart, so joining them into one sum would take a copy.
        planes = np.empty(
            (layout.batch, *[1] * rank, layout.channels), word_for(dy.dtype, db.dtype)
        )
        sum_into(planes, dy)
        dy = planes
    sum_into(db, dy)


def _reversed(window: Window) -> Window:
    """The window of a transposed convolution, as that of the forward one from dy to x."""
    return window._replace(size=window.out_size, out_size=window.size)


def _gather_back(
    dx: Array, dy: Array, weight: Array, layout: Layout, windows: tuple[Window, ...], given: Options
) -> None:
    """The gradient to the input of a transposed convolution. No input reaches `output_padding`."""
    reached = [slice(None)] * dy.ndim
    for axis, window in zip(layout.axes[-len(windows) :], windows):
        reached[axis or 0] = slice(max(window.size + min(window.end, 0), 0))
    dy = dy[tuple(reached)]
    if not dy.size:
        dx[...] = 0
        return
    options = given._replace(
        padding=tuple((window.begin, max(window.end, 0)) for window in windows),
        output_padding=None,
        clip=None,
        dtype=native(dx.dtype),
    )
    convolve(dy, weight, None, len(windows), options, None, dx)


def _correlate(
    dw: Array,
    x: Array,
    dy: Array,
    layout: Layout,
    windows: tuple[Window, ...],
    groups: int,
    padding_mode: str,
) -> None:
    """The gradient to the weight of a forward convolution. `layout` has both arrays' axes."""
    rank = len(windows)
    if any(map(is_outsized, windows)):
        for axis, window in zip(layout.axes[-rank:], windows):
            if is_outsized(window):
                cells = tap_cells(window, window.out_size, window.size, padding_mode)
                x = with_a_zero(x, axis or 0).take(cells, axis)
        windows = tuple(unrolled(window) if is_outsized(window) else window for window in windows)
    word = word_for(x.dtype, dy.dtype, dw.dtype)
    weight_gradient(
        canonical(x, layout.axes),
        canonical(dy, layout.axes),
        canonical(dw, layout_of(dw.shape, rank, False).axes),
        (type_code(x.dtype), type_code(dy.dtype), type_code(dw.dtype), type_code(word)),
        tuple(window._replace(end=0) for window in windows),
        groups,
        PADDING_MODES.index(padding_mode),
    )


def _correlate_channels(
    dw: Array, x: Array, dy: Array, layout: Layout, windows: tuple[Window, ...], padding_mode: str
) -> None:
    """A bare kernel serves every channel, so it gets the sum of a depthwise weight's gradient."""
    word = word_for(x.dtype, dy.dtype, dw.dtype)
    step = max(PART_BYTES // (dw.size * word.itemsize), 1)
    total = np.zeros(dw.shape, FLOAT64)
    for first in range(0, layout.channels, step):
        count = min(step, layout.channels - first)
        part = (*[slice(None)] * (layout.axes[1] or 0), slice(first, first + count))
        each = np.empty((count, 1, *dw.shape), word)
        _correlate(each, x[part], dy[part], layout, windows, count, padding_mode)
        total += each.sum((0, 1), FLOAT64)
    dw[...] = total
