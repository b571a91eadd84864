"""The gradient to the input of a forward convolution, with any padding.

Spreading dy back gives the gradient to the padded input. Where the padding holds copies of cells,
its gradient is then *folded* onto those cells.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastconv._conv.arguments import Options
from fastconv._conv.outsized import is_outsized, tap_cells
from fastconv._conv.run import convolve
from fastconv._core.arrays import destination
from fastconv._core.dtypes import FLOAT32, FLOAT64, Array, DType, native
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import Window
from fastconv.grad._request import memory_order
from fastconv.grad._sums import boxes, word_for

BOX_ELEMENTS = 1 << 18  # of dx, and at most three times as many with their padding
MOST_FLOAT_FOLDS = 16  # padding that goes round an axis more often is summed in float64

Box: TypeAlias = tuple[slice, ...]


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


def padded_part(array: Array, axis: int, first: int, stop: int, mode: str) -> Array:
    """The cells from `first` to `stop` of a padded axis. It is a view if none is padding."""
    array, size = np.moveaxis(array, axis, 0), array.shape[axis]
    if first < 0 or stop > size:
        part = np.zeros_like(array, shape=(stop - first, *array.shape[1:]))
        for cell, length, source, direction in _runs(first, stop, size, mode):
            sources = array[source::direction][:length] if direction else array[source]
            part[cell - first :][:length] = sources
        return np.moveaxis(part, 0, axis)
    return np.moveaxis(array[first:stop], 0, axis)


def spread_and_fold(
    dx: Array, dy: Array, weight: Array, windows: tuple[Window, ...], given: Options
) -> None:
    """Fill `dx`, with no padded copy of it."""
    layout = layout_of(dx.shape, len(windows), given.channels_last)
    word = word_for(dy.dtype, weight.dtype, dx.dtype)
    if any(window.begin + window.end > MOST_FLOAT_FOLDS * window.size for window in windows):
        word = FLOAT64
    folding = _Folding(weight, windows, given, layout, word)
    padded = math.prod(window.begin + window.size + window.end for window in windows)
    margins = (padded - math.prod(layout.spatial)) * layout.batch * layout.channels
    if any(map(_is_mostly_unread, windows)):
        folding.fill_tap_by_tap(dx, dy)
    elif native(dx.dtype) == folding.word and margins <= 3 * BOX_ELEMENTS < dx.size:
        folding.fill_in_place(dx, dy)
    else:
        folding.fill_box_by_box(dx, dy)


class _Folding(NamedTuple):
    weight: Array
    windows: tuple[Window, ...]
    options: Options
    layout: Layout
    word: DType

    def fill_in_place(self, dx: Array, dy: Array) -> None:
        """Add the margins of one axis after another. Each takes the corners of the later ones."""
        axes, runs = self._axes(), self._runs()
        spread_back(dx, dy, self.weight, self.windows, self.options)
        for place, size in enumerate(self.layout.spatial):
            inside = [[_Run(0, earlier, 0, 1)] for earlier in self.layout.spatial[:place]]
            before = [run for run in runs[place] if run.first < 0]
            after = [run for run in runs[place] if run.first >= size]
            for margin in filter(None, (before, after)):
                values = self._spread(dx, dy, [*inside, margin, *runs[place + 1 :]])
                for axis, stretch in zip(axes[place + 1 :], runs[place + 1 :]):
                    values = _fold(values, axis, stretch, dx.shape[axis])
                _add_runs(dx, values, axes[place], margin, margin[0].first)

    def fill_box_by_box(self, dx: Array, dy: Array) -> None:
        """Each box is summed in scratch, and so is rounded only once."""
        axes, runs, layout = self._axes(), self._runs(), self.layout
        for images, spans, place in self._boxes(dx, BOX_ELEMENTS // layout.channels):
            target, total = dx[place], None
            for stretches in itertools.product(*map(_stretches, runs, spans, layout.spatial)):
                values = self._spread(target, dy[images], stretches)
                for axis, stretch in zip(axes, stretches):
                    values = _fold(values, axis, stretch, target.shape[axis])
                total = values if total is None else total + values
            target[...] = total

    def fill_tap_by_tap(self, dx: Array, dy: Array) -> None:
        """Spread a box of dy at a time onto a cell for each tap, and add those to their sources."""
        axes, mode = self._axes(), self.options.padding_mode
        taps = self.layout.channels * math.prod(window.kernel for window in self.windows)
        total = dx if native(dx.dtype) == word_for(dx.dtype) else np.empty_like(dx, FLOAT32)
        total[...] = 0
        pixels = BOX_ELEMENTS // 4 // taps
        side = int(pixels ** (1 / len(axes)))  # a cube has the fewest cells to list along its axes
        for images, spans, place in self._boxes(dy, pixels, side):
            windows = list(map(_outputs_of, self.windows, spans))
            values = self._spread_over(dx[images], dy[place], list(map(unrolled, windows)))
            sources = [np.arange(size) for size in values.shape]
            for axis, window in zip(axes, windows):
                cells = tap_cells(window, window.out_size, window.size, mode)
                sources[axis], ranks = np.unique(cells, return_inverse=True)
                values = _add_at(values, axis, ranks, len(sources[axis]))
            total[images][np.ix_(*sources)] += values
        if total is not dx:
            dx[...] = total

    def _boxes(self, array: Array, pixels: int, side: int = 1) -> Iterator[tuple[Box, Box, Box]]:
        """Cut dx or dy, with all channels. Give each box's images, its spans, and its index."""
        batch = [0] if self.layout.axes[0] is not None else []
        cut = [*batch, *self._axes()]
        shortest = [*[1] * len(batch), *[max(side, 1)] * len(self.windows)]
        for box in boxes(tuple([array.shape[axis] for axis in cut]), max(pixels, 1), shortest):
            place = [slice(None)] * array.ndim
            for axis, along in zip(cut, box):
                place[axis] = along
            yield box[: len(batch)], box[len(batch) :], tuple(place)

    def _axes(self) -> list[int]:
        return [axis or 0 for axis in self.layout.axes[-len(self.windows) :]]

    def _runs(self) -> list[list[_Run]]:
        mode = self.options.padding_mode
        return [list(_runs(-w.begin, w.size + w.end, w.size, mode)) for w in self.windows]

    def _spread(self, like: Array, dy: Array, stretches: Sequence[list[_Run]]) -> Array:
        """The gradient to a box of the padded input."""
        return self._spread_over(like, dy, list(map(_window_on, self.windows, stretches)))

    def _spread_over(self, like: Array, dy: Array, windows: list[Window]) -> Array:
        shape = list(like.shape)
        for axis, window in zip(self._axes(), windows):
            shape[axis] = window.size
        values = destination(tuple(shape), self.word, None, (), memory_order(like))
        spread_back(values, dy, self.weight, tuple(windows), self.options)
        return values


