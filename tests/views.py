"""The same values, lying in memory in other ways. Any gaps between them are full of 0xFF: NaN."""

import numpy as np

from tests.operations import placed
from tests.support import BFLOAT16

GAP = 0xFF


def _within(array, shape, place, order="C"):
    memory = np.full(int(np.prod(shape)) * array.itemsize, GAP, np.uint8)
    view = memory.view(array.dtype).reshape(shape, order=order)[(*place, ...)]
    view[...] = array
    return view


def _longest(array):
    return int(np.argmax(array.shape[::-1]) + 1)  # counted from the end


def cropped(array, order="C"):
    """Inside a margin along its last three axes."""
    margins = [int(axis >= array.ndim - 3) for axis in range(array.ndim)]
    shape = [size + 3 * margin for size, margin in zip(array.shape, margins)]
    place = [slice(margin, margin + size) for size, margin in zip(array.shape, margins)]
    return _within(array, shape, place, order)


def _stepped(array, axis, step):
    shape, place = list(array.shape), [slice(None)] * array.ndim
    shape[axis] *= abs(step)
    place[axis] = slice(None, None, step)
    return _within(array, shape, place)


def stepped(array):
    return _stepped(array, -_longest(array), 2)


def stepped_backwards(array):
    return _stepped(array, -1, -3)


def last_axis_reversed(array):
    """As OpenCV's BGR is."""
    return _stepped(array, -1, -1)


def flipped(array):
    return np.flip(np.flip(array).copy("K"))


def fortran(array):
    return array.copy("F")


def rolled(array):
    """With its first axis innermost."""
    return np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)


def unaligned(array):
    return placed(array, np.empty(array.nbytes + 1, np.uint8), 1)


def field(array):
    """Aligned at its start, but its strides are no multiple of its items."""
    view = np.zeros(array.shape, [("value", array.dtype), ("tag", "u1")])["value"]
    view[...] = array
    return view


def swapped(array):
    return array.copy("K") if array.dtype == BFLOAT16 else array.astype(array.dtype.newbyteorder())


def swapped_fortran_crop(array):
    """As a part of a NIfTI or FITS file is."""
    return cropped(swapped(array), "F")


VIEWS = [
    cropped,
    stepped,
    stepped_backwards,
    last_axis_reversed,
    flipped,
    fortran,
    rolled,
    unaligned,
    field,
    swapped,
    swapped_fortran_crop,
]
