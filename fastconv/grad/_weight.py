"""The gradients to the weight and the bias of a forward convolution, as correlations with dy."""

import math
from typing import NamedTuple

import numpy as np

from fastconv._conv.arguments import Options
from fastconv._conv.gradient import weight_gradient
from fastconv._conv.outsized import is_outsized, tap_cells, with_a_zero
from fastconv._conv.run import convolve
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import FLOAT64, Array, type_code
from fastconv._core.layout import Axes, layout_of
from fastconv._core.windows import PADDING_MODES, Window
from fastconv.grad._padding import padded_part, unrolled
from fastconv.grad._sums import PART_BYTES, boxes, word_for

LONG_KERNEL = 256  # taps: from here on the FFT repays its calls
FFT_ELEMENTS = 1 << 17  # of dy, that serve as one kernel


class Correlation(NamedTuple):
    """`x` and `dy` are (N, C, *spatial)."""

    x: Array
    dy: Array
    windows: tuple[Window, ...]
    groups: int
    padding_mode: str
    precision: str


def correlate(
    dw: Array, x: Array, dy: Array, axes: Axes, windows: tuple[Window, ...], options: Options
) -> None:
    """Fill `dw`. No array is empty, and `axes` are those of both `x` and `dy`."""
    x, dy = (_batched(array, axes, len(windows)) for array in (x, dy))
    job = Correlation(x, dy, windows, options.groups, options.padding_mode, options.precision)
    if dw.ndim == x.ndim:
        _fill(dw, job)
    elif x.shape[1] == 1:
        _fill(dw[None, None], job)
    else:
        _fill_shared(dw, job)


def sum_channels(db: Array, dy: Array, axes: Axes, rank: int) -> None:
    """A bias is the weight of an input that is all ones. One that is shared gets the total."""
    dy = _batched(dy, axes, rank)
    ones = np.broadcast_to(np.float32(1), (len(dy), 1, *dy.shape[2:]))
    windows = tuple(Window(size, size, 1, 1, 1, 0, 0) for size in dy.shape[2:])
    sums = np.empty((dy.shape[1], *[1] * (rank + 1)), word_for(dy.dtype, db.dtype))
    _fill(sums, Correlation(ones, dy, windows, 1, "zeros", "highest"))
    db[...] = sums.ravel() if db.size > 1 else sums.sum(dtype=FLOAT64)


def _batched(array: Array, axes: Axes, rank: int) -> Array:
    moved = array.transpose([axis for axis in axes if axis is not None])
    return moved[(None,) * (rank + 2 - array.ndim)]


def _fill_shared(dw: Array, job: Correlation) -> None:
    """A bare kernel serves every channel, so it gets the sum of a depthwise weight's gradient."""
    word = word_for(job.x.dtype, job.dy.dtype, dw.dtype)
    step = max(PART_BYTES // (dw.size * word.itemsize), 1)
    total = np.zeros(dw.shape, FLOAT64)
    for first in range(0, job.x.shape[1], step):
        x, dy = job.x[:, first : first + step], job.dy[:, first : first + step]
        each = np.empty((x.shape[1], 1, *dw.shape), word)
        _fill(each, job._replace(x=x, dy=dy, groups=len(each)))
        total += each.sum((0, 1), FLOAT64)
    dw[...] = total


def _fill(dw: Array, job: Correlation) -> None:
    if _suits_the_fft(job) and _fill_by_convolving(dw, job):
        return
    x, dy, windows, groups, padding_mode, _ = job
    for axis, window in enumerate(windows, 2):
        if is_outsized(window):
            cells = tap_cells(window, window.out_size, window.size, padding_mode)
            x = with_a_zero(x, axis).take(cells, axis)
    dtypes = x.dtype, dy.dtype, dw.dtype
    axes = layout_of(dw.shape, len(windows), False).axes
    weight_gradient(
        canonical(x, axes),
        canonical(dy, axes),
        canonical(dw, axes),
        tuple(map(type_code, (*dtypes, word_for(*dtypes)))),
        tuple([unrolled(w) if is_outsized(w) else w._replace(end=0) for w in windows]),
        groups,
        PADDING_MODES.index(padding_mode),
    )


def _suits_the_fft(job: Correlation) -> bool:
    if job.precision != "high" or any(w.stride > 1 or w.dilation > 1 for w in job.windows):
        return False
    taps = math.prod(window.kernel for window in job.windows)
    is_thin = job.x.shape[1] * job.dy.shape[1] <= 4 * job.groups**2
    is_long = taps >= LONG_KERNEL and taps * job.dy[0, 0].size >= 1 << 24
    return is_thin and is_long and not any(map(is_outsized, job.windows))


def _fill_by_convolving(dw: Array, job: Correlation) -> bool:
    """Take boxes of dy for kernels, and the batch for channels. Return whether all is finite."""
    x, dy, windows, groups, padding_mode, _ = job
    inputs, outputs = dw.shape[1], len(dw) // groups
    word = word_for(x.dtype, dy.dtype, dw.dtype)
    options = Options(1, 0, None, 1, 1, False, precision="high", dtype=word)
    total = np.zeros((groups, outputs, *dw.shape[1:]), FLOAT64)
    shortest = [1, *(window.kernel for window in windows)]
    for images, *spans in boxes(dy[:, 0].shape, FFT_ELEMENTS // outputs, shortest):
        for group in range(groups):
            kernels = dy[(images, slice(group * outputs, (group + 1) * outputs), *spans)]
            part = x[images, group * inputs : (group + 1) * inputs]
            for axis, (window, span) in enumerate(zip(windows, spans), 2):
                first = (span.start or 0) - window.begin
                stop = first + kernels.shape[axis] + window.kernel - 1
                part = padded_part(part, axis, first, stop, padding_mode)
            sums = convolve(
                part.swapaxes(0, 1), kernels.swapaxes(0, 1), None, len(windows), options, None, None
            )
            total[group] += sums.swapaxes(0, 1)
    dw[...] = total.reshape(dw.shape)
    return bool(np.isfinite(total).all())
