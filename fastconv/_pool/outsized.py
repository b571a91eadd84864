"""Pooling a volume in two steps, where the halo of one block would not fit the scratch.

The first step pools two axes into the result's own memory. The second pools the remaining axis
there, from a copy of one small part at a time.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.windows import Window

FEWEST_TAPS = 80**3  # under smaller windows, one step is as quick
PART_BYTES = 1 << 20
LONGEST_DEFERRED = 1 << 14  # so that a part holds several lines along that axis

# Pools its first array into its second. A divisor of 0 divides by the count.
Kernel = Callable[[Array, Array, tuple[Window, ...], int], None]


def axis_to_defer(windows: tuple[Window, ...]) -> int | None:
    """Return the window that is worth a step of its own, if the result has room for its cells."""
    if math.prod(min(window.kernel, window.size) for window in windows) < FEWEST_TAPS:
        return None
    has_room = [0 < w.size <= min(w.out_size, LONGEST_DEFERRED) and w.kernel > 1 for w in windows]
    return has_room.index(True) if any(has_room) else None


def pool_in_two_steps(
    kernel: Kernel,
    x: Array,
    out: Array,
    windows: tuple[Window, ...],
    divisor: int,
    axes: tuple[Any, ...],
    deferred: int,
) -> None:
    """`axes` are the spatial ones of both arrays, and `deferred` counts among them."""
    axis, window = axes[deferred], windows[deferred]
    cells = (*[slice(None)] * axis, slice(window.size))
    first = [*windows[:deferred], _unpooled(window.size), *windows[deferred + 1 :]]
    kernel(x, out[cells], tuple(first), divisor)
    for part in _parts(out, axis):
        second = [window if other == axis else _unpooled(part.shape[other]) for other in axes]
        kernel(part[cells].copy("K"), part, tuple(second), 1 if divisor else 0)


def _unpooled(size: int) -> Window:
    return Window(size, size, kernel=1, stride=1, dilation=1, begin=0, end=0)


def _parts(array: Array, whole_axis: int) -> Iterator[Array]:
    """Halve an array along its outermost other axes, until each part is small."""
    others = [axis for axis, size in enumerate(array.shape) if size > 1 and axis != whole_axis]
    if array.nbytes <= PART_BYTES or not others:
        yield array
        return
    for half in np.array_split(array, 2, max(others, key=lambda axis: abs(array.strides[axis]))):
        yield from _parts(half, whole_axis)