def _is_mostly_unread(window: Window) -> bool:
    """Whether the padding is so wide, for its few taps, that it would take too long to visit."""
    taps = window.out_size * window.kernel
    return is_outsized(window) or window.begin + window.end > 4 * taps + 2 * window.size


def _outputs_of(window: Window, outputs: slice) -> Window:
    first, stop, _ = outputs.indices(window.out_size)
    return window._replace(out_size=stop - first, begin=window.begin - first * window.stride)


def _add_at(values: Array, axis: int, cells: Array, size: int) -> Array:
    sums = np.zeros((*values.shape[:axis], size, *values.shape[axis + 1 :]), FLOAT64)
    index: tuple[Any, ...] = (*[slice(None)] * axis, cells)
    np.add.at(sums, index, values.astype(FLOAT64, copy=False))
    return sums


def _runs(cell: int, stop: int, size: int, mode: str) -> Iterator[_Run]:
    """Cut a part of a padded axis into runs. Zeros belong to none."""
    if mode == "zeros":
        cell, stop = max(cell, 0), min(stop, size)
    period = size if mode == "circular" else 2 * (size - (mode == "reflect"))
    while cell < stop:
        if 0 <= cell < size:
            run = _Run(cell, size - cell, cell, 1)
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
    start, before = stretch[0].first, tuple[Any, ...]([slice(None)] * axis)
    whole = next((run for run in stretch if (run.length, run.direction) == (size, 1)), None)
    if whole:
        sums = values[(*before, slice(whole.first - start, whole.first - start + size))]
    else:
        sums = np.zeros_like(values, shape=(*values.shape[:axis], size, *values.shape[axis + 1 :]))
    _add_runs(sums, values, axis, [run for run in stretch if run != whole], start)
    return sums


def _add_runs(sums: Array, values: Array, axis: int, runs: list[_Run], start: int) -> None:
    """`values` begins at the cell `start` of the padded axis."""
    sums, values = np.moveaxis(sums, axis, 0), np.moveaxis(values, axis, 0)
    for first, length, source, direction in runs:
        part = values[first - start :][:length]
        if direction:
            sums[source::direction][:length] += part
        else:
            sums[source] += part.sum(0, np.float64) if length > 1 else part[0]
