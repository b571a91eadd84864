"""The gradient to the input of a forward convolution, with any padding.

Spreading dy back gives the gradient to the padded input. Where the padding holds copies of cells,
its gradient is then *folded* onto those cells.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastconv._conv.arguments import Options
from fastconv._conv.outsized import is_outsized, tap_cells
from fastconv._conv.run import convolve
from fastconv._core.arrays import destination
from fastconv._core.dtypes import Array, native
from fastconv._core.layout import Layout
from fastconv._core.windows import Window
from fastconv.grad._request import memory_order
from fastconv.grad._sums import boxes, word_for

BOX_ELEMENTS = 1 << 18  # of dx, and at most three times as many with their padding


class _Run(NamedTuple):
    """Neighbouring cells of a padded axis, whose sources are neighbours too, or all one cell."""

    first: int
    length: int
    source: int
    direction: int


def spread_back(
    dx: Array, dy: Array, weight: Array, windows: tuple[Window, ...], given: Options
) -> None:
    """Fill `dx`, leaving out what falls on the padding."""
    ends = [
        (w.out_size - 1) * w.stride + (w.kernel - 1) * w.dilation + 1 - w.begin - w.size
        for w in windows
    ]
    options = Options(
        stride=tuple([window.stride for window in windows]),
        padding=tuple([(window.begin, max(end, 0)) for window, end in zip(windows, ends)]),
        output_padding=tuple([max(-end, 0) for end in ends]),
        dilation=tuple([window.dilation for window in windows]),
        groups=given.groups,
        channels_last=given.channels_last,
        precision=given.precision,
        dtype=native(dx.dtype),
    )
    convolve(dy, weight, None, len(windows), options, None, dx)


def unrolled(window: Window) -> Window:
    """The same window, on an axis where each pair of an output and a tap has a cell of its own."""
    size = window.out_size * window.kernel
    return Window(size, window.out_size, window.kernel, window.kernel, 1, 0, 0)


def spread_and_fold(
    dx: Array, dy: Array, weight: Array, layout: Layout, windows: tuple[Window, ...], given: Options
) -> None:
    """Fill `dx` a box at a time, so that there is no padded copy of it."""
    axes = [axis or 0 for axis in layout.axes[-len(windows) :]]
    word = word_for(dy.dtype, weight.dtype, dx.dtype)

    def padded_gradient(like: Array, dy: Array, part: list[Window]) -> Array:
        shape = list(like.shape)
        for axis, window in zip(axes, part):
            shape[axis] = window.size
        values = destination(tuple(shape), word, None, (), memory_order(like))
        spread_back(values, dy, weight, tuple(part), given)
        return values

    if any(map(_is_mostly_unread, windows)):
        values = padded_gradient(dx, dy, [unrolled(window) for window in windows])
        for axis, window in zip(axes, windows):
            cells = tap_cells(window, window.out_size, window.size, given.padding_mode)
            values = _add_at(values, axis, cells, window.size)
        dx[...] = values
        return

    runs = [list(_runs(window, given.padding_mode)) for window in windows]
    channels_first = np.moveaxis(dx, layout.axes[1], 0) if layout.axes[1] is not None else dx[None]
    for box in boxes(channels_first.shape[1:], max(BOX_ELEMENTS // layout.channels, 1)):
        images, spans = box[: -len(windows)], box[-len(windows) :]
        place: list[Any] = [*images, *[slice(None)] * (dx.ndim - len(images))]
        for axis, along in zip(axes, spans):
            place[axis] = along
        target, total = dx[tuple(place)], None
        for stretches in itertools.product(*map(_stretches, runs, spans, layout.spatial)):
            part = [_window_on(window, stretch) for window, stretch in zip(windows, stretches)]
            values = padded_gradient(target, dy[images], part)
            for axis, stretch in zip(axes, stretches):
                values = _fold(values, axis, stretch, target.shape[axis])
            total = values if total is None else total + values
        target[...] = total


def _is_mostly_unread(window: Window) -> bool:
    """Whether the padding is so wide, for its few taps, that it would take too long to visit."""
    taps = window.out_size * window.kernel
    return is_outsized(window) or window.begin + window.end > 4 * taps + 2 * window.size


def _add_at(values: Array, axis: int, cells: Array, size: int) -> Array:
    sums = np.zeros((*values.shape[:axis], size, *values.shape[axis + 1 :]), values.dtype)
    index: tuple[Any, ...] = (*[slice(None)] * axis, cells)
    np.add.at(sums, index, values)
    return sums


def _runs(window: Window, mode: str) -> Iterator[_Run]:
    """Cut a padded axis into runs."""
    size, cell, stop = window.size, -window.begin, window.size + window.end
    period = size if mode == "circular" else 2 * (size - (mode == "reflect"))
    while cell < stop:
        if 0 <= cell < size:
            run = _Run(cell, size, 0, 1)
        elif mode == "replicate" or size == 1:
            run = _Run(cell, -cell, 0, 0) if cell < 0 else _Run(cell, stop - cell, size - 1, 0)
        elif (turned := cell % period) < size:
            run = _Run(cell, size - turned, turned, 1)
        else:
            run = _Run(cell, period - turned, period - turned - (mode == "symmetric"), -1)
        yield run._replace(length=min(run.length, stop - cell))
        cell += run.length


def _stretches(runs: list[_Run], cells: slice, size: int) -> list[list[_Run]]:
    """Keep what the runs copy from `cells`, counted from its start, and group those that adjoin."""
    low, high, _ = cells.indices(size)
    stretches: list[list[_Run]] = []
    for first, length, source, direction in runs:
        if direction:
            skipped = max(low - source if direction > 0 else source - high + 1, 0)
            length = min(high - source if direction > 0 else source - low + 1, length) - skipped
            first, source = first + skipped, source + direction * skipped
        if length > 0 and low <= source < high:
            if not stretches or stretches[-1][-1].first + stretches[-1][-1].length != first:
                stretches.append([])
            stretches[-1].append(_Run(first, length, source - low, direction))
    return stretches


def _window_on(window: Window, stretch: list[_Run]) -> Window:
    size = sum(run.length for run in stretch)
    return window._replace(size=size, begin=window.begin + stretch[0].first)


def _fold(values: Array, axis: int, stretch: list[_Run], size: int) -> Array:
    """Add each run to its sources. They are summed in a run that has them all, if there is one."""
    values, start = np.moveaxis(values, axis, 0), stretch[0].first
    parts = {run: values[run.first - start :][: run.length] for run in stretch}
    whole = next((run for run in stretch if (run.length, run.direction) == (size, 1)), None)
    sums = parts.pop(whole) if whole else np.zeros_like(values, shape=(size, *values.shape[1:]))
    for (_, length, source, direction), part in parts.items():
        if direction:
            sums[source::direction][:length] += part
        else:
            sums[source] += part.sum(0, np.float64)
    return np.moveaxis(sums, 0, axis)
