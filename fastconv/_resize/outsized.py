"""Windows so long that a block of one output would not fit in scratch.

Such an axis is done first, by itself, and a stretch of cells at a time. A resize leaves hundreds of
times less than it took. Only a filter of volumes with hundreds of taps along two axes leaves an
array as large as `x`.
"""

from collections.abc import Callable

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.layout import Axes
from fastconv._resize.maps import KERNEL, AxisMap, identity_map
from fastconv._resize.weights import cells_read, outputs_reading

Launch = Callable[[Array, Array, Axes, tuple[AxisMap, ...]], None]

USUAL_TAPS = 512  # over all axes: a call with no more than these needs nothing from here
LONGEST_WINDOW = 4096
_LARGEST_FACE = 2**17  # the taps of two axes of a volume, multiplied
_LINE: Axes = (None, None, None, None, 0)


def shorten_windows(
    x: Array,
    result_shape: tuple[int, ...],
    places: Axes,
    axes: tuple[AxisMap, ...],
    taps: list[int],
    launch: Launch,
) -> tuple[Array, tuple[AxisMap, ...]]:
    """Apply the outsized maps in float64, and return what is left to do."""
    left, taps, spatial = list(axes), list(taps), _spatial(places)
    for i in sorted(range(len(axes)), key=lambda i: -taps[i]):
        is_long = taps[i] > LONGEST_WINDOW and axes[i].filter != KERNEL
        is_bulky = len(axes) == 3 and min(taps) > 1 and taps[i] * sorted(taps)[1] > _LARGEST_FACE
        if is_long or is_bulky:
            count = result_shape[spatial[i]]
            x = _apply(x, places, i, axes[i], count, launch)
            if axes[i].filter != KERNEL and not axes[i].transposed:
                totals = weight_totals(axes[i], axes[i].made_first, count, launch)
                x /= along(totals, spatial[i], x.ndim)
            left[i], taps[i] = identity_map(count), 1
    return x, tuple(left)


def weight_totals(axis: AxisMap, first: int, count: int, launch: Launch) -> Array:
    """The sum of the weights of each of some outputs, before they are normalised."""
    whole = axis._replace(held_first=0, made_first=first)
    return _apply(np.broadcast_to(1.0, axis.size), _LINE, 0, whole, count, launch)


def along(values: Array, place: int, ndim: int) -> Array:
    return values.reshape([-1 if axis == place else 1 for axis in range(ndim)])


def _spatial(places: Axes) -> list[int]:
    return [place for place in places[2:] if place is not None]


def _apply(x: Array, places: Axes, i: int, axis: AxisMap, count: int, launch: Launch) -> Array:
    """Make `count` outputs along spatial axis `i` alone. A forward map is not normalised."""
    place = _spatial(places)[i]
    maps = [identity_map(x.shape[other]) for other in _spatial(places)]
    sums = np.zeros((*x.shape[:place], count, *x.shape[place + 1 :]))
    if axis.filter == KERNEL:
        maps[i] = axis
        launch(sums, x, places, tuple(maps))
        return sums
    leading = (slice(None),) * place
    first, held, made = axis.held_first, x.shape[place], axis.made_first
    # The stretches are cut on the whole axis, so that a crop gives the same bits.
    for seam in range(first - first % LONGEST_WINDOW, first + held, LONGEST_WINDOW):
        start, stop = max(seam, first), min(seam + LONGEST_WINDOW, first + held)
        reached = (cells_read if axis.transposed else outputs_reading)(axis, start, stop)
        low, high = max(reached.start, made), min(reached.stop, made + count)
        if low < high:
            normalises = axis.normalises and axis.transposed
            maps[i] = axis._replace(held_first=start, made_first=low, normalises=normalises)
            target = sums[(*leading, slice(low - made, high - made))]
            part = np.empty_like(target)
            launch(part, x[(*leading, slice(start - first, stop - first))], places, tuple(maps))
            with np.errstate(all="ignore"):
                target += part
    return sums
