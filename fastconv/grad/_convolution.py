"""From a convolution's arguments to its gradients.

A transposed convolution is the adjoint of the forward one with the same weight and windows. So each
is the other's gradient to x, and their gradients to the weight differ only by a swap of x and dy.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastconv._conv.arguments import Options, as_bias, as_residual, resolve
from fastconv._conv.arithmetic import arithmetic_of
from fastconv._conv.run import convolve
from fastconv._core.arrays import as_array, copy_into
from fastconv._core.dtypes import FLOAT64, Array, is_float, native
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import Window
from fastconv.grad._padding import spread_and_fold, spread_back
from fastconv.grad._request import Gradients, Request, as_dy, unclipped
from fastconv.grad._sums import word_for
from fastconv.grad._weight import correlate, sum_channels

CLIPPED_ELEMENTS = 1 << 20  # of the result, that are made again at once, unless one image has more
_NAMES = ("x", "weight", "bias", "residual")


class _Call(NamedTuple):
    x: Array
    weight: Array
    layout: Layout  # of the result, whose axes x has too
    windows: tuple[Window, ...]
    options: Options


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
    _, windows, result = resolve(layout, weight.shape, options)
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

    gradients = {name: request.destination(name) for name in _NAMES if name in request}
    call = _Call(x, weight, result, windows, options)
    if not options.clip:
        _fill(gradients, dy, call)
        return request.deliver()

    unrounded = options._replace(clip=None, dtype=arithmetic.word)  # as the clip saw the sums
    step = max(CLIPPED_ELEMENTS * layout.batch // max(dy.size, 1), 1)
    for images, parts in _sub_batches(gradients, layout.batch, step):
        added = None if residual is None else residual[images]
        y = convolve(x[images], weight, bias, rank, unrounded, added, None)
        _fill(parts, unclipped(dy[images], y, options.clip), call._replace(x=x[images]))
        del y
    return request.deliver()


def _sub_batches(
    gradients: dict[str, Array], batch: int, step: int
) -> Iterator[tuple[slice, dict[str, Array]]]:
    """Give a few images at a time, with arrays for their gradients. Shared ones add up."""
    if batch <= step:
        yield slice(None), gradients
        return
    shared = {name: array for name, array in gradients.items() if name in ("weight", "bias")}
    terms = {name: np.empty_like(array, word_for(array.dtype)) for name, array in shared.items()}
    totals = {name: np.zeros_like(array, FLOAT64) for name, array in shared.items()}
    for first in range(0, batch, step):
        images = slice(first, first + step)
        own = {name: array[images] for name, array in gradients.items() if name not in shared}
        yield images, own | terms
        for name, total in totals.items():
            total += terms[name]
    for name, total in totals.items():
        shared[name][...] = total


def _fill(gradients: dict[str, Array], dy: Array, call: _Call) -> None:
    x, weight, layout, windows, options = call
    transposed = options.output_padding is not None
    forward = tuple(map(_reversed, windows)) if transposed else windows
    for name, gradient in gradients.items():
        if name == "residual":
            copy_into(gradient, dy)
        elif name == "bias" and dy.size:
            sum_channels(gradient, dy, layout.axes, len(windows))
        elif not (x.size and dy.size):
            gradient[...] = 0
        elif name == "weight":
            correlate(
                gradient, *((dy, x) if transposed else (x, dy)), layout.axes, forward, options
            )
        elif transposed:
            _gather_back(gradient, dy, weight, layout, forward, options)
        elif options.padding_mode == "zeros" or not any(w.begin or w.end for w in windows):
            spread_back(gradient, dy, weight, windows, options)
        else:
            spread_and_fold(gradient, dy, weight, windows, options)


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
